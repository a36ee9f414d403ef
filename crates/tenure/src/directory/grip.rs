//! A holder's side of the directory store: pulse and release, both in place.
//!
//! They write through the descriptor of the file that was published. A successor has another file,
//! so neither can touch it, however late it comes.

use std::io::ErrorKind;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use jiff::Timestamp;

use super::guard::Doorman;
use super::site::Site;
use super::staged_record::StagedRecord;
use super::{read, sweep, write};
use crate::Error;
use crate::backend::{Grip, Reading, Renewal};
use crate::error::Context;
use crate::fs::{File, Metadata, Place, read_beyond};
use crate::record::{HEAD_BYTES, MAX_RECORD_BYTES, Record};

/// Beginning with the first pulse.
const SWEEP_EVERY: u64 = 100;

/// What a claim leaves for later. Freeing a file or a directory can take as long as a sync.
#[derive(Debug)]
pub(super) struct Leftovers {
    /// While it is open, its blocks are not freed.
    pub(super) replaced: Option<Box<dyn File>>,
    /// Leaving the line wakes the next standby.
    pub(super) place: Option<Box<dyn Place>>,
}

#[derive(Debug)]
pub(super) struct FileGrip {
    site: Arc<Site>,
    record: Record,
    /// What the file holds, unless somebody else has written to it.
    bytes: Vec<u8>,
    file: Arc<dyn File>,
    metadata: Metadata,
    lock: Option<Box<dyn File>>,
    doorman: Doorman,
    held_pulses: u64,
    leftovers: Option<Leftovers>,
}

impl FileGrip {
    pub(super) fn new(site: &Arc<Site>, published: StagedRecord, leftovers: Leftovers) -> Self {
        Self {
            site: site.clone(),
            bytes: published.record.encode(),
            doorman: Doorman::new(site, &published.record),
            file: published.entrant.file.clone(),
            record: published.record,
            metadata: published.metadata,
            lock: published.lock,
            held_pulses: 0,
            leftovers: Some(leftovers),
        }
    }

    /// Write, then the guard, then the path. A claimant that missed the write is by then either
    /// still inside the guard, or has replaced the path.
    fn beat(&mut self, now: Timestamp, after_gap: bool) -> Result<(), Error> {
        self.rewrite(now, false)?;
        self.doorman.await_no_rival(after_gap)?;
        self.verify_path()
    }

    fn rewrite(&mut self, now: Timestamp, released: bool) -> Result<(), Error> {
        let length = self.length_if_ours()?;
        self.record.beat = self.record.beat.wrapping_add(1);
        self.record.last_pulse = now;
        self.record.released = released;
        self.bytes[..HEAD_BYTES].copy_from_slice(&self.record.encode_head());
        self.bytes.resize(length.max(self.bytes.len()), b' ');
        let mut written = self.file.write_at(&self.bytes, 0);
        if !self.site.mount.local {
            written = written.and_then(|()| self.file.sync());
        }
        written.context("write", &self.site.record)
    }

    fn length_if_ours(&self) -> Result<usize, Error> {
        // A share may reopen our descriptor by its path, and so reach a successor's file.
        if self.site.mount.local {
            let found = read_beyond(&*self.file, MAX_RECORD_BYTES);
            if found.context("read", &self.site.record)? == self.bytes {
                return Ok(self.bytes.len());
            }
        }
        Ok(self.read_current()?.version.len())
    }

    fn read_current(&self) -> Result<Reading, Error> {
        let reading = read::patiently(&self.site)?;
        reading.current(&self.site.role, &self.record.token)?;
        Ok(reading)
    }

    fn verify_path(&self) -> Result<(), Error> {
        let site = &*self.site;
        if !site.mount.local {
            // Inode numbers mean little here, so look for the pulse itself.
            let shows_pulse = self.read_current()?.version == self.bytes;
            let why = || format!("{} does not show the last pulse", site.record.display());
            return shows_pulse
                .then_some(())
                .ok_or_else(|| Error::unverified(why()));
        }
        match site.fs().stat(&site.record) {
            Ok(found) if found.is_same_file(&self.metadata) => return Ok(()),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(Error::io("look at", &site.record, error));
            }
            _ => self.read_current()?,
        };
        Err(Error::lost(&site.role, "its record was replaced by a copy"))
    }

    /// If there is a request to stop, whether it names this tenure.
    fn stop_request(&self) -> Option<bool> {
        if self.site.is_surely_absent(&self.site.stop) {
            return None;
        }
        let token = self.record.token.as_bytes();
        let request = read::open(&self.site, &self.site.stop).ok()?;
        Some(read_beyond(&*request, token.len()).ok()?.trim_ascii() == token)
    }
}

impl Grip for FileGrip {
    fn record(&self) -> &Record {
        &self.record
    }

    fn pulse(&mut self, now: Timestamp, after_gap: bool) -> Result<Renewal, Error> {
        self.tidy();
        match self.beat(now, after_gap) {
            Ok(()) => {}
            Err(lost @ Error::Lost { .. }) => return Err(lost),
            // On NFS, for one, being replaced first shows as a stale handle.
            Err(doubt) => match self.read_current() {
                Err(lost @ Error::Lost { .. }) => return Err(lost),
                _ => return Err(doubt),
            },
        }
        let request = self.stop_request();
        if self.held_pulses.is_multiple_of(SWEEP_EVERY) {
            sweep::sweep(
                &self.site,
                &mut self.doorman,
                &self.record,
                request != Some(false),
            );
        }
        self.held_pulses += 1;
        Ok(Renewal {
            asked_to_stop: request == Some(true),
        })
    }

    fn release(&mut self, now: Timestamp) -> Result<(), Error> {
        let mut marked = self.rewrite(now, true);
        // On a share, the path was checked before the mark was written.
        let was_current = marked.is_ok() && (!self.site.mount.local || self.verify_path().is_ok());
        let is_marked = was_current && self.site.mount.local;
        if marked.is_ok() && !is_marked && self.read_current().is_ok() {
            // An editor has put a copy in its place, which still lets our writers through.
            marked = write::record(&self.site, &self.record);
        }
        let evicted = self.doorman.evict_own_writers();
        if let Some(lock) = &self.lock {
            // A child that inherited the descriptor must not keep a standby asleep.
            let _ = lock.unlock();
        }
        self.tidy();
        if was_current {
            sweep::sweep(&self.site, &mut self.doorman, &self.record, false);
        }
        match marked {
            Ok(()) | Err(Error::Lost { .. }) => evicted,
            Err(error) => Err(error),
        }
    }

    fn tidy(&mut self) {
        let Some(Leftovers { replaced, place }) = self.leftovers.take() else {
            return;
        };
        let _ = self.site.fs().remove_dir(&self.site.guard);
        // The next in line may not have its lock on the directory yet.
        if place.is_none() {
            self.site.remove_staging();
        }
        drop(replaced);
    }

    fn witness(&self) -> Option<BorrowedFd<'_>> {
        self.record.witness.as_ref()?;
        self.lock.as_ref()?.descriptor()
    }
}
