//! Keeps a damaged record beside the one that replaces it.

use std::path::PathBuf;

use super::paths::RecordPaths;
use super::write::{Replay, copy};
use crate::error::{Context, Error};
use crate::sys::fs::Open;

/// From the file and not from a reading, which stops at the limit of a record's size.
pub(super) fn keep(paths: &RecordPaths) -> Result<PathBuf, Error> {
    let mut path = paths.record.clone().into_os_string();
    let now = paths.mount.clock().wall();
    path.push(now.strftime(".damaged-%Y%m%dT%H%M%S%.3fZ").to_string());
    let (fs, path) = (paths.fs(), PathBuf::from(path));
    let original = fs.open(&paths.record, Open::Read);
    let original = original.context("read", &paths.record)?;
    let mode = original.metadata().context("read", &paths.record)?.mode & 0o666;
    let kept = fs.open(&path, Open::Create(mode)).context("make", &path)?;
    copy(&mut Replay(&*original, 0), &*kept, &path)?;
    kept.sync().context("write", &path)?;
    Ok(path)
}
