//! A tenure's writes to the list of keys that run once.
//!
//! Each reads the list, checks that the tenure is current, and writes only if the list is unchanged.
//! A successor rewrites the list before it starts. So a replaced holder's write lands before that, or never.

use std::time::Duration;

use super::fence::Fence;
use crate::error::Error;
use crate::record::key::Part;
use crate::record::key_list::KeyState;
use crate::record::once::{Key, Once};

pub(super) const RETRY_SUCCESS: Duration = Duration::from_millis(250);

impl Fence {
    /// The key that `once` stands for, when this process does the work.
    pub(crate) fn key_of(&self, once: &Once) -> Result<Key, Error> {
        let entrypoint = self.parts().environment.processes.identity().entrypoint;
        self.parts().key_of(once, &entrypoint, true)
    }

    /// Counts an attempt if the key is open, and says whether it was. A `nested` run's own tenure must last too.
    pub(crate) fn count_attempt(
        &self,
        nested: Option<&Self>,
        key: &Key,
        attempt: &str,
    ) -> Result<KeyState, Error> {
        let (parts, mut state) = (self.parts(), KeyState::Open);
        parts.update(Part::Keys, |document| {
            let (mut keys, made);
            keys = parts.keys_in(Part::Keys, document)?;
            (state, made) = parts.state_of(key, &keys, Some(attempt))?;
            if matches!(state, KeyState::Done(..)) {
                return Ok(None);
            }
            nested.into_iter().chain([self]).try_for_each(Self::check)?;
            // Also when the attempts are used up, so that the last one cannot succeed after that was said.
            // And when it is counted already, since a write that failed may not be on the disk.
            if state == KeyState::Open && !keys.has_counted(attempt) {
                parts.make_room(&mut keys, document)?;
                keys.count(key, made.saturating_add(1), attempt);
            }
            Ok(Some(parts.encode(&keys)))
        })?;
        Ok(state)
    }

    /// Records that the work has succeeded, which must have been [begun](Fence::begin) under this tenure.
    ///
    /// It outlasts trouble with the store for nine tenths of the TTL.
    ///
    /// # Errors
    /// Those of [`Fence::check`], and of the store. The work may then be done again.
    pub fn succeeded(&self, once: &Once) -> Result<(), Error> {
        let (clock, validity) = (self.clock(), self.record().liveness.pace().validity());
        let limit = clock.elapsed().saturating_add(validity);
        loop {
            match (self.key_of(once)).and_then(|key| self.record_success(None, &key)) {
                Err(why) if why.may_pass_in_a_tenure() && clock.elapsed() < limit => {
                    clock.sleep(RETRY_SUCCESS);
                }
                recorded => return recorded,
            }
        }
    }

    pub(super) fn record_success(&self, nested: Option<&Self>, key: &Key) -> Result<(), Error> {
        let parts = self.parts();
        parts.update(Part::Keys, |document| {
            let mut keys = parts.keys_in(Part::Keys, document)?;
            nested.into_iter().chain([self]).try_for_each(Self::check)?;
            // Also if it shows already, since a write that failed may not be on the disk.
            keys.succeed(key);
            Ok(Some(parts.encode(&keys)))
        })?;
        tracing::debug!(role = %self.role(), "recorded the success of '{}'", key.text);
        Ok(())
    }
}
