//! The key of one record: reading it, and changing it under its tenure.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::interface::{ConditionalStore, Entry, Put};
use super::value;
use crate::error::Error;
use crate::record::Record;
use crate::record::key::Stem;
use crate::record::role::Role;
use crate::store::interface::Reading;
use crate::store::last_releases::LastReleases;
use crate::sys::environment::Environment;
use crate::sys::wakeup::locked;

/// How long a call gets, where no TTL asks for another time.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);
/// A change conflicts with each pulse, request to stop or other edit between its read and its write.
const MAX_CONFLICTS: u32 = 8;

#[derive(Debug)]
pub(super) struct Shared {
    pub(super) entries: Arc<dyn ConditionalStore>,
    pub(super) environment: Environment,
    pub(super) last_releases: LastReleases<Entry>,
}

impl<'a> Put<'a> {
    pub(super) fn of(key: &'a str, value: &'a [u8], replaces: Option<&'a Entry>) -> Self {
        Self {
            key,
            value,
            replaces,
            is_pulse: false,
            removed: None,
            limit: PATIENCE,
        }
    }
}

impl Shared {
    pub(super) fn get(&self, key: &str) -> Result<Option<Entry>, Error> {
        self.entries.get(key, PATIENCE)
    }

    pub(super) fn put(
        &self,
        key: &str,
        value: &[u8],
        replaces: Option<&Entry>,
    ) -> Result<Option<Entry>, Error> {
        self.entries.put(&Put::of(key, value, replaces))
    }
}

#[derive(Debug)]
pub(super) struct RecordKey {
    pub(super) shared: Arc<Shared>,
    pub(super) role: Role,
    pub(super) stem: Stem,
    pub(super) key: String,
    /// What the last read gave, which a claim then replaces without reading again.
    pub(super) last: Mutex<Option<Entry>>,
}

impl RecordKey {
    pub(super) fn read(&self) -> Result<Reading, Error> {
        self.shared.get(&self.key).map(|entry| self.note(entry))
    }

    pub(super) fn note(&self, entry: Option<Entry>) -> Reading {
        let reading = value::reading(entry.as_ref());
        *locked(&self.last) = entry;
        reading
    }

    /// The entry behind a reading of something that exists. `None` if the key has moved on.
    pub(super) fn entry_of(&self, seen: &Reading) -> Result<Option<Entry>, Error> {
        let is_seen = |entry: &Entry| value::reading(Some(entry)).version == seen.version;
        match locked(&self.last).take().filter(is_seen) {
            Some(entry) => Ok(Some(entry)),
            None => Ok(self.shared.get(&self.key)?.filter(is_seen)),
        }
    }

    /// Gives the key what `change` makes of the record, if the tenure with `token` is current. `change`
    /// is also told whether that is asked to stop. With the `known` entry, this is one request.
    pub(super) fn amend(
        &self,
        (token, mut known): (&str, Option<Entry>),
        (is_pulse, limit): (bool, Duration),
        mut change: impl FnMut(&Record, bool) -> Option<String>,
        mut send: impl FnMut(&Put<'_>) -> Result<Option<Entry>, Error>,
    ) -> Result<Entry, Error> {
        let (entries, key) = (&*self.shared.entries, &*self.key);
        for _ in 0..MAX_CONFLICTS {
            let found = match known.take() {
                None => entries.get(key, limit)?,
                known => known,
            };
            let reading = value::reading(found.as_ref());
            let record = reading.current(&self.role, token)?;
            let Some(found) = found else { continue };
            let Some(value) = change(record, value::asks_to_stop(&found.value)) else {
                return Ok(found);
            };
            let put = Put {
                is_pulse,
                limit,
                ..Put::of(key, value.as_bytes(), Some(&found))
            };
            if let Some(written) = send(&put)? {
                return Ok(written);
            }
        }
        Err(Error::unverified(format!(
            "something keeps changing the record of '{}'",
            self.role
        )))
    }
}
