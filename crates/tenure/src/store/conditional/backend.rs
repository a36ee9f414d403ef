//! Each part of a role as one key.

use std::ffi::{OsStr, OsString};
use std::sync::Arc;
use std::time::Duration;

use super::attempt::KeyAttempt;
use super::interface::Entry;
use super::record::{PATIENCE, RecordKey, Shared};
use super::tickets::QueueKey;
use super::value;
use crate::error::Error;
use crate::record::Record;
use crate::record::key::{Part, Stem};
use crate::record::role::Role;
use crate::store::backend::{Backend, Document, Listed, Pace, RoleHandle, Tickets};
use crate::store::interface::{ClaimAttempt, Reading, RecordHandle};
use crate::sys::watch_thread::WatchThread;

#[derive(Debug)]
pub(super) struct Conditional(pub(super) Arc<Shared>);

impl Backend for Conditional {
    fn location(&self) -> &OsStr {
        self.0.entries.location().as_ref()
    }

    fn variables(&self) -> Vec<(&'static str, OsString)> {
        self.0.entries.variables()
    }

    fn try_fence(&self, role: &Role, token: &str) -> Result<bool, Error> {
        self.0.entries.try_fence(role, token)
    }

    fn pace(&self) -> Pace {
        Pace {
            poll: self.0.entries.poll_interval(),
            is_metered: self.0.entries.is_metered(),
            ..Pace::SERVER
        }
    }

    fn role(&self, stem: &Stem, role: &Role) -> Arc<dyn RoleHandle> {
        let own = self.0.entries.for_role(role).map(|entries| Shared {
            entries,
            environment: self.0.environment.clone(),
        });
        Arc::new(RoleKeys {
            shared: own.map_or_else(|| self.0.clone(), Arc::new),
            stem: stem.clone(),
            role: role.clone(),
        })
    }

    fn list(&self, stem: Option<&Stem>) -> Result<Vec<Listed>, Error> {
        list(&self.0, stem)
    }

    fn watch(&self, _: Option<&Stem>, limit: Duration, tell: &mut dyn FnMut() -> bool) {
        self.0.entries.watch(None, limit, &mut |_| tell());
    }
}

fn list(shared: &Shared, wanted: Option<&Stem>) -> Result<Vec<Listed>, Error> {
    let keys = shared
        .entries
        .list(&wanted.map(Stem::to_string).unwrap_or_default())?;
    let listed = keys.into_iter().filter_map(|(key, entry)| {
        let (stem, part) =
            Stem::split(&key).filter(|it| wanted.is_none_or(|stem| *stem == it.0))?;
        let record = entry.filter(|_| matches!(part, Part::Record(_)));
        Some(Listed {
            stem,
            part,
            reading: record.map(|it| value::reading(Some(&it))),
        })
    });
    Ok(listed.collect())
}

#[derive(Debug)]
struct RoleKeys {
    shared: Arc<Shared>,
    stem: Stem,
    role: Role,
}

impl RoleKeys {
    fn record_key(&self, slot: u16) -> RecordKey {
        RecordKey {
            shared: self.shared.clone(),
            role: self.role.clone(),
            key: self.stem.key(Part::Record(slot)),
            last: Default::default(),
        }
    }
}

fn entry(document: &Document) -> Entry {
    Entry::new(&*document.bytes, &document.version)
}

impl RoleHandle for RoleKeys {
    fn record(&self, slot: u16) -> Arc<dyn RecordHandle> {
        Arc::new(self.record_key(slot))
    }

    fn records(&self, count: u16) -> Result<Option<Vec<Reading>>, Error> {
        if self.shared.entries.is_metered() {
            return Ok(None);
        }
        let mut readings = vec![Some(Reading::absent()); count.into()];
        for Listed { part, reading, .. } in list(&self.shared, Some(&self.stem))? {
            if let Part::Record(slot) = part
                && let Some(place) = readings.get_mut(usize::from(slot))
            {
                *place = reading;
            }
        }
        Ok(readings.into_iter().collect())
    }

    fn get(&self, part: Part) -> Result<Option<Document>, Error> {
        let entry = self.shared.get(&self.stem.key(part))?;
        Ok(entry.map(|Entry { value, version }| Document {
            bytes: value,
            version,
        }))
    }

    fn put(&self, part: Part, bytes: &[u8], seen: Option<&Document>) -> Result<bool, Error> {
        let written = self
            .shared
            .put(&self.stem.key(part), bytes, seen.map(entry).as_ref());
        Ok(written?.is_some())
    }

    fn remove(&self, part: Part, seen: &Document) -> Result<bool, Error> {
        self.shared
            .entries
            .remove(&self.stem.key(part), &entry(seen))
    }

    fn remove_record(&self, slot: u16, seen: &Reading) -> Result<bool, Error> {
        let record = self.record_key(slot);
        let remove = |entry| self.shared.entries.remove(&record.key, &entry);
        record.entry_of(seen)?.map_or(Ok(false), remove)
    }

    fn remove_debris(&self) {
        // A ticket that goes with it is written again by its standby.
        if let Ok(Some(queue)) = self.get(Part::Queue) {
            let _ = self.remove(Part::Queue, &queue);
        }
    }

    fn tickets(&self) -> Option<Box<dyn Tickets>> {
        Some(Box::new(QueueKey::new(
            self.shared.clone(),
            self.stem.key(Part::Queue),
        )))
    }
}

impl RecordHandle for RecordKey {
    fn describe(&self) -> String {
        format!("{} in {}", self.key, self.shared.entries.location())
    }

    fn read(&self) -> Result<Reading, Error> {
        RecordKey::read(self)
    }

    fn age(&self, seen: &Reading) -> Result<Option<Duration>, Error> {
        let age = |entry| self.shared.entries.age(&self.key, &entry);
        self.entry_of(seen)?.map_or(Ok(None), age)
    }

    fn attempt(self: Arc<Self>, _take_witness: bool) -> Box<dyn ClaimAttempt> {
        Box::new(KeyAttempt {
            overheard: Arc::default(),
            key: self,
            watch_thread: WatchThread::default(),
        })
    }

    fn request_stop(&self, tenure: &Record) -> Result<(), Error> {
        let ask = |record: &Record, is_asked: bool| {
            (!is_asked).then(|| value::encode_value(record, true))
        };
        self.amend((&tenure.token, None), (false, PATIENCE), ask)
            .map(drop)
    }

    fn keep_copy(&self, seen: &Reading) -> Result<String, Error> {
        let now = self.shared.environment.clock.wall().as_millisecond();
        let stem = self.key.split('.').next().unwrap_or_default();
        let (key, text) = (
            format!("{stem}.damaged-{now:x}"),
            String::from_utf8_lossy(&seen.version),
        );
        let copied = self.shared.put(&key, text.as_bytes(), None)?;
        let taken = || Error::unverified("another repair is under way");
        copied.map(|_| format!("the key {key}")).ok_or_else(taken)
    }
}
