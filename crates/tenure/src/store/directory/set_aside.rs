//! Replaces a record on NFS and SMB, whose clients rename over an open file in two steps.
//!
//! The first of those steps takes the destination away, and an eviction does not stop it. So the
//! claimant makes both steps itself. It moves the record into a directory that came into the guard
//! with its staged file, and then gives that file the free name. An eviction removes that directory
//! and that file, so the server lets neither step follow it.

use std::path::PathBuf;

use super::paths::RecordPaths;
use super::staged_record::{StagedRecord, content};
use super::{aside_directory, epoch_notes, read};
use crate::error::Error;

/// How far a replacement got.
pub(super) enum Progress {
    Untouched,
    /// The old record has gone, but the new one is not there, or no longer.
    Vacated,
    /// With the note of the old record's epoch.
    Replaced(PathBuf),
}

/// From inside the guard, replaces the record that has `epoch`.
pub(super) fn replace(
    paths: &RecordPaths,
    epoch: u64,
    staged: &mut StagedRecord,
) -> Result<Progress, Error> {
    if staged.staged_file.is_evicted() {
        return Ok(Progress::Untouched);
    }
    let note = match epoch_notes::add(paths, epoch) {
        Err(Error::Io { cause, .. }) if RecordPaths::is_gone(&cause) => {
            return Ok(Progress::Untouched);
        }
        noted => noted?,
    };
    if !aside_directory::move_record_into(paths, &staged.staged_file.guarded_path())? {
        return Ok(Progress::Untouched);
    }
    staged.staged_file.publish_new(&paths.record)?;
    if staged.record.released && staged.staged_file.is_published() {
        // Nobody acts on a release, so it is not read back.
        return Ok(Progress::Replaced(note));
    }
    paths.forget_cached_name()?;
    match read::patiently(paths)?.version == content(paths, &staged.record) {
        true => Ok(Progress::Replaced(note)),
        false => Ok(Progress::Vacated),
    }
}
