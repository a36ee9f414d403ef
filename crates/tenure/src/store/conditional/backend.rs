//! Each part of a role as one key.

use std::sync::Arc;
use std::time::Duration;

use super::attempt::KeyAttempt;
use super::held::HeldKey;
use super::interface::{Entry, Page};
use super::listening::Listening;
use super::record::{PATIENCE, RecordKey, Shared};
use super::tickets::QueueKey;
use super::value;
use crate::error::Error;
use crate::record::Record;
use crate::record::key::{Part, Stem};
use crate::record::role::Role;
use crate::store::backend::{Backend, Document, Listed, RoleName, Tickets};
use crate::store::interface::{Care, ClaimAttempt, HeldRecord, Reading, RecordHandle};
use crate::sys::wakeup::Wakeup;
use crate::sys::watch_thread::WatchThread;

#[derive(Debug)]
pub(super) struct Conditional(pub(super) Arc<Shared>);

impl Conditional {
    fn serving(&self, name: RoleName<'_>) -> Arc<Shared> {
        let own = self.0.entries.for_role(name.role).map(|entries| Shared {
            entries,
            environment: self.0.environment.clone(),
            last_releases: Default::default(),
        });
        own.map_or_else(|| self.0.clone(), Arc::new)
    }
}

impl Backend for Conditional {
    fn record(&self, name: RoleName<'_>, slot: u16) -> Arc<dyn RecordHandle> {
        Arc::new(RecordKey {
            shared: self.serving(name),
            role: name.role.clone(),
            stem: name.stem.clone(),
            key: name.stem.key(Part::Record(slot)),
            last: Default::default(),
        })
    }

    fn tickets(&self, name: RoleName<'_>) -> Option<Box<dyn Tickets>> {
        Some(Box::new(QueueKey::new(self.serving(name), name.stem)))
    }

    fn get(&self, name: RoleName<'_>, part: Part) -> Result<Option<Document>, Error> {
        let entry = self.serving(name).get(&name.stem.key(part))?;
        Ok(entry.map(|Entry { value, version }| Document {
            bytes: value,
            version,
        }))
    }

    fn replace(
        &self,
        name: RoleName<'_>,
        part: Part,
        seen: Option<&Document>,
        bytes: Option<&[u8]>,
    ) -> Result<bool, Error> {
        let (shared, key) = (self.serving(name), name.stem.key(part));
        match (bytes, seen.map(|it| Entry::new(&*it.bytes, &it.version))) {
            (Some(bytes), seen) => Ok(shared.put(&key, bytes, seen.as_ref())?.is_some()),
            (None, seen) => seen.map_or(Ok(false), |seen| shared.entries.remove(&key, &seen)),
        }
    }

    fn list(&self, name: Option<RoleName<'_>>) -> Result<Vec<Listed>, Error> {
        let keys = match name {
            Some(name) => self.serving(name).entries.list(&name.stem.to_string()),
            None => self.0.entries.list(""),
        };
        Ok(parts_in(keys?)
            .filter(|it| name.is_none_or(|name| *name.stem == it.stem))
            .collect())
    }

    fn list_page(&self, after: &str) -> Result<(Vec<Listed>, Option<String>), Error> {
        let (page, goes_on) = self.0.entries.list_page(after)?;
        let last = page.last().filter(|_| goes_on).map(|it| it.0.clone());
        Ok((parts_in(page).collect(), last))
    }

    fn watch(&self, stem: Option<&Stem>, limit: Duration, tell: &mut dyn FnMut() -> bool) {
        let Some(notices) = self.0.entries.notices() else {
            return self.0.entries.watch(None, limit, &mut |_| tell());
        };
        let (changed, stem) = (Wakeup::default(), stem.map(Stem::to_string));
        let (own, clock) = (changed.clone(), &self.0.environment.clock);
        let hear = move |key: Option<&str>, _: Option<&str>| {
            if key
                .zip(stem.as_deref())
                .is_none_or(|(key, stem)| key.split('.').next() == Some(stem))
            {
                own.wake();
            }
        };
        let (subscription, ends_at) = (
            notices.subscribe(None, Box::new(hear)),
            clock.awake() + limit,
        );
        let mut goes_on = subscription.is_some() && tell();
        while goes_on
            && let Some(limit) = ends_at
                .checked_sub(clock.awake())
                .and_then(WatchThread::may_block)
        {
            goes_on = !changed.wait(limit) || tell();
        }
    }

    fn try_fence(&self, role: &Role, token: &str) -> Result<bool, Error> {
        self.0.entries.try_fence(role, token)
    }
}

fn parts_in(page: Page) -> impl Iterator<Item = Listed> {
    page.into_iter().filter_map(|(key, entry)| {
        let (stem, part) = Stem::split(&key)?;
        let record = entry.filter(|_| matches!(part, Part::Record(_)));
        Some(Listed {
            stem,
            part,
            reading: record.map(|it| value::reading(Some(&it)).into()),
        })
    })
}

impl RecordHandle for RecordKey {
    fn describe(&self) -> String {
        format!("{} in {}", self.key, self.shared.entries.location())
    }

    fn look(&self, _: Care<'_>) -> Result<Reading, Error> {
        self.read()
    }

    fn age(&self, seen: &Reading) -> Result<Option<Duration>, Error> {
        let age = |entry| self.shared.entries.age(&self.key, &entry);
        self.entry_of(seen)?.map_or(Ok(None), age)
    }

    fn last_release(&self) -> Option<Reading> {
        self.shared
            .last_releases
            .take(&self.key)
            .map(|entry| self.note(Some(entry)))
    }

    fn attempt(self: Arc<Self>, _take_witness: bool) -> Box<dyn ClaimAttempt> {
        Box::new(KeyAttempt {
            overheard: Arc::default(),
            key: self,
            listening: Listening::default(),
        })
    }

    fn adopt(self: Arc<Self>, token: &str) -> Result<Box<dyn HeldRecord>, Error> {
        let seen = RecordKey::read(&self)?;
        let record = seen.current(&self.role, token)?;
        Ok(Box::new(HeldKey::new(&self, record, self.entry_of(&seen)?)))
    }

    fn request_stop(&self, tenure: &Record) -> Result<(), Error> {
        let ask = |record: &Record, is_asked: bool| {
            (!is_asked).then(|| value::encode_value(record, true))
        };
        self.amend((&tenure.token, None), (false, PATIENCE), ask, |put| {
            self.shared.entries.put(put)
        })
        .map(drop)
    }

    fn remove(&self, seen: &Reading) -> Result<bool, Error> {
        let remove = |entry| self.shared.entries.remove(&self.key, &entry);
        self.entry_of(seen)?.map_or(Ok(false), remove)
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
