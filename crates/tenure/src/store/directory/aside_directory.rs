//! The empty directory that enters the guard with a staged file, and into which a record is moved.
//! On SMB, so is the file that a fenced write replaces.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::paths::RecordPaths;
use super::{epoch_notes, smb_replace};
use crate::error::Error;

const SUFFIX: &str = ".aside";
const OLD_RECORD: &str = "record";

/// Moves the record into the directory that entered the guard with `file`, unless that was evicted.
pub(super) fn move_record_into(paths: &RecordPaths, file: &Path) -> Result<bool, Error> {
    match paths.fs().rename(&paths.record, &of(file).join(OLD_RECORD)) {
        Ok(()) => Ok(true),
        Err(error) if RecordPaths::is_gone(&error) => Ok(false),
        Err(error) => Err(paths.cannot_replace(&paths.record, error)),
    }
}

/// The same for its history, if it has one. The record then takes that one's place.
pub(super) fn move_history_into(paths: &RecordPaths, file: &Path) {
    let mut history = paths.record.clone().into_os_string();
    history.push(".history");
    let _ = paths
        .fs()
        .rename(history.as_ref(), &of(file).join(OLD_RECORD));
}

/// The directory that goes with a staged file.
pub(super) fn of(file: &Path) -> PathBuf {
    let mut directory = file.as_os_str().to_owned();
    directory.push(SUFFIX);
    directory.into()
}

pub(super) fn is_named(name: &OsStr) -> bool {
    name.as_encoded_bytes().ends_with(SUFFIX.as_bytes())
}

/// Moves the file out first. A frozen process may have it open, and it then keeps a name in its directory.
pub(super) fn remove_set_aside(paths: &RecordPaths, old: &Path) {
    let elsewhere = epoch_notes::spare_name(paths);
    let moved = paths.fs().rename(old, &elsewhere).is_ok();
    let _ = paths.fs().remove_file(if moved { &elsewhere } else { old });
}

/// Removes such a directory, and any record in it. That it has gone already is no error.
///
/// It is never just moved away, since NFS would follow it to its new place.
pub(super) fn remove(paths: &RecordPaths, directory: &Path) -> io::Result<()> {
    let fs = paths.fs();
    remove_set_aside(paths, &directory.join(OLD_RECORD));
    let mut removed = fs.remove_dir(directory);
    if paths.mount.kind.goes_by_path && removed.as_ref().is_err_and(|it| !RecordPaths::is_gone(it))
    {
        let undone = smb_replace::undo(paths, &directory.with_extension(""));
        removed = undone.and_then(|()| fs.remove_dir(directory));
    }
    match removed {
        Err(error) if RecordPaths::is_gone(&error) => Ok(()),
        removed => removed,
    }
}
