//! A claimant's side: one put, and a watch while it stands by.

use std::sync::{Arc, Mutex};

use super::held::HeldKey;
use super::interface::{Entry, Put};
use super::listening::Listening;
use super::record::RecordKey;
use super::value;
use crate::error::Error;
use crate::record::Record;
use crate::record::key::Part;
use crate::store::interface::{
    ClaimAttempt, Conditions, Content, HeldRecord, Reading, Standby, Wake,
};
use crate::sys::wakeup::locked;

pub(super) struct KeyAttempt {
    pub(super) key: Arc<RecordKey>,
    pub(super) listening: Listening,
    /// The release that ended the last watch.
    pub(super) overheard: Arc<Mutex<Option<Entry>>>,
}

impl ClaimAttempt for KeyAttempt {
    fn replace(
        &mut self,
        seen: &Reading,
        record: &Record,
        conditions: Conditions<'_>,
    ) -> Result<Option<Box<dyn HeldRecord>>, Error> {
        let key = &self.key;
        let replaces = match seen.content {
            Content::Absent => None,
            _ => match key.entry_of(seen)? {
                None => return Ok(None),
                entry => entry,
            },
        };
        let value = value::encode_value(record, false);
        let put = Put::of(&key.key, value.as_bytes(), replaces.as_ref());
        let queue = conditions.first_ticket.map(|_| key.stem.key(Part::Queue));
        let written = match key.shared.entries.transactions() {
            Some(store) if conditions.pause.is_some() || queue.is_some() => {
                store.put_unless(&put, &key.stem.key(Part::Pause), queue.as_deref())?
            }
            _ => key.shared.entries.put(&put)?,
        };
        Ok(written.map(|entry| Box::new(HeldKey::new(key, record, Some(entry))) as _))
    }

    /// Pulses are found by polling. Only a release is worth a wakeup.
    fn stand_by(&mut self, standby: &Standby<'_>) -> Wake {
        let is_held = |reading: &Reading| reading.record().is_some_and(|it| !it.released);
        let shared = &self.key.shared;
        if is_held(standby.seen) {
            let overheard = self.overheard.clone();
            let is_news = move |entry: Option<&Entry>| {
                let reading = value::reading(entry);
                *locked(&overheard) = entry.filter(|_| reading.is_released()).cloned();
                !is_held(&reading)
            };
            self.listening
                .wake_on((shared, &self.key.key, standby.wakeup), is_news, |_| true);
        }
        Wake::Within(shared.entries.poll_interval())
    }

    fn overheard(&mut self) -> Option<Reading> {
        let entry = locked(&self.overheard).take()?;
        Some(self.key.note(Some(entry)))
    }
}
