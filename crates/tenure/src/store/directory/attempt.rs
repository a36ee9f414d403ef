//! A claimant's side of the directory store: replacing a record, and standing by for it.

use std::sync::Arc;
use std::time::Duration;

use super::guard::GuardMonitor;
use super::held::{HeldFile, Leftovers};
use super::paths::RecordPaths;
use super::read;
use super::staged_file::Entry;
use super::staged_record::StagedRecord;
use crate::error::Error;
use crate::record::Record;
use crate::store::interface::{
    ClaimAttempt, Content, Evidence, HeldRecord, Reading, Standby, Wake,
};
use crate::sys::fs::{Open, Place};
use crate::sys::wakeup::Wakeup;

/// Whoever is inside the guard has probably changed the record by then, so read it again.
const ENTER_WITHIN: Duration = Duration::from_millis(2);

/// How often a standby reads where the kernel cannot wake it.
const POLL: Duration = Duration::from_millis(250);

/// A standby prepares its record once a holder has lasted this long, so as not to slow its start.
const SETTLE: Duration = Duration::from_millis(10);

pub(super) struct FileAttempt {
    paths: Arc<RecordPaths>,
    take_witness: bool,
    guard: Option<GuardMonitor>,
    /// A staged record, and the token of the one that it may succeed.
    prepared: Option<(StagedRecord, String)>,
    /// The holder that a standby last saw, and since when.
    noticed: Option<(String, Duration)>,
    /// Standbys line up so that a holder's end wakes one of them, not all.
    place: Option<Box<dyn Place>>,
}

impl FileAttempt {
    pub(super) fn new(paths: Arc<RecordPaths>, take_witness: bool) -> Self {
        Self {
            paths,
            take_witness,
            guard: None,
            prepared: None,
            noticed: None,
            place: None,
        }
    }

    fn enter(&mut self, staged: &mut StagedRecord) -> Result<Entry, Error> {
        let guard = || GuardMonitor::new(&self.paths, &staged.record);
        let guard = self.guard.get_or_insert_with(guard);
        staged.staged_file.enter(guard, ENTER_WITHIN)
    }

    /// From inside the guard, replaces the record if it is still what was `seen`.
    fn swap(&self, seen: &Reading, staged: &mut StagedRecord) -> Result<Option<Leftovers>, Error> {
        let StagedRecord {
            staged_file,
            record,
            ..
        } = staged;
        let (now, file) = read::once_with_file(&self.paths)?;
        let leftovers = Leftovers {
            // A share would keep an open file under a hidden name.
            replaced: file.filter(|_| self.paths.mount.local),
            place: None,
        };
        let is_unchanged = now.version == seen.version && now.content == seen.content;
        let is_ours = |now: Reading| now.version == record.encode();
        let has_landed = || read::patiently(&self.paths).is_ok_and(is_ours);
        let swapped = is_unchanged && staged_file.publish(&self.paths.record, has_landed)?;
        Ok(swapped.then_some(leftovers))
    }

    /// Puts a released record, with a token of its own, where there is no record or a broken one.
    ///
    /// Two absences look alike, so a claim that paused over one could land after a whole tenure had
    /// come and gone, with a lower epoch. No such thing can happen over a token.
    fn mark_place(&mut self, seen: &Reading, claimant: &Record) -> Result<(), Error> {
        let placeholder = Record {
            token: self.paths.mount.environment.tokens.draw(),
            epoch: 0,
            released: true,
            ..claimant.clone()
        };
        let Some(mut staged) = StagedRecord::new(&self.paths, &placeholder, false)? else {
            return Ok(());
        };
        if self.enter(&mut staged)? != Entry::Inside {
            return Ok(());
        }
        if seen.content == Content::Absent {
            // Neo.mjs creates its record without entering the guard.
            return staged.staged_file.publish_new(&self.paths.record);
        }
        self.swap(seen, &mut staged).map(drop)
    }

    fn staged_after(
        &mut self,
        previous: &Record,
        record: &Record,
    ) -> Result<Option<StagedRecord>, Error> {
        if self.is_prepared_for(previous, record)
            && let Some((mut staged, _)) = self.prepared.take()
        {
            staged.redate(&self.paths, record)?;
            return Ok(Some(staged));
        }
        self.prepared = None;
        StagedRecord::new(&self.paths, record, self.take_witness)
    }

    fn is_prepared_for(&self, previous: &Record, record: &Record) -> bool {
        self.prepared.as_ref().is_some_and(|(staged, after)| {
            *after == previous.token
                && staged.record.token == record.token
                && staged.record.epoch > previous.epoch
        })
    }

    fn is_first_in_line(&mut self, wakeup: &Wakeup) -> bool {
        let paths = &*self.paths;
        if self.place.is_none() {
            let join = |store| {
                paths.make_staging(&store)?;
                paths
                    .fs()
                    .open(&paths.staging, Open::Directory)?
                    .queue(wakeup)
            };
            self.place = paths.mount.metadata().ok().and_then(|it| join(it).ok());
        }
        self.place.as_ref().is_none_or(|place| place.is_first())
    }

    /// Takes the slow part of a claim, the sync, out of the takeover.
    fn prepare(&mut self, holder: &Record, record: &Record) -> Wake {
        if self.is_prepared_for(holder, record) {
            return Wake::Woken;
        }
        let now = self.paths.mount.clock().awake();
        self.noticed.take_if(|(token, _)| *token != holder.token);
        let (_, since) = self.noticed.get_or_insert((holder.token.clone(), now));
        let unsettled = SETTLE.saturating_sub(now.saturating_sub(*since));
        if !unsettled.is_zero() {
            return Wake::Within(unsettled);
        }
        // A failure shows again, and is reported, when the claim is made.
        let staged = self.staged_after(holder, record).ok().flatten();
        self.prepared = staged.map(|staged| (staged, holder.token.clone()));
        Wake::Woken
    }
}

impl ClaimAttempt for FileAttempt {
    fn replace(
        &mut self,
        seen: &Reading,
        record: &Record,
    ) -> Result<Option<Box<dyn HeldRecord>>, Error> {
        let Some(previous) = seen.record() else {
            return self.mark_place(seen, record).map(|()| None);
        };
        let Some(mut staged) = self.staged_after(previous, record)? else {
            return Ok(None);
        };
        match self.enter(&mut staged)? {
            Entry::Inside => {}
            Entry::Swept => return Ok(None),
            Entry::Busy => {
                self.prepared = Some((staged, previous.token.clone()));
                return Ok(None);
            }
        }
        let Some(mut leftovers) = self.swap(seen, &mut staged)? else {
            return Ok(None);
        };
        (leftovers.place, staged.staged_file.hurried) = (self.place.take(), true);
        let mut held = HeldFile::new(&self.paths, staged, leftovers);
        let mount = &self.paths.mount;
        if self.paths.durable
            && let Err(error) = mount.sync_directory(&mount.path)
        {
            let _ = held.release(mount.clock().wall(), Default::default());
            return Err(error);
        }
        Ok(Some(Box::new(held)))
    }

    fn stand_by(&mut self, standby: &Standby<'_>) -> Wake {
        let Standby {
            seen,
            wakeup,
            record,
        } = *standby;
        if seen.evidence != Evidence::Locked {
            return Wake::Within(POLL);
        }
        let record = record.filter(|_| self.paths.mount.local);
        if record.is_some() && !self.is_first_in_line(wakeup) {
            return Wake::Woken;
        }
        let witness = self.paths.fs().open(&self.paths.record, Open::Read);
        if witness
            .and_then(|it| it.wake_when_unlocked(wakeup))
            .is_err()
        {
            return Wake::Within(POLL);
        }
        match (seen.record(), record) {
            (Some(holder), Some(record)) => self.prepare(holder, record),
            _ => Wake::Woken,
        }
    }
}

impl Drop for FileAttempt {
    fn drop(&mut self) {
        self.prepared = None;
        if self.place.take().is_some() {
            self.paths.remove_staging();
        }
    }
}
