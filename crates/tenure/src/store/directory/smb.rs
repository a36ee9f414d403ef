//! Pulse and release on SMB, where a late write can reach a successor's record.
//!
//! After a broken connection, the client opens a descriptor again by its path and repeats the write
//! that was under way. So a pulse writes only its date, which the successor's next pulse mends, and
//! a release goes through the guard.

use std::ops::Range;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::guard::{GuardMonitor, OUTLAST_ANY_OCCUPANT};
use super::paths::RecordPaths;
use super::read;
use super::set_aside::{self, Progress};
use super::staged_file::Entry;
use super::staged_record::StagedRecord;
use crate::error::Error;
use crate::record::Record;

const BEFORE_DATE: &[u8] = br#""lastPulse":""#;
const DATE_BYTES: usize = "1970-01-01T00:00:00.000Z".len();
const MAX_EVICTIONS: u32 = 32;

/// Where an encoded record has the date of its last pulse.
pub(super) fn date_in(record: &[u8]) -> Range<usize> {
    let mut windows = record.windows(BEFORE_DATE.len());
    let found = windows.position(|it| it == BEFORE_DATE);
    let start = found.expect("an encoded record has a last pulse") + BEFORE_DATE.len();
    start..start + DATE_BYTES
}

/// A date for a pulse at `now` that rivals have not seen, even if the clock has stood or stepped back.
pub(super) fn next_date(last: Timestamp, now: Timestamp) -> Timestamp {
    let later = last
        .checked_add(SignedDuration::from_millis(1))
        .unwrap_or(now);
    match later.duration_since(now) < SignedDuration::from_mins(1) {
        true => later.max(now),
        false => now,
    }
}

/// Replaces the tenure's record by its `released` form.
pub(super) fn release(
    paths: &Arc<RecordPaths>,
    guard: &mut GuardMonitor,
    released: &Record,
) -> Result<(), Error> {
    let is_current = || {
        let reading = read::patiently(paths)?;
        reading.current(&paths.role, &released.token).map(drop)
    };
    is_current()?;
    for _ in 0..MAX_EVICTIONS {
        let Some(mut staged) = StagedRecord::new(paths, released, false)? else {
            continue;
        };
        let entry = staged.staged_file.enter(guard, OUTLAST_ANY_OCCUPANT)?;
        is_current()?;
        match entry {
            Entry::Busy => break,
            Entry::Swept => continue,
            Entry::Inside => {}
        }
        match set_aside::replace(paths, released.epoch, &mut staged)? {
            Progress::Untouched => continue,
            Progress::Vacated => {}
            Progress::Replaced(note) => {
                paths.mount.sync_directory(&paths.mount.path)?;
                let _ = paths.fs().remove_dir(&note);
            }
        }
        return Ok(());
    }
    Err(guard.contended())
}
