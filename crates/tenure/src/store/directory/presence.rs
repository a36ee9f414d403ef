//! A lock that shows a holder on a local disk even when all of its role's files have been deleted.
//!
//! It is a shared lock on one byte of the store's directory, which the record's name chooses. It
//! excludes nobody. A rival looks for it only where it finds no tenure on record. The default store
//! is made again when it has been deleted, so there the home directory gets such a lock too.

use std::io::{self, ErrorKind};

use super::paths::RecordPaths;
use crate::error::{Context, Error};
use crate::sys::fs::{File, Open, byte_lock, is_unsupported};

const UNDER_HOME: &str = ".local/state/tenure";

#[derive(Debug)]
pub(super) struct Presence(Vec<(Box<dyn File>, u64)>);

impl Presence {
    /// `None` where there is no such lock.
    pub(super) fn take(paths: &RecordPaths) -> Result<Option<Self>, Error> {
        let locks = for_each_lock(paths, |directory, byte| {
            directory.lock_byte(byte, true)?;
            Ok((directory, byte))
        })?;
        Ok((!locks.is_empty()).then_some(Self(locks)))
    }

    /// The store's own directory.
    pub(super) fn directory(&self) -> Option<&dyn File> {
        self.0.first().map(|it| &*it.0)
    }

    /// Lets go, also for the processes that have inherited the descriptor. Dropping only closes it.
    pub(super) fn end(self) {
        for (directory, byte) in self.0 {
            let _ = directory.lock_byte(byte, false);
        }
    }
}

/// Whether a process that has held this record has not let go yet.
pub(super) fn is_shown(paths: &RecordPaths) -> Result<bool, Error> {
    let found = for_each_lock(paths, |directory, byte| directory.is_byte_locked(byte))?;
    Ok(found.contains(&true))
}

fn for_each_lock<T>(
    paths: &RecordPaths,
    act: impl Fn(Box<dyn File>, u64) -> io::Result<T>,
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
        let opened = paths.fs().open(directory, Open::Directory);
        match opened.and_then(|opened| act(opened, byte)) {
            Err(error) if is_unsupported(&error) || error.kind() == ErrorKind::PermissionDenied => {
            }
            acted => results.push(acted.context("lock", directory)?),
        }
    }
    Ok(results)
}
