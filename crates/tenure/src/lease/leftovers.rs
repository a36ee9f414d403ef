//! Tells others what keeps a role after its command has exited.

use super::fence::Fence;
use crate::record::key::{Part, split_token};
use crate::record::leftovers::{Leftovers, LeftoversDocument};
use crate::sys::clock::system_time;

/// So that those of a thousand slots fit one document.
const MAX_BYTES: usize = 128;

impl Fence {
    /// It is for people, so a failure ends nothing.
    pub(crate) fn note_leftovers(&self, processes: &str) {
        let (parts, now) = (self.parts(), system_time(self.clock().wall()));
        let fits = |(at, it): &(usize, char)| at + it.len_utf8() <= MAX_BYTES;
        let processes = processes.char_indices().take_while(fits).map(|it| it.1);
        let processes = String::from_iter(processes);
        let noted = parts.update(Part::Leftovers, |document| {
            let mut all = LeftoversDocument::decode(document);
            // A replaced holder must not take its successor's place.
            self.check()?;
            let leftovers = Leftovers {
                since: all.of(self.token()).map_or(now, |it| it.since),
                processes: processes.clone(),
            };
            all.tenures.retain(|it| split_token(&it.0).0 != self.slot());
            all.tenures.push((self.token().into(), leftovers));
            Ok(Some(parts.encode(&all)))
        });
        if let Err(why) = noted {
            tracing::debug!(role = %self.role(), "the leftovers were not noted: {why}");
        }
    }
}
