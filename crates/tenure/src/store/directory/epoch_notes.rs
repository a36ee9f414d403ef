//! Keeps epochs growing when a claimant dies between setting a record aside and replacing it.
//!
//! It first leaves a note, an empty directory named `EPOCH-RANDOM`, with the old record's epoch. Whoever claims a
//! placeholder goes above every note, and a holder removes the notes below its own epoch.

use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;

use super::names;
use super::paths::RecordPaths;
use crate::error::{Context, Error};

/// Notes `epoch` durably, and says where.
pub(super) fn add(paths: &RecordPaths, epoch: u64) -> Result<PathBuf, Error> {
    let note = name_for(paths, epoch);
    let made = paths.ensure_dir(&paths.epochs, &paths.mount.metadata()?);
    made.context("make", &paths.epochs)?;
    paths.fs().make_dir(&note).context("make", &note)?;
    paths.mount.sync_directory(&paths.epochs)?;
    paths.mount.sync_directory(&paths.mount.path)?;
    Ok(note)
}

/// The highest epoch that is noted, or 0.
pub(super) fn highest(paths: &RecordPaths) -> Result<u64, Error> {
    let fs = paths.fs();
    let list = || {
        if paths.mount.kind.sets_aside {
            // A client drops its cached listing of a directory that it changes.
            let spare = spare_name(paths);
            paths.ensure_dir(&paths.epochs, &fs.stat(&paths.mount.path)?)?;
            fs.make_dir(&spare)?;
            let _ = fs.remove_dir(&spare);
        }
        fs.list(&paths.epochs)
    };
    let names = match list() {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        // It was swept meanwhile, which is a race like any other.
        Err(_) if paths.mount.kind.sets_aside => Err(io::ErrorKind::StaleNetworkFileHandle.into()),
        listed => Ok(listed.unwrap_or_default()),
    };
    let names = names.context("look into", &paths.epochs)?;
    Ok(names
        .iter()
        .filter_map(|it| epoch_of(it))
        .max()
        .unwrap_or(0))
}

/// Removes what the published record with `epoch` has made needless.
pub(super) fn sweep(paths: &RecordPaths, epoch: u64) {
    let fs = paths.fs();
    let Ok(names) = fs.list(&paths.epochs) else {
        return;
    };
    // The record itself must survive a power cut first.
    if paths.mount.sync_directory(&paths.mount.path).is_err() {
        return;
    }
    for name in names {
        let note = paths.epochs.join(&name);
        if epoch_of(&name).is_some_and(|noted| noted < epoch) {
            let _ = fs.remove_dir(&note).or_else(|_| fs.remove_file(&note));
        }
    }
    let _ = fs.remove_dir(&paths.epochs);
}

/// A name that says nothing, and that the next sweep removes.
pub(super) fn spare_name(paths: &RecordPaths) -> PathBuf {
    name_for(paths, 0)
}

fn name_for(paths: &RecordPaths, epoch: u64) -> PathBuf {
    paths
        .epochs
        .join(format!("{epoch}-{}", names::random(&paths.mount)))
}

fn epoch_of(name: &OsStr) -> Option<u64> {
    let epoch: u64 = name.to_str()?.split_once('-')?.0.parse().ok()?;
    // The one above it must fit a record.
    (epoch < i64::MAX.cast_unsigned()).then_some(epoch)
}
