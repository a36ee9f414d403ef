//! A lock that shows a holder on a local disk even when all of its role's files have been deleted.
//!
//! It is a shared lock on one byte of the store's directory, which the record's name chooses. It
//! excludes nobody. A rival looks for it only where it finds no tenure on record. The default store
//! is made again when it has been deleted, so there the home directory gets such a lock too.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use super::paths::RecordPaths;
use crate::error::{Context, Error};
use crate::sys::fs::{File, Open, byte_lock, is_unsupported};
use crate::sys::per_process::PerProcess;
use crate::sys::wakeup::locked;

const UNDER_HOME: &str = ".local/state/tenure";

/// The descriptors that the leases of a store share, so that a lease needs none of its own.
pub(super) type OpenDirectories = PerProcess<Mutex<Vec<Weak<OpenDirectory>>>>;

#[derive(Debug)]
pub(super) struct OpenDirectory {
    path: PathBuf,
    file: Box<dyn File>,
    /// Each is locked for one lease.
    bytes: Mutex<BTreeSet<u64>>,
}

/// Dropping it lets go, unless it is lent or this is a forked child.
#[derive(Debug)]
pub(super) struct Presence {
    locks: Vec<(Arc<OpenDirectory>, u64)>,
    /// The process that lets go.
    owner: Option<u32>,
}

impl Presence {
    /// `None` where there is no such lock. One that `is_lent` to another process has descriptors of its own.
    pub(super) fn take(paths: &RecordPaths, is_lent: bool) -> Result<Option<Self>, Error> {
        let mut presence = Self {
            locks: Vec::new(),
            owner: (!is_lent).then(std::process::id),
        };
        for_each_lock(paths, |path, byte| {
            let shared = (!is_lent).then(|| shared(paths, path, byte)).flatten();
            let directory = shared.map_or_else(|| open(paths, path, byte, is_lent), Ok)?;
            directory.file.lock_byte(byte, true)?;
            presence.locks.push((directory, byte));
            Ok(())
        })?;
        Ok((!presence.locks.is_empty()).then_some(presence))
    }

    /// The store's own directory.
    pub(super) fn directory(&self) -> Option<&dyn File> {
        self.locks.first().map(|it| &*it.0.file)
    }

    /// Lets go, also for the processes that have inherited the descriptor.
    pub(super) fn end(mut self) {
        self.owner = Some(std::process::id());
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        for (directory, byte) in self
            .locks
            .iter()
            .filter(|_| self.owner == Some(std::process::id()))
        {
            let _ = directory.file.lock_byte(*byte, false);
            locked(&directory.bytes).remove(byte);
        }
    }
}

/// A descriptor that is open already, still has that path, and has no lock on this byte.
fn shared(paths: &RecordPaths, path: &Path, byte: u64) -> Option<Arc<OpenDirectory>> {
    let all = Vec::from_iter(
        locked(paths.mount.open_directories.get())
            .iter()
            .filter_map(Weak::upgrade),
    );
    let directory = all.into_iter().rfind(|it| it.path == path)?;
    let is_current = paths
        .fs()
        .stat(path)
        .ok()?
        .is_same_file(&directory.file.metadata().ok()?);
    (is_current && locked(&directory.bytes).insert(byte)).then_some(directory)
}

fn open(
    paths: &RecordPaths,
    path: &Path,
    byte: u64,
    is_lent: bool,
) -> io::Result<Arc<OpenDirectory>> {
    let file = paths.fs().open(path, Open::Directory)?;
    let directory = Arc::new(OpenDirectory {
        path: path.into(),
        file,
        bytes: Mutex::new([byte].into()),
    });
    if !is_lent {
        let mut all = locked(paths.mount.open_directories.get());
        all.retain(|it| it.strong_count() > 0);
        all.push(Arc::downgrade(&directory));
    }
    Ok(directory)
}

/// Whether a process that has held this record has not let go yet.
pub(super) fn is_shown(paths: &RecordPaths) -> Result<bool, Error> {
    let found = for_each_lock(paths, |path, byte| {
        paths.fs().open(path, Open::Directory)?.is_byte_locked(byte)
    })?;
    Ok(found.contains(&true))
}

fn for_each_lock<T>(
    paths: &RecordPaths,
    mut act: impl FnMut(&Path, u64) -> io::Result<T>,
) -> Result<Vec<T>, Error> {
    let (store, mut results) = (&*paths.mount.path, Vec::new());
    // Deleting the record of a lock that has no TTL is the way to free it.
    if !paths.mount.kind.has_one_kernel || !paths.durable {
        return Ok(results);
    }
    let home = store
        .ancestors()
        .nth(3)
        .filter(|_| store.ends_with(UNDER_HOME));
    for directory in [store].into_iter().chain(home) {
        let name = paths
            .record
            .strip_prefix(directory)
            .unwrap_or(&paths.record);
        let byte = byte_lock::offset_of(name.as_os_str().as_encoded_bytes());
        match act(directory, byte) {
            Err(error) if is_unsupported(&error) || error.kind() == ErrorKind::PermissionDenied => {
            }
            acted => results.push(acted.context("lock", directory)?),
        }
    }
    Ok(results)
}
