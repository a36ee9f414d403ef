//! The paths and times that every run has.

use std::time::Duration;

pub const RECORD: &str = "/store/.authority-lease-job";
pub const GUARD: &str = "/store/.authority-lease-job.lifecycle-guard";
pub const EPOCH_NOTES: &str = "/store/.authority-lease-job.epochs";
/// What fenced writes replace.
pub const DATA: &str = "/store/data";

pub const TTL: Duration = Duration::from_secs(1);
pub const PULSE: Duration = Duration::from_millis(200);
pub const SLOWEST_CALL: Duration = Duration::from_micros(500);
/// The Unix time at which a run begins.
pub const ORIGIN: Duration = Duration::from_secs(1_800_000_000);
