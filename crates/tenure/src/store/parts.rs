//! Reads and changes the parts beside a role's record, the same way on every store.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::backend::{Backend, RoleHandle};
use crate::error::Error;
use crate::record::history::{self, TRIM_ABOVE_BYTES, Tenure};
use crate::record::json;
use crate::record::key::{Part, Stem};
use crate::record::once::KeyList;
use crate::record::pause::Pause;
use crate::record::role::Role;
use crate::sys::environment::Environment;

const MAX_RACES: u32 = 16;

/// One role in one store.
#[derive(Clone, Debug)]
pub(crate) struct RoleParts {
    pub(crate) role: Role,
    pub(crate) handle: Arc<dyn RoleHandle>,
    pub(crate) environment: Environment,
    pub(crate) backend: Arc<dyn Backend>,
}

impl RoleParts {
    /// The content of a part, if it exists.
    pub(crate) fn read(&self, part: Part) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.handle.get(part)?.map(|document| document.bytes))
    }

    /// Replaces a part with what `change` makes of it, unless that is nothing. After a race it is asked again.
    pub(crate) fn update(
        &self,
        part: Part,
        mut change: impl FnMut(Option<&[u8]>) -> Result<Option<Vec<u8>>, Error>,
    ) -> Result<(), Error> {
        for races in 0..MAX_RACES {
            let seen = self.handle.get(part)?;
            let Some(bytes) = change(seen.as_ref().map(|it| &*it.bytes))? else {
                return Ok(());
            };
            if self.handle.put(part, &bytes, seen.as_ref())? {
                return Ok(());
            }
            self.environment
                .clock
                .sleep(Duration::from_millis(2) * races);
        }
        Err(Error::unverified(format!(
            "{} keeps changing",
            self.name(part)
        )))
    }

    pub(crate) fn encode(&self, body: &impl Serialize) -> Vec<u8> {
        json::encode(body, self.environment.tokens.draw())
    }

    fn name(&self, part: Part) -> String {
        Stem::of(&self.role).key(part)
    }

    /// The pause that is in force.
    pub(crate) fn pause(&self) -> Result<Option<Pause>, Error> {
        let document = self.read(Part::Pause)?;
        Ok(document.and_then(|it| Pause::in_force(&it, self.environment.clock.wall())))
    }

    /// A list that cannot be understood is an error: taking it for empty would run every key again.
    pub(crate) fn keys_in(&self, document: Option<&[u8]>) -> Result<KeyList, Error> {
        let decoded = document.map_or(Ok(KeyList::default()), json::decode);
        decoded.map_err(|damage| Error::Unjudgeable {
            record: self.name(Part::Keys),
            why: format!(
                "{}. `tenure forget {} --all` empties it",
                damage.why,
                self.role.quoted()
            ),
            replaceable: false,
        })
    }

    pub(crate) fn keys(&self) -> Result<KeyList, Error> {
        self.keys_in(self.read(Part::Keys)?.as_deref())
    }

    /// Rewrites the key list as it is, so that no write that was judged earlier can land.
    pub(crate) fn shut_out_late_successes(&self) -> Result<(), Error> {
        self.update(Part::Keys, |document| {
            let keys = self.keys_in(document).ok();
            Ok(keys
                .filter(KeyList::has_open_attempts)
                .map(|keys| self.encode(&keys)))
        })
    }

    /// The history is for people, so a failure to add to it ends nothing.
    pub(crate) fn add_to_history(&self, tenure: &Tenure) {
        let line = tenure.line();
        // The holders of one slot take turns, and the other slots replace the whole part.
        let is_alone = tenure.holder.slot == 0;
        let line = match self.handle.append(Part::History, &line, is_alone) {
            Some(..=TRIM_ABOVE_BYTES) => return,
            Some(_) => &[],
            None => &line[..],
        };
        let extend =
            |old: Option<&[u8]>| Ok(Some(history::extended(old.unwrap_or_default(), line)));
        if let Err(why) = self.update(Part::History, extend) {
            tracing::debug!(role = %self.role, "the history was not written: {why}");
        }
    }
}
