//! Mends what a failed rename leaves on NFS and FUSE.
//!
//! Their clients first move an open destination to a hidden name, which goes at its last close. They
//! do not move it back when they then find that the source has been evicted.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::paths::RecordPaths;
use super::{file_age, names, read};
use crate::record::{MAX_RECORD_BYTES, Record};
use crate::sys::clock::age;
use crate::sys::fs::{File, read_beyond};

const PREFIXES: [&str; 2] = [".nfs", ".fuse_hidden"];
/// Time enough for the rename, and for the rounding of dates.
const JUST_NOW: Duration = Duration::from_secs(3);

/// Gives `destination` back to the file that was hidden last, if that was just now and the name is free.
///
/// That file may be a successor's, so no copy from before the rename would do. The files that hold the
/// `late` content may have been hidden too, and so may a record.
pub(super) fn bring_back(
    paths: &Arc<RecordPaths>,
    destination: &Path,
    late: &[&dyn File],
) -> Option<()> {
    let (clock, directory) = (paths.mount.clock(), destination.parent()?);
    let began = clock.elapsed();
    let late = Vec::from_iter(late.iter().filter_map(|file| file.metadata().ok()));
    let examine = |name| {
        let path = directory.join(name);
        let file = read::open(paths, &path).ok()?;
        let found = file.metadata().ok()?;
        let is_record = Record::decode(&read_beyond(&*file, MAX_RECORD_BYTES).ok()?).is_ok();
        let is_other = is_record || late.iter().any(|it| it.is_same_file(&found));
        // While it is open here, it outlasts its reader.
        (!is_other).then_some((file.times().ok()?.changed, path, file))
    };
    let mut hidden = paths.fs().list(directory).ok()?;
    hidden.retain(|name| PREFIXES.iter().any(|it| names::starts_with(name, it)));
    let (hidden_at, path, _open) = hidden.iter().filter_map(examine).max_by_key(|it| it.0)?;
    let hidden_for = age(hidden_at, file_age::store_time(paths).ok()?);
    let is_fresh = hidden_for <= JUST_NOW + clock.elapsed().saturating_sub(began);
    is_fresh.then(|| paths.fs().link(&path, destination).ok())?
}
