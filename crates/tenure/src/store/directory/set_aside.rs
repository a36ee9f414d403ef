//! Replaces a record on NFS and SMB, whose clients rename over an open file in two steps.
//!
//! The first of those steps takes the destination away, and an eviction does not stop it. So the
//! claimant makes both steps itself. It moves the record into a directory that came into the guard
//! with its staged file, and then gives that file the free name. An eviction removes that directory
//! and that file, so the server lets neither step follow it.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::paths::RecordPaths;
use super::staged_record::{StagedRecord, content};
use super::{epoch_notes, read};
use crate::error::Error;

const SUFFIX: &str = ".aside";
const OLD_RECORD: &str = "record";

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
    if !move_aside(paths, &staged.staged_file.guarded_path())? {
        return Ok(Progress::Untouched);
    }
    staged.staged_file.publish_new(&paths.record)?;
    paths.forget_cached_name()?;
    match read::patiently(paths)?.version == content(paths, &staged.record) {
        true => Ok(Progress::Replaced(note)),
        false => Ok(Progress::Vacated),
    }
}

/// Moves the record into the directory that entered the guard with `file`, unless that was evicted.
pub(super) fn move_aside(paths: &RecordPaths, file: &Path) -> Result<bool, Error> {
    match paths
        .fs()
        .rename(&paths.record, &directory_of(file).join(OLD_RECORD))
    {
        Ok(()) => Ok(true),
        Err(error) if RecordPaths::is_gone(&error) => Ok(false),
        Err(error) => Err(paths.cannot_replace(&paths.record, error)),
    }
}

/// The directory that goes with a staged file.
pub(super) fn directory_of(file: &Path) -> PathBuf {
    let mut directory = file.as_os_str().to_owned();
    directory.push(SUFFIX);
    directory.into()
}

pub(super) fn is_its_directory(name: &OsStr) -> bool {
    name.as_encoded_bytes().ends_with(SUFFIX.as_bytes())
}

/// Removes such a directory, and any record in it. That it has gone already is no error.
///
/// It is never just moved away, since NFS would follow it to its new place.
pub(super) fn remove_directory(paths: &RecordPaths, directory: &Path) -> io::Result<()> {
    let (fs, old) = (paths.fs(), directory.join(OLD_RECORD));
    // A frozen process may have it open, and it then keeps a name in its directory.
    let elsewhere = epoch_notes::spare_name(paths);
    let moved = fs.rename(&old, &elsewhere).is_ok();
    let _ = fs.remove_file(if moved { &elsewhere } else { &old });
    match fs.remove_dir(directory) {
        Err(error) if RecordPaths::is_gone(&error) => Ok(()),
        removed => removed,
    }
}
