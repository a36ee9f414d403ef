//! How a holder is asked to step down.
//!
//! The request is a file that holds the tenure's token. Where that cannot be written, because the disk
//! is full or the name is another user's in a sticky directory, it is a mode of the tenure's own record.

use std::io;
use std::sync::Arc;

use super::paths::RecordPaths;
use super::{read, write};
use crate::error::Error;
use crate::record::{MAX_RECORD_BYTES, Record};
use crate::sys::fs::{File, is_unsupported, read_beyond};

/// No ordinary `chmod -R` gives it.
const ASKED_TO_STOP: u32 = 0o745;

pub(super) fn leave(paths: &Arc<RecordPaths>, tenure: &Record) -> Result<(), Error> {
    match write::stop_request(paths, tenure) {
        Err(error)
            if error.is_full_disk() || error.io_kind() == Some(io::ErrorKind::PermissionDenied) =>
        {
            mark(paths, tenure)
                .unwrap_or(false)
                .then_some(())
                .ok_or(error)?;
        }
        written => written?,
    }
    if paths.mount.kind.has_one_kernel {
        paths.fs().wake(&paths.wake);
    }
    Ok(())
}

/// Through one descriptor, and under a lock that a claim in place looks for, so that it cannot reach a successor.
fn mark(paths: &RecordPaths, tenure: &Record) -> io::Result<bool> {
    let file = read::open(paths, &paths.record)?;
    if paths.mount.kind.has_one_kernel {
        file.lock_byte(0, true)?;
    }
    let found = Record::decode(&read_beyond(&*file, MAX_RECORD_BYTES)?);
    if found.is_ok_and(|it| it.token == tenure.token) {
        file.set_mode(ASKED_TO_STOP)?;
    }
    Ok(is_marked(&*file))
}

/// For a file that has just got a new token: whether a request to the tenure before has marked it, or still may.
pub(super) fn may_be_marked(record: &dyn File) -> bool {
    let is_locked = record
        .is_byte_locked(0)
        .unwrap_or_else(|error| !is_unsupported(&error));
    is_locked
        || !record
            .metadata()
            .is_ok_and(|it| it.mode & 0o777 != ASKED_TO_STOP)
}

fn is_marked(record: &dyn File) -> bool {
    record
        .metadata()
        .is_ok_and(|it| it.mode & 0o777 == ASKED_TO_STOP)
}

/// If there is a request, whether it names the tenure that has this file.
pub(super) fn find(paths: &RecordPaths, tenure: &Record, file: Option<&dyn File>) -> Option<bool> {
    if file.is_some_and(is_marked) {
        return Some(true);
    }
    if paths.is_surely_absent(&paths.stop) {
        return None;
    }
    let (token, request) = (
        tenure.token.as_bytes(),
        read::open(paths, &paths.stop).ok()?,
    );
    Some(read_beyond(&*request, token.len()).ok()?.trim_ascii() == token)
}
