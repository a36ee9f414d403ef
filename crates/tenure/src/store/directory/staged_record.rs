//! A record that is written, locked and synced, but not yet published.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;

use super::held::RecordInFile;
use super::paths::RecordPaths;
use super::staged_file::StagedFile;
use super::{evidence, in_place, names};
use crate::error::{Context, Error};
use crate::record::{HEAD_BYTES, Liveness, Record};
use crate::sys::fs::{File, Lock, Metadata, Open, set_mode_if_able};

/// Whoever may enter the store must be able to judge its records, whatever the holder's umask.
pub(super) const READABLE_BY_ALL: u32 = 0o644;

/// Btrfs keeps a smaller file among its metadata, which is always copied on write.
const WHOLE_BLOCK: usize = 4096;

/// Of the Unix time in microseconds, until the year 2286.
const EPOCH_DIGITS: usize = 16;

#[derive(Debug)]
pub(super) struct StagedRecord {
    pub(super) staged_file: StagedFile,
    pub(super) record: Record,
    pub(super) metadata: Metadata,
    /// The descriptor that has its lock.
    pub(super) lock: Option<Arc<dyn File>>,
}

impl StagedRecord {
    /// `None` if it was swept away before it was locked.
    pub(super) fn new(
        paths: &Arc<RecordPaths>,
        record: &Record,
        take_witness: bool,
    ) -> Result<Option<Self>, Error> {
        let staged_file =
            StagedFile::stage(paths, names::for_claim(&paths.mount), READABLE_BY_ALL)?;
        match Self::fill(paths, staged_file, record.clone(), take_witness) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::WouldBlock) => {
                Ok(None)
            }
            staged => staged
                .map(Some)
                .context("write to the store", &paths.mount.path),
        }
    }

    fn fill(
        paths: &RecordPaths,
        mut staged_file: StagedFile,
        mut record: Record,
        take_witness: bool,
    ) -> io::Result<Self> {
        if paths.mount.kind.sets_aside {
            staged_file.add_aside()?;
        }
        let file = &**staged_file.file()?;
        let metadata = file.metadata()?;
        if metadata.mode != READABLE_BY_ALL {
            set_mode_if_able(file, READABLE_BY_ALL)?;
        }
        let lock = lock(
            paths,
            staged_file.file()?,
            &staged_file.staged_path(),
            &record,
        )?;
        if take_witness && lock.is_some() {
            record.witness = Some(evidence::witness_of(&paths.mount, &metadata));
            in_place::invite(paths, &mut record);
        }
        if paths.mount.kind.copies_on_write && record.liveness != Liveness::Process {
            // Without it, pulses only need free space.
            let _ = file.overwrite_in_place();
        }
        file.write_at(&content(paths, &record), 0)?;
        if paths.durable || paths.mount.kind.may_lag {
            file.sync()?;
        }
        Ok(Self {
            staged_file,
            record,
            metadata,
            lock,
        })
    }

    /// Whether it differs from `record` only in what [`Self::redate`] changes.
    pub(super) fn can_become(&self, record: &Record) -> bool {
        let redated = Record {
            epoch: self.record.epoch,
            started_at: self.record.started_at,
            last_pulse: self.record.last_pulse,
            witness: self.record.witness.clone(),
            ceiling: self.record.ceiling,
            ..record.clone()
        };
        self.staged_file.file().is_ok() && redated == self.record
    }

    /// Gives it the epoch and the times of `newer`.
    ///
    /// Lowering the epoch needs no sync: a power cut leaves this one or the higher one.
    pub(super) fn redate(&mut self, paths: &RecordPaths, newer: &Record) -> Result<(), Error> {
        let before = self.record_dates();
        let record = &mut self.record;
        (record.epoch, record.started_at) = (newer.epoch, newer.started_at);
        record.last_pulse = newer.last_pulse;
        if self.record_dates() == before {
            return Ok(());
        }
        let needs_sync = paths.mount.kind.may_lag || (paths.durable && newer.epoch > before.0);
        let written = self.staged_file.file().and_then(|file| {
            file.write_at(&self.record.encode_head(), 0)?;
            if needs_sync { file.sync() } else { Ok(()) }
        });
        written.context("write to the store", &paths.mount.path)
    }

    /// Once it has been published.
    pub(super) fn in_file(self, paths: &RecordPaths) -> RecordInFile {
        RecordInFile {
            bytes: content(paths, &self.record),
            file: self.staged_file.file().ok().cloned(),
            record: self.record,
            metadata: self.metadata,
            lock: self.lock,
        }
    }

    fn record_dates(&self) -> (u64, Timestamp, Timestamp) {
        (
            self.record.epoch,
            self.record.started_at,
            self.record.last_pulse,
        )
    }
}

/// What the file of `record` holds.
pub(super) fn content(paths: &RecordPaths, record: &Record) -> Vec<u8> {
    let mut bytes = record.encode();
    if record.epoch == 0 && paths.mount.kind.sets_aside {
        // A late pulse on SMB writes where a record with an epoch of the usual width has its date.
        bytes[1..HEAD_BYTES - 1].rotate_right(EPOCH_DIGITS - 1);
    }
    padded(paths, bytes)
}

pub(super) fn padded(paths: &RecordPaths, mut bytes: Vec<u8>) -> Vec<u8> {
    if paths.mount.kind.copies_on_write {
        bytes.resize(bytes.len().max(WHOLE_BLOCK), b' ');
    }
    bytes
}

/// The lock is taken even where it is no witness: it still wakes standbys, and shows that its owner lives.
pub(super) fn lock(
    paths: &RecordPaths,
    file: &Arc<dyn File>,
    path: &Path,
    record: &Record,
) -> io::Result<Option<Arc<dyn File>>> {
    if !paths.mount.kind.may_lock {
        return Ok(None);
    }
    // A `tenure run` lends the descriptor to its command, which must not write.
    let locked = match record.supervised {
        true => paths.fs().open(path, Open::Read)?.into(),
        false => file.clone(),
    };
    match locked.try_lock(Lock::Exclusive) {
        Ok(true) => Ok(Some(locked)),
        Ok(false) => Err(ErrorKind::WouldBlock.into()),
        Err(_) => {
            // Some shares lock only a descriptor that can write.
            let _ = file.try_lock(Lock::Exclusive);
            Ok(None)
        }
    }
}
