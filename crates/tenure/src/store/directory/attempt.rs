//! A claimant's side of the directory store: replacing a record, and standing by for it.

use std::sync::Arc;
use std::time::Duration;

use super::guard::GuardMonitor;
use super::held::{HeldFile, Leftovers};
use super::in_place::{self, CEILING_AHEAD, InPlace};
use super::paths::RecordPaths;
use super::staged_file::Entry;
use super::staged_record::{StagedRecord, content};
use super::{epoch_notes, read, set_aside};
use crate::error::Error;
use crate::record::Record;
use crate::store::interface::{
    ClaimAttempt, Conditions, Content, Evidence, HeldRecord, Reading, Standby, Wake,
};
use crate::sys::fs::{File, Open};
use crate::sys::wakeup::locked;

/// Whoever is inside the guard has probably changed the record by then, so read it again.
const ENTER_WITHIN: Duration = Duration::from_millis(2);

/// How often a standby reads where the kernel cannot wake it.
const POLL: Duration = Duration::from_millis(250);

/// A standby prepares its record once a holder has lasted this long, so as not to slow its start.
const SETTLE: Duration = Duration::from_millis(10);

/// How long a claimant leaves a file server to the one that is inside the guard, at first.
const AFTER_BUSY: Duration = Duration::from_millis(200);
/// That time doubles this often, so that a crowd does not slow the one inside until it is evicted.
const MAX_DOUBLINGS: u32 = 2;

pub(super) struct FileAttempt {
    paths: Arc<RecordPaths>,
    take_witness: bool,
    guard: Option<GuardMonitor>,
    /// A staged record whose epoch is the one that was synced.
    prepared: Option<StagedRecord>,
    /// The lock of a claim in place that a rename has yet to finish.
    unconfirmed: Option<Arc<dyn File>>,
    /// The holder that a standby last saw, and since when.
    noticed: Option<(String, Duration)>,
    /// On a local disk, the token and the file of the holder that a standby waits for. That file
    /// shows the holder's end even when it has lost its name.
    followed: Option<(String, Box<dyn File>)>,
    /// How many times in a row the guard was found occupied on a file server.
    times_busy: u32,
    /// The version of the record when the guard was last busy.
    busy_with: Vec<u8>,
}

impl FileAttempt {
    pub(super) fn new(paths: Arc<RecordPaths>, take_witness: bool) -> Self {
        Self {
            paths,
            take_witness,
            guard: None,
            prepared: None,
            unconfirmed: None,
            noticed: None,
            followed: None,
            times_busy: 0,
            busy_with: Vec::new(),
        }
    }

    fn enter(&mut self, staged: &mut StagedRecord) -> Result<Entry, Error> {
        let guard = || GuardMonitor::new(&self.paths, &staged.record);
        let guard = self.guard.get_or_insert_with(guard);
        staged.staged_file.enter(guard, ENTER_WITHIN)
    }

    /// From inside the guard, replaces the record by `record` if it is still what was `seen`.
    fn swap(
        &mut self,
        seen: &Reading,
        staged: &mut StagedRecord,
        record: &Record,
    ) -> Result<Option<Leftovers>, Error> {
        let paths = &*self.paths;
        let (now, file) = read::once_with_file(paths)?;
        let leftovers = Leftovers {
            // A share would keep an open file under a hidden name.
            replaced: file.filter(|_| paths.mount.kind.has_one_kernel),
        };
        if now.version != seen.version || now.content != seen.content {
            return Ok(None);
        }
        staged.redate(paths, record)?;
        let swapped = if paths.mount.kind.sets_aside {
            let epoch = seen.record().map_or(0, |it| it.epoch);
            matches!(
                set_aside::replace(paths, epoch, staged)?,
                set_aside::Progress::Replaced(_)
            )
        } else {
            let is_ours = |now: Reading| now.version == content(paths, &staged.record);
            let has_landed = || read::patiently(paths).is_ok_and(is_ours);
            staged.staged_file.publish(&paths.record, has_landed)?
        };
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
            return staged.staged_file.publish_new(&self.paths.record).map(drop);
        }
        self.swap(seen, &mut staged, &placeholder).map(drop)
    }

    /// A record like `record`, synced with at least its epoch.
    fn staged_for(&mut self, record: &Record) -> Result<Option<StagedRecord>, Error> {
        let Some(mut staged) = self.prepared.take().filter(|it| it.can_become(record)) else {
            return StagedRecord::new(&self.paths, record, self.take_witness);
        };
        if staged.record.epoch < record.epoch {
            staged.redate(&self.paths, record)?;
        }
        Ok(Some(staged))
    }

    fn claim(
        &mut self,
        seen: &Reading,
        record: &Record,
    ) -> Result<Option<Box<dyn HeldRecord>>, Error> {
        if self.take_witness {
            match in_place::claim(&self.paths, seen, record) {
                InPlace::Won(held) => return Ok(Some(held)),
                InPlace::Changed => return Ok(None),
                InPlace::Unconfirmed(lock) => {
                    self.unconfirmed = Some(lock);
                    return Ok(None);
                }
                InPlace::Unfit => {}
            }
        }
        if self.paths.mount.kind.is_slow {
            // Staging is costly there, and slows down whoever is inside.
            let guard = || GuardMonitor::new(&self.paths, record);
            if self.guard.get_or_insert_with(guard).is_busy()? {
                // Another record shows that the last one inside has got through.
                if std::mem::replace(&mut self.busy_with, seen.version.clone()) != seen.version {
                    self.times_busy = 0;
                }
                let first = record.liveness.pace().pulse().min(AFTER_BUSY);
                let pause = first * (1 << self.times_busy.min(MAX_DOUBLINGS));
                self.times_busy = self.times_busy.saturating_add(1);
                self.paths.mount.clock().sleep(pause);
                return Ok(None);
            }
            self.times_busy = 0;
        }
        let Some(previous) = seen.record() else {
            return self.mark_place(seen, record).map(|()| None);
        };
        let mut record = record.clone();
        if previous.epoch == 0 {
            // The placeholder may stand for a record that was set aside and never replaced.
            record.epoch = record.epoch.max(epoch_notes::highest(&self.paths)? + 1);
        }
        let Some(mut staged) = self.staged_for(&record)? else {
            return Ok(None);
        };
        match self.enter(&mut staged)? {
            Entry::Inside => {}
            Entry::Swept => return Ok(None),
            Entry::Busy => {
                self.prepared = Some(staged).filter(|it| it.can_become(&record));
                return Ok(None);
            }
        }
        let Some(leftovers) = self.swap(seen, &mut staged, &record)? else {
            return Ok(None);
        };
        staged.staged_file.hurried = true;
        let mut held = HeldFile::new(&self.paths, staged.in_file(&self.paths), Some(leftovers));
        let mount = &self.paths.mount;
        let sync = |()| mount.sync_directory(&mount.path);
        if self.paths.durable
            && let Err(error) = held.show_presence().and_then(sync)
        {
            let _ = held.release(mount.clock().wall(), Default::default());
            return match error {
                Error::Lost { .. } => Ok(None),
                error => Err(error),
            };
        }
        held.note_synced();
        Ok(Some(Box::new(held)))
    }

    fn follow(&mut self, holder: &Record) {
        self.followed.take_if(|(token, _)| *token != holder.token);
        if self.followed.is_none() && self.paths.mount.kind.has_one_kernel {
            let file = self.paths.fs().open(&self.paths.record, Open::Read);
            self.followed = file.ok().map(|file| (holder.token.clone(), file));
        }
    }

    /// Takes the slow part of a claim, the sync, out of the takeover. The record is synced with an epoch that
    /// is ahead, and lowered then. So the epoch is fresh, and yet a power cut cannot leave one below it.
    fn prepare(&mut self, holder: &Record, record: &Record, settle: Duration) -> Wake {
        let ahead = |by: Duration| {
            let epoch = record.epoch.saturating_add(by.as_micros() as u64);
            epoch.min(i64::MAX.cast_unsigned())
        };
        let prepared = self.prepared.as_ref().filter(|it| it.can_become(record));
        if prepared.is_some_and(|it| it.record.epoch >= ahead(CEILING_AHEAD / 2)) {
            return Wake::Within(CEILING_AHEAD / 4);
        }
        let now = self.paths.mount.clock().awake();
        self.noticed.take_if(|(token, _)| *token != holder.token);
        let (_, since) = self.noticed.get_or_insert((holder.token.clone(), now));
        let unsettled = settle.saturating_sub(now.saturating_sub(*since));
        if !unsettled.is_zero() {
            return Wake::Within(unsettled);
        }
        // A failure shows again, and is reported, when the claim is made.
        let ceiling = Record {
            epoch: ahead(CEILING_AHEAD),
            ..record.clone()
        };
        self.prepared = self.staged_for(&ceiling).ok().flatten();
        Wake::Within(CEILING_AHEAD / 4)
    }
}

impl ClaimAttempt for FileAttempt {
    fn replace(
        &mut self,
        seen: &Reading,
        record: &Record,
        _: Conditions<'_>,
    ) -> Result<Option<Box<dyn HeldRecord>>, Error> {
        self.unconfirmed
            .take_if(|_| seen.record().is_none_or(|it| it.token != record.token));
        let claimed = self.claim(seen, record);
        self.unconfirmed.take_if(|_| !matches!(claimed, Ok(None)));
        match claimed {
            Err(error)
                if error
                    .io_kind()
                    .is_some_and(|it| self.paths.mount.is_race(it)) =>
            {
                Ok(None)
            }
            claimed => claimed,
        }
    }

    fn overheard(&mut self) -> Option<Reading> {
        let last = locked(&self.paths.last_tenure).take();
        last.filter(|it| !it.is_released())
    }

    fn has_ended(&mut self, holder: &Record, seen: &Reading) -> bool {
        // Neo.mjs releases by deleting its record.
        if holder.epoch == 0 {
            return !matches!(seen.content, Content::Unjudgeable(_));
        }
        let followed = self.followed.as_ref();
        let now = followed.and_then(|(_, file)| read::read_open(&self.paths, &**file).ok());
        now.is_some_and(|now| {
            let record = now.record().filter(|it| it.token == holder.token);
            record.is_some_and(|it| it.released || now.evidence == Evidence::Dead)
        })
    }

    fn stand_by(&mut self, standby: &Standby<'_>) -> Wake {
        let Standby {
            seen,
            wakeup,
            record,
            is_crowded,
        } = *standby;
        self.unconfirmed = None;
        if seen.evidence != Evidence::Locked {
            return Wake::Within(POLL);
        }
        seen.record().into_iter().for_each(|it| self.follow(it));
        let record = record.filter(|_| self.paths.mount.kind.has_one_kernel);
        let witness = self.paths.fs().open(&self.paths.record, Open::Read);
        if witness
            .and_then(|it| it.wake_when_unlocked(wakeup))
            .is_err()
        {
            return Wake::Within(POLL);
        }
        let settle = if is_crowded { Duration::ZERO } else { SETTLE };
        match (seen.record(), record) {
            (Some(holder), Some(record))
                if !(self.take_witness && in_place::may_follow(&self.paths, holder, record)) =>
            {
                self.prepare(holder, record, settle)
            }
            _ => Wake::Woken,
        }
    }
}
