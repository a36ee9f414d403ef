//! A lock that shows a holder on a local disk even when all of its role's files have been deleted.
//!
//! It is a shared lock on one byte of the store's directory, which the record's name chooses. It
//! excludes nobody. A rival looks for it only where it finds no tenure on record.

use std::io::{self, ErrorKind};

use sha2::{Digest, Sha256};

use super::paths::RecordPaths;
use crate::error::{Context, Error};
use crate::sys::fs::{File, Open, is_unsupported};

#[derive(Debug)]
pub(super) struct Presence {
    pub(super) directory: Box<dyn File>,
    byte: u64,
}

impl Presence {
    /// `None` where there is no such lock.
    pub(super) fn take(paths: &RecordPaths) -> Result<Option<Self>, Error> {
        with_directory(paths, |directory, byte| {
            directory.lock_byte(byte, true)?;
            Ok(Self { directory, byte })
        })
    }

    /// Lets go, also for the processes that have inherited the descriptor. Dropping only closes it.
    pub(super) fn end(self) {
        let _ = self.directory.lock_byte(self.byte, false);
    }
}

/// Whether a process that has held this record has not let go yet.
pub(super) fn is_shown(paths: &RecordPaths) -> Result<bool, Error> {
    let found = with_directory(paths, |directory, byte| directory.is_byte_locked(byte))?;
    Ok(found == Some(true))
}

fn with_directory<T>(
    paths: &RecordPaths,
    act: impl FnOnce(Box<dyn File>, u64) -> io::Result<T>,
) -> Result<Option<T>, Error> {
    // Deleting the record of a lock that has no TTL is the way to free it.
    if !paths.mount.local || !paths.durable {
        return Ok(None);
    }
    let opened = paths.fs().open(&paths.mount.path, Open::Directory);
    match opened.and_then(|directory| act(directory, byte_of(paths))) {
        Err(error) if is_unsupported(&error) || error.kind() == ErrorKind::PermissionDenied => {
            Ok(None)
        }
        acted => acted.map(Some).context("lock", &paths.mount.path),
    }
}

/// The first 62 bits of the SHA-256 hash of the record's name.
fn byte_of(paths: &RecordPaths) -> u64 {
    let name = paths.record.file_name().unwrap_or_default();
    let hash = Sha256::digest(name.as_encoded_bytes());
    u64::from_be_bytes(std::array::from_fn(|index| hash[index])) >> 2
}
