//! Keeps a damaged record beside the one that replaces it.

use std::path::PathBuf;

use super::site::Site;
use super::write::{Replay, copy};
use crate::Error;
use crate::error::Context;
use crate::fs::Open;

/// From the file and not from a reading, which stops at the limit of a record's size.
pub(super) fn keep(site: &Site) -> Result<PathBuf, Error> {
    let mut path = site.record.clone().into_os_string();
    let now = site.mount.clock().wall();
    path.push(now.strftime(".damaged-%Y%m%dT%H%M%S%.3fZ").to_string());
    let (fs, path) = (site.fs(), PathBuf::from(path));
    let original = fs.open(&site.record, Open::Read);
    let original = original.context("read", &site.record)?;
    let mode = original.metadata().context("read", &site.record)?.mode & 0o666;
    let kept = fs.open(&path, Open::Create(mode)).context("make", &path)?;
    copy(&mut Replay(&*original, 0), &*kept, &path)?;
    kept.sync().context("write", &path)?;
    Ok(path)
}
