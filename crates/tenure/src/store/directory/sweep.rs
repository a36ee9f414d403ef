//! The holder clears away what dead claimants and writers left. A live one that is hit by mistake starts again.

use super::evidence::LockState;
use super::guard::{GuardMonitor, lock_of};
use super::paths::RecordPaths;
use super::staged_file::unstage;
use super::{names, read};
use crate::record::Record;
use crate::store::interface::Reading;

/// Whatever fails here is tried again by the next sweep.
pub(super) fn sweep(
    paths: &RecordPaths,
    guard: &mut GuardMonitor,
    tenure: &Record,
    keep_stop_request: bool,
) {
    if !paths.is_surely_absent(&paths.guard) {
        let _ = guard.evict_due(false);
        let _ = paths.fs().remove_dir(&paths.guard);
    }
    sweep_names(paths, keep_stop_request);
    if !paths.is_surely_absent(&paths.staging) {
        sweep_staged(paths, tenure);
        paths.remove_staging();
    }
}

/// Removes the single files that may lie beside the record.
pub(super) fn sweep_names(paths: &RecordPaths, keep_stop_request: bool) {
    for path in [&paths.evicted]
        .into_iter()
        .chain((!keep_stop_request).then_some(&paths.stop))
    {
        // A removal locks the whole store's directory, even if it finds nothing.
        if !paths.is_surely_absent(path) {
            let _ = paths.fs().remove_file(path);
        }
    }
}

/// Empties the staging directory of all that is not known to be in use.
pub(super) fn sweep_staged(paths: &RecordPaths, tenure: &Record) {
    let own_writers = names::writer_prefix(&tenure.token);
    let mut staged = paths.fs().list(&paths.staging).unwrap_or_default();
    let is_ours = |now: Reading| now.record().is_some_and(|it| it.token == tenure.token);
    if !paths.mount.kind.has_one_kernel
        && !staged.is_empty()
        && !read::patiently(paths).is_ok_and(is_ours)
    {
        // Some may be a successor's writes, and on a share no lock says so.
        staged.clear();
    }
    for name in staged {
        let may_live = match lock_of(paths, &paths.staging.join(&name), &name) {
            LockState::Held => true,
            LockState::Free => false,
            // A long write is costly to start again, and a claim is not.
            LockState::Unknown => !tenure.released && names::starts_with(&name, &own_writers),
        };
        if !may_live {
            unstage(paths, name.as_ref());
        }
    }
}
