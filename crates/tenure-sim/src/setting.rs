//! The paths and times that every run has.

use std::path::Path;
use std::time::Duration;

/// What the path of each part begins with. The rest is its key on a server.
const PREFIX: &str = "/store/.authority-lease-";
pub const RECORD: &str = "/store/.authority-lease-job";
/// The record of each slot.
pub const RECORDS: Numbered = Numbered(RECORD, ".slot-");
pub const GUARD: &str = "/store/.authority-lease-job.lifecycle-guard";
pub const EPOCH_NOTES: &str = "/store/.authority-lease-job.epochs";
/// What the fenced writes of each slot replace.
pub const DATA: Numbered = Numbered("/store/data", "-");

/// No write of tenure's, however torn, looks like these. Only the first may be replaced.
pub const DAMAGE: &str = "{}";
pub const NEWER_FORMAT: &str = r#"{"formatVersion":99}"#;

pub const MACHINES: usize = 3;
/// The most that a claim asks for, unless it is shared.
pub const MAX_SLOTS: usize = 6;
/// The bound of a shared claim.
pub const SHARED: u16 = 1000;
/// More than all readers, living and dead, ever take.
pub const READERS_SLOTS: usize = 96;

pub const TTL: Duration = Duration::from_secs(1);
pub const PULSE: Duration = Duration::from_millis(200);
pub const SLOWEST_CALL: Duration = Duration::from_micros(500);
pub const SERVER_POLL: Duration = Duration::from_millis(250);
/// The Unix time at which a run begins.
pub const ORIGIN: Duration = Duration::from_secs(1_800_000_000);

/// A path for each slot. That of the first has no separator and no number.
#[derive(Clone, Copy)]
pub struct Numbered(&'static str, &'static str);

impl Numbered {
    pub fn at(self, slot: usize) -> String {
        match slot {
            0 => self.0.into(),
            _ => format!("{}{}{slot}", self.0, self.1),
        }
    }

    fn slot_of(self, name: &[u8]) -> Option<usize> {
        match name.strip_prefix(self.0.as_bytes())? {
            [] => Some(0),
            rest => str::from_utf8(rest.strip_prefix(self.1.as_bytes())?)
                .ok()?
                .parse()
                .ok(),
        }
    }
}

/// The slot that a path has among [`RECORDS`] or [`DATA`].
pub fn slot_among(paths: Numbered, path: &Path) -> Option<usize> {
    paths.slot_of(path.as_os_str().as_encoded_bytes())
}

pub fn slot_of_key(key: &str) -> Option<usize> {
    Numbered(&RECORD[PREFIX.len()..], RECORDS.1).slot_of(key.as_bytes())
}

pub fn key_of(path: &Path) -> Option<&str> {
    path.to_str()?.strip_prefix(PREFIX)
}
