//! How old a file is by the clock of its file system, which a contender's wrong clock does not touch.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::paths::RecordPaths;
use super::staged_file::StagedFile;
use super::{names, read};
use crate::error::{Context, Error};
use crate::record::MAX_RECORD_BYTES;
use crate::store::interface::Reading;
use crate::sys::clock::age;
use crate::sys::fs::read_beyond;

/// A kernel dates files by its last tick.
const TICK: Duration = Duration::from_millis(10);
/// Some file systems keep whole seconds, and FAT only every other one.
const COARSEST: Duration = Duration::from_secs(2);

/// For how long, at least, the record has been as it was `seen`.
pub(super) fn of_record(
    paths: &Arc<RecordPaths>,
    seen: &Reading,
) -> Result<Option<Duration>, Error> {
    // In this order, so that a pause between any two steps only makes the record look younger.
    let now = store_time(paths)?;
    let file = read::open(paths, &paths.record).context("read", &paths.record)?;
    let bytes = read_beyond(&*file, MAX_RECORD_BYTES).context("read", &paths.record)?;
    let times = file.times().context("look at", &paths.record)?;
    let witness = seen.record().and_then(|it| it.witness.as_ref());
    let written = match paths.mount.kind.has_one_kernel && witness.is_none_or(|it| it.local) {
        true => times.modified,
        // A client that caches its writes sets the mtime by its own clock, but not the ctime.
        false => times.modified.max(times.changed),
    };
    Ok((bytes == seen.version).then(|| at_least_between(written, now)))
}

/// The date that the file system gives a new file.
pub(super) fn store_time(paths: &Arc<RecordPaths>) -> Result<Timestamp, Error> {
    let probe = StagedFile::stage(paths, names::for_claim(&paths.mount), 0o600)?;
    let times = probe.file().and_then(|file| file.times());
    Ok(times.context("look at", &probe.staged_path())?.modified)
}

fn at_least_between(then: Timestamp, now: Timestamp) -> Duration {
    let is_coarse = then.subsec_nanosecond() == 0 || now.subsec_nanosecond() == 0;
    age(then, now).saturating_sub(if is_coarse { COARSEST } else { TICK })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rounding_of_dates_is_never_counted_as_age() {
        let at = |millis| Timestamp::from_millisecond(millis).unwrap();
        for (then, now, least) in [
            (1_001, 9_001, 7_990),
            (2_000, 10_000, 6_000),
            (9_001, 1_001, 0),
        ] {
            assert_eq!(at_least_between(at(then), at(now)).as_millis(), least);
        }
    }
}
