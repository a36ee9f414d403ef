//! How a holder is asked to step down.
//!
//! The request is a file that holds the tenure's token. Where that cannot be written, because the disk
//! is full or the name is another user's in a sticky directory, it is an empty file named after the token.

use std::path::PathBuf;
use std::sync::Arc;

use super::paths::RecordPaths;
use super::{read, write};
use crate::error::Error;
use crate::record::Record;
use crate::record::role::digest;
use crate::sys::fs::{Open, read_beyond};

fn named_after(paths: &RecordPaths, tenure: &Record) -> PathBuf {
    let mut path = paths.stop.clone().into_os_string();
    path.push(format!("-{}", digest(&tenure.token)));
    path.into()
}

pub(super) fn leave(paths: &Arc<RecordPaths>, tenure: &Record) -> Result<(), Error> {
    let (fs, mut socket) = (paths.fs(), paths.wake.clone());
    match write::stop_request(paths, tenure) {
        Err(error @ Error::Io { .. }) => {
            let named = named_after(paths, tenure);
            if fs.open(&named, Open::Create(0o644)).is_err() && fs.stat(&named).is_err() {
                // Without even an inode, the holder's socket can carry the name.
                fs.rename(&paths.wake, &named).map_err(|_| error)?;
                socket = named;
            }
        }
        written => written?,
    }
    if paths.mount.local {
        fs.wake(&socket);
    }
    Ok(())
}

/// If there is a request, whether it names this tenure.
pub(super) fn find(paths: &RecordPaths, tenure: &Record) -> Option<bool> {
    if paths.fs().stat(&named_after(paths, tenure)).is_ok() {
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

/// Removes a request that is named after a tenure which has ended.
pub(super) fn clear(paths: &RecordPaths, tenure: &Record) {
    let _ = paths.fs().remove_file(&named_after(paths, tenure));
}
