//! The default store, while roles still live in an earlier one.
//!
//! Such a role is read where it lives, so its holder keeps rivals out and can be stopped. As soon as
//! it is free it is brought in. No work ever begins in the earlier store.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use super::moving::bring_in;
use crate::error::Error;
use crate::operate::survey::Survey;
use crate::record::Record;
use crate::record::ending::Report;
use crate::record::history::Tenure;
use crate::record::key::{Part, Stem};
use crate::record::role::Role;
use crate::store::Store;
use crate::store::backend::{Backend, Document, Listed, Pace, RoleHandle, Tickets};
use crate::store::interface::{
    ClaimAttempt, Content, HeldRecord, Reading, RecordHandle, Standby, Wake,
};

#[derive(Clone, Debug)]
pub(super) struct Both {
    pub(super) home: Store,
    pub(super) earlier: Store,
    pub(super) _pin: Arc<File>,
}

impl Backend for Both {
    fn location(&self) -> &OsStr {
        self.home.location()
    }

    fn path(&self) -> Option<&Path> {
        self.home.path()
    }

    fn pace(&self) -> Pace {
        self.home.backend.pace()
    }

    fn role(&self, stem: &Stem, role: &Role) -> Arc<dyn RoleHandle> {
        Arc::new(Moving {
            stores: self.clone(),
            stem: stem.clone(),
            role: role.clone(),
            is_home: Arc::new(AtomicBool::new(*stem == Stem::of_store())),
        })
    }

    fn list(&self, stem: Option<&Stem>) -> Result<Vec<Listed>, Error> {
        // In the order in which a role moves.
        let mut listed = self.earlier.backend.list(stem)?;
        listed.extend(self.home.backend.list(stem)?);
        Ok(listed)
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
    fn at(&self, store: &Store) -> Arc<dyn RoleHandle> {
        store.backend.role(&self.stem, &self.role)
    }

    fn come_home(&self) -> Result<bool, Error> {
        if !self.is_home.load(SeqCst) {
            let Both { home, earlier, .. } = &self.stores;
            let survey = &mut Survey::of_stem(earlier, &self.stem, &self.role)?;
            (self.is_home).fetch_or(bring_in(survey, earlier, home)?, SeqCst);
        }
        Ok(self.is_home.load(SeqCst))
    }

    fn now(&self) -> Result<Arc<dyn RoleHandle>, Error> {
        match self.come_home() {
            Ok(true) => Ok(self.at(&self.stores.home)),
            // Damage is mended where it is.
            Ok(false) | Err(Error::Unjudgeable { .. }) => Ok(self.at(&self.stores.earlier)),
            Err(error) => Err(error),
        }
    }
}

impl RoleHandle for Moving {
    fn record(&self, slot: u16) -> Arc<dyn RecordHandle> {
        Arc::new(MovingRecord(self.clone(), slot))
    }

    fn get(&self, part: Part) -> Result<Option<Document>, Error> {
        self.now()?.get(part)
    }

    fn put(&self, part: Part, bytes: &[u8], seen: Option<&Document>) -> Result<bool, Error> {
        self.now()?.put(part, bytes, seen)
    }

    fn remove(&self, part: Part, seen: &Document) -> Result<bool, Error> {
        self.now()?.remove(part, seen)
    }

    fn erase(&self, part: Part, word: Option<&str>) -> Result<(), Error> {
        self.now()?.erase(part, word)
    }

    fn remove_record(&self, slot: u16, seen: &Reading) -> Result<bool, Error> {
        self.now()?.remove_record(slot, seen)
    }

    fn remove_debris(&self) {
        self.at(&self.stores.home).remove_debris();
    }

    fn tickets(&self) -> Option<Box<dyn Tickets>> {
        self.at(&self.stores.home).tickets()
    }
}

#[derive(Debug)]
struct MovingRecord(Moving, u16);

impl MovingRecord {
    fn now(&self) -> Result<Arc<dyn RecordHandle>, Error> {
        Ok(self.0.now()?.record(self.1))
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

    fn read(&self) -> Result<Reading, Error> {
        self.now()?.read()
    }

    fn read_fresh(&self) -> Result<Reading, Error> {
        self.now()?.read_fresh()
    }

    fn read_settled(&self, tenure: &Record) -> Result<Reading, Error> {
        self.now()?.read_settled(tenure)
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

    fn request_stop(&self, tenure: &Record) -> Result<(), Error> {
        self.now()?.request_stop(tenure)
    }

    fn keep_copy(&self, seen: &Reading) -> Result<String, Error> {
        self.now()?.keep_copy(seen)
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
    ) -> Result<Option<Box<dyn HeldRecord>>, Error> {
        let MovingRecord(role, slot) = &*self.record;
        if role.come_home()? {
            return self.at_home.replace(seen, record);
        }
        // Only a vanished tenure is ended there, so that the next look brings the role in.
        if seen.content != Content::Absent && seen.record().is_none_or(|it| !it.released) {
            let earlier = role.at(&role.stores.earlier);
            if let Some(mut held) = earlier.record(*slot).attempt(true).replace(seen, record)? {
                let vanished = seen.record().and_then(Tenure::ended);
                let parts = role.stores.earlier.parts_at(&role.stem, role.role.clone());
                vanished.inspect(|tenure| parts.add_to_history(tenure));
                held.release(record.started_at, Report::UNUSED)?;
            }
            return Ok(None);
        }
        Err(Error::unverified(format!(
            "role '{}' is still in use in {}, an earlier default store",
            role.role,
            role.stores.earlier.location().display()
        )))
    }

    fn came_first(&mut self) -> Option<Reading> {
        self.at_home.came_first()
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
