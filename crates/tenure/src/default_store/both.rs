//! The default store, while roles still live in an earlier one.
//!
//! Such a role is read where it lives, so its holder keeps rivals out and can be stopped. As soon as
//! it is free it is brought in. No work ever begins in the earlier store.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::moving::bring_in;
use crate::error::Error;
use crate::operate::survey::Survey;
use crate::record::Record;
use crate::record::ending::Report;
use crate::record::history::{Outcome, Tenure};
use crate::record::key::{Part, Stem};
use crate::record::role::Role;
use crate::store::Store;
use crate::store::backend::{Backend, Document, Listed, Pace, RoleName, Tickets};
use crate::store::interface::{
    Care, ClaimAttempt, Conditions, Content, HeldRecord, Reading, RecordHandle, Standby, Wake,
};
use crate::store::parts::RoleParts;
use crate::sys::wakeup::locked;

#[derive(Clone, Debug)]
pub(super) struct Both {
    pub(super) home: Store,
    pub(super) earlier: Store,
    pub(super) _pin: Arc<File>,
    /// Whether each role that is claimed or held just now has been brought in.
    pub(super) in_use: Arc<Mutex<BTreeMap<Stem, Weak<AtomicBool>>>>,
}

impl Both {
    fn moving(&self, RoleName { stem, role }: RoleName<'_>) -> Moving {
        let mut in_use = locked(&self.in_use);
        in_use.retain(|_, it| it.strong_count() > 0);
        let known = in_use.get(stem).and_then(Weak::upgrade);
        let is_home = known.unwrap_or_else(|| Arc::new((*stem == Stem::of_store()).into()));
        in_use.insert(stem.clone(), Arc::downgrade(&is_home));
        Moving {
            stores: self.clone(),
            stem: stem.clone(),
            role: role.clone(),
            is_home,
        }
    }
}

impl Backend for Both {
    fn record(&self, name: RoleName<'_>, slot: u16) -> Arc<dyn RecordHandle> {
        // Each claim looks at the earlier store anew.
        locked(&self.in_use).remove(name.stem);
        Arc::new(MovingRecord(self.moving(name), slot))
    }

    fn tickets(&self, name: RoleName<'_>) -> Option<Box<dyn Tickets>> {
        self.home.backend.tickets(name)
    }

    fn get(&self, name: RoleName<'_>, part: Part) -> Result<Option<Document>, Error> {
        self.moving(name).now()?.backend.get(name, part)
    }

    fn replace(
        &self,
        name: RoleName<'_>,
        part: Part,
        seen: Option<&Document>,
        bytes: Option<&[u8]>,
    ) -> Result<bool, Error> {
        self.moving(name)
            .now()?
            .backend
            .replace(name, part, seen, bytes)
    }

    fn erase(&self, name: RoleName<'_>, part: Part, word: Option<&str>) -> Result<(), Error> {
        self.moving(name).now()?.backend.erase(name, part, word)
    }

    fn list(&self, name: Option<RoleName<'_>>) -> Result<Vec<Listed>, Error> {
        // In the order in which a role moves.
        let mut listed = self.earlier.backend.list(name)?;
        listed.extend(self.home.backend.list(name)?);
        Ok(listed)
    }

    fn sweep(&self) {
        self.home.backend.sweep();
    }
}

/// A role that may still be in the earlier store.
#[derive(Clone, Debug)]
struct Moving {
    stores: Both,
    stem: Stem,
    role: Role,
    is_home: Arc<AtomicBool>,
}

impl Moving {
    fn at(&self, store: &Store) -> RoleParts {
        store.parts_at(&self.stem, self.role.clone())
    }

    fn come_home(&self) -> Result<bool, Error> {
        if !self.is_home.load(SeqCst) {
            let Both { home, earlier, .. } = &self.stores;
            let survey = &mut Survey::of_stem(earlier, &self.stem, &self.role)?;
            (self.is_home).fetch_or(bring_in(survey, earlier, home)?, SeqCst);
        }
        Ok(self.is_home.load(SeqCst))
    }

    fn now(&self) -> Result<&Store, Error> {
        match self.come_home() {
            Ok(true) => Ok(&self.stores.home),
            // Damage is mended where it is.
            Ok(false) | Err(Error::Unjudgeable { .. }) => Ok(&self.stores.earlier),
            Err(error) => Err(error),
        }
    }
}

#[derive(Debug)]
struct MovingRecord(Moving, u16);

impl MovingRecord {
    fn now(&self) -> Result<Arc<dyn RecordHandle>, Error> {
        Ok(self.0.at(self.0.now()?).record(self.1))
    }
}

impl RecordHandle for MovingRecord {
    fn describe(&self) -> String {
        let Both { home, earlier, .. } = &self.0.stores;
        let store = if self.0.is_home.load(SeqCst) {
            home
        } else {
            earlier
        };
        self.0.at(store).record(self.1).describe()
    }

    fn look(&self, care: Care<'_>) -> Result<Reading, Error> {
        self.now()?.look(care)
    }

    fn age(&self, seen: &Reading) -> Result<Option<Duration>, Error> {
        self.now()?.age(seen)
    }

    fn attempt(self: Arc<Self>, take_witness: bool) -> Box<dyn ClaimAttempt> {
        let home = self.0.at(&self.0.stores.home).record(self.1);
        Box::new(MovingAttempt {
            record: self,
            at_home: home.attempt(take_witness),
            awaited: None,
        })
    }

    fn adopt(self: Arc<Self>, token: &str) -> Result<Box<dyn HeldRecord>, Error> {
        self.now()?.adopt(token)
    }

    fn evict_writers(&self, ended: &Record) -> Result<(), Error> {
        self.now()?.evict_writers(ended)
    }

    fn request_stop(&self, tenure: &Record) -> Result<(), Error> {
        self.now()?.request_stop(tenure)
    }

    fn keep_copy(&self, seen: &Reading) -> Result<String, Error> {
        self.now()?.keep_copy(seen)
    }

    fn remove(&self, seen: &Reading) -> Result<bool, Error> {
        self.now()?.remove(seen)
    }

    fn write(&self, tenure: &Record, target: &Path, content: &mut dyn Read) -> Result<(), Error> {
        self.now()?.write(tenure, target, content)
    }
}

struct MovingAttempt {
    record: Arc<MovingRecord>,
    at_home: Box<dyn ClaimAttempt>,
    /// The token of the holder that was last waited for in the earlier store.
    awaited: Option<String>,
}

impl ClaimAttempt for MovingAttempt {
    fn replace(
        &mut self,
        seen: &Reading,
        record: &Record,
        conditions: Conditions<'_>,
    ) -> Result<Option<Box<dyn HeldRecord>>, Error> {
        let MovingRecord(role, slot) = &*self.record;
        if role.come_home()? {
            return self.at_home.replace(seen, record, conditions);
        }
        // Only a vanished tenure is ended there, so that the next look brings the role in.
        if seen.content != Content::Absent && seen.record().is_none_or(|it| !it.released) {
            let earlier = role.at(&role.stores.earlier);
            if let Some(mut held) = earlier
                .record(*slot)
                .attempt(true)
                .replace(seen, record, conditions)?
            {
                let vanished = seen.record().and_then(Tenure::ended);
                vanished.inspect(|tenure| earlier.add_to_history(tenure));
                held.release(
                    record.started_at,
                    Report::unused(seen.record().and_then(Outcome::before)),
                )?;
            }
            return Ok(None);
        }
        Err(Error::unverified(format!(
            "role '{}' is still in use in {}, an earlier default store",
            role.role,
            role.stores.earlier.location().display()
        )))
    }

    fn overheard(&mut self) -> Option<Reading> {
        self.at_home.overheard()
    }

    fn has_ended(&mut self, holder: &Record, seen: &Reading) -> bool {
        // A role is brought in only once its holder has ended.
        let has_moved =
            self.record.0.is_home.load(SeqCst) && self.awaited.as_ref() == Some(&holder.token);
        has_moved || self.at_home.has_ended(holder, seen)
    }

    fn stand_by(&mut self, standby: &Standby<'_>) -> Wake {
        match self.record.0.is_home.load(SeqCst) {
            true => self.at_home.stand_by(standby),
            false => {
                self.awaited = standby.seen.record().map(|it| it.token.clone());
                Wake::Within(Pace::DIRECTORY.poll)
            }
        }
    }
}
