//! The paths and times that every run has.

use std::path::Path;
use std::time::Duration;

/// What the path of each part begins with. The rest is its key on a server.
const PREFIX: &str = "/store/.authority-lease-";
pub const RECORD: &str = "/store/.authority-lease-job";
/// The record of each slot.
pub const RECORDS: [&str; 6] = [
    RECORD,
    "/store/.authority-lease-job.slot-1",
    "/store/.authority-lease-job.slot-2",
    "/store/.authority-lease-job.slot-3",
    "/store/.authority-lease-job.slot-4",
    "/store/.authority-lease-job.slot-5",
];
pub const GUARD: &str = "/store/.authority-lease-job.lifecycle-guard";
pub const EPOCH_NOTES: &str = "/store/.authority-lease-job.epochs";
/// What the fenced writes of each slot replace.
pub const DATA: [&str; 6] = [
    "/store/data",
    "/store/data-1",
    "/store/data-2",
    "/store/data-3",
    "/store/data-4",
    "/store/data-5",
];

/// No write of tenure's, however torn, looks like these. Only the first may be replaced.
pub const DAMAGE: &str = "{}";
pub const NEWER_FORMAT: &str = r#"{"formatVersion":99}"#;

pub const MACHINES: usize = 3;

pub const TTL: Duration = Duration::from_secs(1);
pub const PULSE: Duration = Duration::from_millis(200);
pub const SLOWEST_CALL: Duration = Duration::from_micros(500);
pub const SERVER_POLL: Duration = Duration::from_millis(250);
/// The Unix time at which a run begins.
pub const ORIGIN: Duration = Duration::from_secs(1_800_000_000);

/// The slot that a path has among [`RECORDS`] or [`DATA`].
pub fn slot_among(paths: [&str; 6], path: &Path) -> Option<usize> {
    paths.iter().position(|known| path.as_os_str() == *known)
}

pub fn slot_of_key(key: &str) -> Option<usize> {
    RECORDS.iter().position(|path| &path[PREFIX.len()..] == key)
}

pub fn key_of(path: &Path) -> Option<&str> {
    path.to_str()?.strip_prefix(PREFIX)
}
