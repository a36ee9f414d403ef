//! Removes a record, or another part, without any chance of removing its successor.
//!
//! A check and then an unlink could take a live record away after a pause. So the remover takes an
//! empty directory into the guard, and renames the file into that. An eviction removes the directory,
//! and the kernel lets only one of the two happen.

use std::sync::Arc;

use super::guard::{GuardMonitor, OUTLAST_ANY_OCCUPANT};
use super::paths::RecordPaths;
use super::staged_file::{Entry, StagedFile};
use super::{aside_directory, epoch_notes, names, sweep};
use crate::error::{Context, Error};
use crate::record::Record;
use crate::sys::fs::Lock;

/// Stages an empty file, and gives what watches the guard for it.
pub(super) fn stage(
    paths: &Arc<RecordPaths>,
    mode: u32,
) -> Result<(StagedFile, GuardMonitor), Error> {
    let staged = StagedFile::stage(paths, names::for_claim(&paths.mount), mode)?;
    if paths.mount.kind.may_lock {
        // Without the lock a sweep may take us for dead, which only costs another try.
        let _ = staged
            .file()
            .and_then(|file| file.try_lock(Lock::Exclusive));
    }
    Ok((staged, GuardMonitor::new(paths, &nobody(paths))))
}

/// Clears away what dead processes left where no holder does.
pub(super) fn sweep_without_holder(paths: &RecordPaths, guard: &mut GuardMonitor) {
    sweep::sweep(paths, guard, &nobody(paths), true);
}

/// The same for a file whose remover died before it had cleared up.
pub(super) fn sweep_if_gone(paths: &Arc<RecordPaths>) {
    if paths.is_surely_absent(&paths.record) {
        sweep_without_holder(paths, &mut GuardMonitor::new(paths, &nobody(paths)));
    }
}

fn nobody(paths: &RecordPaths) -> Record {
    Record::blank(String::new(), paths.mount.clock().wall())
}

/// Removes the file if, from inside the guard, it `is_unchanged`. Notes up to `epoch` go with it.
pub(super) fn remove_if(
    paths: &Arc<RecordPaths>,
    epoch: u64,
    is_unchanged: impl FnOnce() -> Result<bool, Error>,
) -> Result<bool, Error> {
    let (mut staged, mut guard) = stage(paths, 0o644)?;
    match staged.add_aside() {
        Err(error) if RecordPaths::is_gone(&error) => return Ok(false),
        added => added.context("write to the store", &paths.mount.path)?,
    }
    if staged.enter(&mut guard, OUTLAST_ANY_OCCUPANT)? != Entry::Inside || !is_unchanged()? {
        return Ok(false);
    }
    // While no successor can have come, whose they might be.
    for leftover in [&paths.stop, &paths.wake] {
        let _ = paths.fs().remove_file(leftover);
    }
    if paths.mount.kind.has_one_kernel {
        // A record's history goes the same way, which spares it a guard of its own.
        aside_directory::move_history_into(paths, &staged.guarded_path());
    }
    if !aside_directory::move_record_into(paths, &staged.guarded_path())? {
        return Ok(false);
    }
    drop(staged);
    sweep_without_holder(paths, &mut guard);
    epoch_notes::sweep(paths, epoch + 1);
    Ok(true)
}
