//! A record that is written, locked and synced, but not yet published.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use super::paths::RecordPaths;
use super::staged_file::StagedFile;
use super::{evidence, names};
use crate::error::{Context, Error};
use crate::record::Record;
use crate::sys::fs::{File, Lock, Metadata, Open, set_mode_if_able};

/// Whoever may enter the store must be able to judge its records, whatever the holder's umask.
pub(super) const READABLE_BY_ALL: u32 = 0o644;

#[derive(Debug)]
pub(super) struct StagedRecord {
    pub(super) staged_file: StagedFile,
    pub(super) record: Record,
    pub(super) metadata: Metadata,
    /// A second descriptor, read-only because it is lent to the holder's children.
    pub(super) lock: Option<Box<dyn File>>,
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
        staged_file: StagedFile,
        mut record: Record,
        take_witness: bool,
    ) -> io::Result<Self> {
        let file = &*staged_file.file;
        let metadata = file.metadata()?;
        if metadata.mode != READABLE_BY_ALL {
            set_mode_if_able(file, READABLE_BY_ALL)?;
        }
        let lock = lock(paths, &staged_file)?;
        if take_witness && lock.is_some() {
            record.witness = Some(evidence::witness_of(&paths.mount, &metadata));
        }
        file.write_at(&record.encode(), 0)?;
        if paths.durable || !paths.mount.local {
            file.sync()?;
        }
        Ok(Self {
            staged_file,
            record,
            metadata,
            lock,
        })
    }

    /// Gives it the times of `newer`. It keeps its own epoch, which is the one that was synced.
    pub(super) fn redate(&mut self, paths: &RecordPaths, newer: &Record) -> Result<(), Error> {
        self.record.started_at = newer.started_at;
        self.record.last_pulse = newer.last_pulse;
        let file = &self.staged_file.file;
        let mut written = file.write_at(&self.record.encode_head(), 0);
        if !paths.mount.local {
            written = written.and_then(|()| file.sync());
        }
        written.context("write to the store", &paths.mount.path)
    }
}

/// The lock is taken even where it is no witness: it still wakes standbys, and marks a live entrant.
fn lock(paths: &RecordPaths, staged_file: &StagedFile) -> io::Result<Option<Box<dyn File>>> {
    if !paths.mount.may_lock {
        return Ok(None);
    }
    let second = paths.fs().open(&staged_file.staged_path(), Open::Read)?;
    match second.try_lock(Lock::Exclusive) {
        Ok(true) => Ok(Some(second)),
        Ok(false) => Err(ErrorKind::WouldBlock.into()),
        Err(_) => {
            // NFS locks only a descriptor that can write.
            let _ = staged_file.file.try_lock(Lock::Exclusive);
            Ok(None)
        }
    }
}
