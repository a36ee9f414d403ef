//! A holder's side of the directory store: pulse and release, both in place.
//!
//! They write through the descriptor of the record's file. A successor has another file, or waits until
//! this one is unlocked, so neither can touch it, however late it comes. SMB differs: see [`smb`].

use std::io::ErrorKind;
use std::sync::Arc;

use jiff::Timestamp;

use super::guard::GuardMonitor;
use super::paths::RecordPaths;
use super::presence::Presence;
use super::staged_record::content;
use super::{epoch_notes, read, smb, stop_request, sweep, write};
use crate::error::{Context, Error};
use crate::record::ending::Report;
use crate::record::{HEAD_BYTES, MAX_RECORD_BYTES, Record};
use crate::store::interface::{HeldRecord, Locks, Reading, Renewal};
use crate::sys::fs::{File, Metadata, Open, read_beyond};
use crate::sys::wakeup::Wakeup;

const SWEEP_EVERY: u64 = 100;

/// What a claim leaves for later. Freeing a file or a directory can take as long as a sync.
#[derive(Debug)]
pub(super) struct Leftovers {
    /// While it is open, its blocks are not freed.
    pub(super) replaced: Option<Box<dyn File>>,
}

/// A record that a claimant has written, with its file.
pub(super) struct RecordInFile {
    pub(super) record: Record,
    pub(super) bytes: Vec<u8>,
    pub(super) metadata: Metadata,
    pub(super) file: Option<Arc<dyn File>>,
    pub(super) lock: Option<Arc<dyn File>>,
}

#[derive(Debug)]
pub(super) struct HeldFile {
    paths: Arc<RecordPaths>,
    record: Record,
    /// What the file holds, unless somebody else has written to it.
    bytes: Vec<u8>,
    /// On NFS it is opened anew after a failure, and on SMB for each write.
    file: Option<Arc<dyn File>>,
    metadata: Metadata,
    lock: Option<Arc<dyn File>>,
    presence: Option<Presence>,
    guard: GuardMonitor,
    held_pulses: u64,
    /// Once it was tried, what listens for requests to stop.
    listener: Option<Option<Box<dyn std::fmt::Debug + Send>>>,
    leftovers: Option<Leftovers>,
}

impl HeldFile {
    pub(super) fn new(
        paths: &Arc<RecordPaths>,
        written: RecordInFile,
        leftovers: Option<Leftovers>,
    ) -> Self {
        Self {
            paths: paths.clone(),
            guard: GuardMonitor::new(paths, &written.record),
            bytes: written.bytes,
            file: written.file,
            record: written.record,
            metadata: written.metadata,
            lock: written.lock,
            presence: None,
            held_pulses: 0,
            listener: None,
            leftovers,
        }
    }

    /// Takes up a tenure that another process has published. It has no locks.
    pub(super) fn adopt(paths: &Arc<RecordPaths>, token: &str) -> Result<Self, Error> {
        paths.mount.despite_races(|| paths.forget_cached_name())?;
        let record = read::patiently(paths)?.current(&paths.role, token)?.clone();
        let file = open_if_unchanged(paths, &record)?;
        Ok(Self {
            paths: paths.clone(),
            bytes: content(paths, &record),
            guard: GuardMonitor::new(paths, &record),
            metadata: file.metadata().context("look at", &paths.record)?,
            file: Some(file),
            record,
            lock: None,
            presence: None,
            // It leaves sweeping to the release.
            held_pulses: SWEEP_EVERY - 1,
            listener: None,
            leftovers: None,
        })
    }

    /// From now on, deleting the record does not hide this holder. Fails if that has happened already.
    pub(super) fn show_presence(&mut self) -> Result<(), Error> {
        self.presence = Presence::take(&self.paths, self.record.supervised)?;
        match self.presence {
            Some(_) => self.verify_path(),
            None => Ok(()),
        }
    }

    /// For a record that was written in place and, unless its ceiling says that it was before, synced.
    pub(super) fn confirm_claim(&mut self) -> Result<(), Error> {
        self.note_synced();
        self.presence = Presence::take(&self.paths, self.record.supervised)?;
        self.guard.await_no_rival(false)?;
        self.verify_path()
    }

    /// Says in the record that its ceiling and its name survive a power cut. Without that, its successor renames.
    pub(super) fn note_synced(&mut self) {
        if let Some(ceiling) = self.record.ceiling.as_mut().filter(|it| !it.is_synced) {
            ceiling.is_synced = true;
            self.bytes = content(&self.paths, &self.record);
            let _ = self.write();
        }
    }

    /// Write, then the guard, then the path. A claimant that missed the write is by then either
    /// still inside the guard, or has replaced the path.
    fn beat(&mut self, now: Timestamp, after_gap: bool) -> Result<(), Error> {
        self.rewrite(now, false)?;
        self.guard.await_no_rival(after_gap)?;
        self.verify_path()
    }

    fn rewrite(&mut self, now: Timestamp, released: bool) -> Result<(), Error> {
        let goes_by_path = self.paths.mount.kind.goes_by_path;
        if goes_by_path && released {
            (self.record.last_pulse, self.record.released) = (now, true);
            return smb::release(&self.paths, &mut self.guard, &self.record);
        }
        // On SMB, opening the file for each write looks at it.
        let length = if goes_by_path {
            0
        } else {
            self.length_if_ours()?
        };
        if goes_by_path {
            self.record.last_pulse = smb::next_date(self.record.last_pulse, now);
        } else {
            self.record.beat = self.record.beat.wrapping_add(1);
            self.record.last_pulse = now;
        }
        self.record.released = released;
        self.bytes[..HEAD_BYTES].copy_from_slice(&self.record.encode_head());
        self.bytes.resize(length.max(self.bytes.len()), b' ');
        match self.write() {
            // A server that has forgotten a client fails the writes on the descriptors that it had.
            Err(Error::Io { .. }) if self.paths.mount.kind.loses_descriptors => self.write(),
            written => written,
        }
    }

    fn write(&mut self) -> Result<(), Error> {
        let file = self
            .file
            .take()
            .map_or_else(|| open_if_unchanged(&self.paths, &self.record), Ok)?;
        let changed = match self.paths.mount.kind.goes_by_path {
            true => smb::date_in(&self.bytes),
            false => 0..self.bytes.len(),
        };
        let mut written = file.write_at(&self.bytes[changed.clone()], changed.start as u64);
        if self.paths.mount.kind.may_lag {
            written = written.and_then(|()| file.sync());
        }
        // While it is open for writing on NFS, no reader gets a delegation that a pulse would wait for.
        let kind = self.paths.mount.kind;
        let stays_open = !kind.goes_by_path && (written.is_ok() || !kind.loses_descriptors);
        self.file = stays_open.then_some(file);
        written.context("write", &self.paths.record)
    }

    fn length_if_ours(&self) -> Result<usize, Error> {
        // A share may reopen our descriptor by its path, and so reach a successor's file.
        if let Some(file) = self
            .file
            .as_ref()
            .filter(|_| self.paths.mount.kind.has_one_kernel)
        {
            let found = read_beyond(&**file, MAX_RECORD_BYTES);
            if found.context("read", &self.paths.record)? == self.bytes {
                return Ok(self.bytes.len());
            }
        }
        Ok(self.read_current()?.version.len())
    }

    fn read_current(&self) -> Result<Reading, Error> {
        let reading = read::patiently(&self.paths)?;
        reading.current(&self.paths.role, &self.record.token)?;
        Ok(reading)
    }

    fn verify_path(&self) -> Result<(), Error> {
        let paths = &*self.paths;
        if !paths.mount.kind.has_one_kernel {
            // Inode numbers mean little here, so look for the pulse itself.
            let shows_pulse = self.read_current()?.version == self.bytes;
            let why = || format!("{} does not show the last pulse", paths.record.display());
            return shows_pulse
                .then_some(())
                .ok_or_else(|| Error::unverified(why()));
        }
        match paths.fs().stat(&paths.record) {
            Ok(found) if found.is_same_file(&self.metadata) => return Ok(()),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(Error::io("look at", &paths.record, error));
            }
            _ => self.read_current()?,
        };
        Err(Error::lost(
            &paths.role,
            "its record was replaced by a copy",
        ))
    }
}

/// The file at the record's path, if it has this tenure, and no other process has lengthened or released that.
fn open_if_unchanged(paths: &RecordPaths, tenure: &Record) -> Result<Arc<dyn File>, Error> {
    let file = paths.open(&paths.record, Open::Rewrite);
    let file = file.context("open", &paths.record)?;
    let bytes = read_beyond(&*file, MAX_RECORD_BYTES).context("read", &paths.record)?;
    let is_same = |it: &Record| (&it.token, it.liveness) == (&tenure.token, tenure.liveness);
    match Record::decode(&bytes) {
        Ok(found) if is_same(&found) && (tenure.released || !found.released) => Ok(file.into()),
        _ => {
            read::patiently(paths)?.current(&paths.role, &tenure.token)?;
            Err(Error::unverified(format!(
                "{} is changing",
                paths.record.display()
            )))
        }
    }
}

impl HeldRecord for HeldFile {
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
        let request = stop_request::find(&self.paths, &self.record, self.file.as_deref());
        if self.held_pulses % SWEEP_EVERY == self.paths.mount.kind.first_sweep {
            sweep::sweep(
                &self.paths,
                &mut self.guard,
                &self.record,
                request != Some(false),
            );
            epoch_notes::sweep(&self.paths, self.record.epoch);
        }
        self.held_pulses += 1;
        Ok(Renewal {
            asked_to_stop: request == Some(true),
        })
    }

    fn release(&mut self, now: Timestamp, report: Report) -> Result<(), Error> {
        let kind = self.paths.mount.kind;
        // Before the mark, after which a successor may rightly come. On a share, `rewrite` looks.
        let looked = kind.has_one_kernel.then(|| self.verify_path());
        if !kind.may_lock {
            // No lock tells a successor's staged claim from a dead one, so sweep before it can come.
            let ending = Record {
                released: true,
                ..self.record.clone()
            };
            sweep::sweep_staged(&self.paths, &ending);
        }
        self.record.report = report;
        let mut marked = self.rewrite(now, true);
        // On a share, the path was checked before the mark was written.
        let was_current = marked.is_ok() && (!kind.has_one_kernel || self.verify_path().is_ok());
        let is_marked = was_current && kind.has_one_kernel;
        if marked.is_ok() && !is_marked && !kind.goes_by_path && self.read_current().is_ok() {
            // An editor has put a copy in its place, which still lets our writers through.
            marked = write::record(&self.paths, &self.record);
        }
        let evicted = match kind.goes_by_path && marked.is_ok() {
            // The release itself went through the guard.
            true => Ok(()),
            false => self.guard.evict_own_writers(),
        };
        self.presence.take().into_iter().for_each(Presence::end);
        if let Some(lock) = &self.lock {
            // A child that inherited the descriptor must not keep a standby asleep.
            let _ = lock.unlock();
        }
        self.tidy();
        // NFS keeps a replaced file under a hidden name while it is open.
        (self.file, self.listener) = (None, None);
        self.lock.take_if(|_| !self.record.supervised);
        if was_current {
            if !kind.may_lock {
                sweep::sweep_names(&self.paths, false);
                if !kind.goes_by_path {
                    self.paths.remove_staging();
                }
            } else {
                sweep::sweep(&self.paths, &mut self.guard, &self.record, false);
            }
            epoch_notes::sweep(&self.paths, self.record.epoch);
        }
        match (marked, looked) {
            (Err(lost @ Error::Lost { .. }), _)
            | (Ok(()), Some(Err(lost @ Error::Lost { .. }))) => evicted.and(Err(lost)),
            (marked, _) => marked.and(evicted),
        }
    }

    fn wake_on_stop(&mut self, wakeup: &Wakeup) {
        let paths = &*self.paths;
        // The socket of a successor must stay.
        if self.listener.is_none()
            && paths.mount.kind.has_one_kernel
            && paths.durable
            && self.verify_path().is_ok()
        {
            self.listener = Some(paths.fs().listen(&paths.wake, wakeup).ok());
            if stop_request::find(&self.paths, &self.record, self.file.as_deref()) == Some(true) {
                wakeup.wake();
            }
        }
    }

    fn disown(&mut self) {
        (self.file, self.lock, self.presence) = (None, None, None);
    }

    fn tidy(&mut self) {
        let Some(Leftovers { replaced }) = self.leftovers.take() else {
            return;
        };
        // On a file server the next pulse or the release removes them, and would first make them again.
        if !self.paths.mount.kind.is_slow {
            let _ = self.paths.fs().remove_dir(&self.paths.guard);
            self.paths.remove_staging();
        }
        drop(replaced);
    }

    fn locks(&self) -> Locks<'_> {
        Locks {
            witness: self.record.witness.as_ref().and(self.lock.as_deref()),
            presence: self.presence.as_ref().and_then(Presence::directory),
        }
    }
}
