//! A claim that overwrites its predecessor's record, as a pulse overwrites its own.
//!
//! The file's lock keeps out others who do the same, and shows that the last holder writes no more. Those
//! who rename are met as a pulse meets them: write, then the guard, then the path. Whatever is unusual is
//! left to the guarded rename.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::held::{HeldFile, RecordInFile};
use super::paths::RecordPaths;
use super::staged_record::{READABLE_BY_ALL, padded};
use super::{evidence, guard, stop_request};
use crate::record::{Ceiling, HEAD_BYTES, Liveness, MAX_EPOCH, MAX_RECORD_BYTES, Record};
use crate::store::interface::{Evidence, Reading};
use crate::sys::fs::{File, Lock, Metadata, Open, read_beyond};

/// How far ahead of the time of day an epoch may be after a power cut.
pub(super) const CEILING_AHEAD: Duration = Duration::from_secs(60);
/// So many claims share a sync where the clock is behind the epochs.
const CLAIMS_PER_SYNC: u64 = 1000;
/// A reader has the lock for an instant, and so has a holder that has just marked its release.
const PAUSES_FOR_THE_LOCK_US: [u64; 4] = [20, 100, 400, 1500];

pub(super) enum InPlace {
    Won(Box<HeldFile>),
    /// The record is another now.
    Changed,
    /// It has our token, and a rename must finish the claim. The lock shows meanwhile that we live.
    Unconfirmed(Arc<dyn File>),
    /// It takes a rename.
    Unfit,
}

/// Whether a record may be overwritten, and may overwrite. A key and a turn must survive a power cut.
fn is_fit(paths: &RecordPaths, record: &Record) -> bool {
    let is_local = paths.mount.kind.has_one_kernel && paths.mount.boot_id.is_some();
    let is_plain = record.key.is_none() && !record.is_turn && record.liveness != Liveness::Process;
    is_local && paths.durable && is_plain
}

fn new_ceiling(record: &Record) -> Ceiling {
    let now = u64::try_from(record.started_at.as_microsecond()).unwrap_or(0);
    let epoch = (now + CEILING_AHEAD.as_micros() as u64).max(record.epoch + CLAIMS_PER_SYNC);
    Ceiling {
        epoch: epoch.min(MAX_EPOCH),
        is_synced: false,
    }
}

/// Lets the successor of a record that is about to be renamed overwrite it, where that is possible.
pub(super) fn invite(paths: &RecordPaths, record: &mut Record) {
    if record.witness.is_some() && is_fit(paths, record) {
        record.ceiling = Some(new_ceiling(record));
        record.ceiling = record.encode_in_sectors().and(record.ceiling);
    }
}

/// Whether a record was written to this very file since the machine started, so that no write to it was lost.
pub(super) fn is_intact(paths: &RecordPaths, record: &Record, file: &Metadata) -> bool {
    is_fit(paths, record) && record.witness == Some(evidence::witness_of(&paths.mount, file))
}

/// Whether `record` can probably overwrite `previous` once that is over.
///
/// Between the two writes, the old head stands before the new terms. With another bound, that could
/// pass for the proof that all slots are free.
pub(super) fn may_follow(paths: &RecordPaths, previous: &Record, record: &Record) -> bool {
    let is_invited = previous.ceiling.is_some_and(|it| it.is_synced);
    is_invited
        && is_fit(paths, record)
        && previous.bound == record.bound
        && previous.token != record.token
}

pub(super) fn claim(paths: &Arc<RecordPaths>, seen: &Reading, record: &Record) -> InPlace {
    let is_over = |it: &&Record| it.released || seen.evidence == Evidence::Dead;
    let previous = seen
        .record()
        .filter(is_over)
        .filter(|it| may_follow(paths, it, record));
    // The rename meets a lasting error again, and knows what to say of it.
    let claimed = previous.and_then(|it| overwrite(paths, (it, &seen.version), record).ok());
    claimed.unwrap_or(InPlace::Unfit)
}

fn overwrite(
    paths: &Arc<RecordPaths>,
    (previous, seen): (&Record, &[u8]),
    record: &Record,
) -> io::Result<InPlace> {
    let file: Arc<dyn File> = paths.fs().open(&paths.record, Open::Update)?.into();
    let metadata = file.metadata()?;
    let ceiling = previous
        .ceiling
        .filter(|it| record.epoch <= it.epoch)
        .unwrap_or_else(|| new_ceiling(record));
    let record = Record {
        witness: previous.witness.clone(),
        ceiling: Some(ceiling),
        ..record.clone()
    };
    let fits = |bytes: &Vec<u8>| bytes.len() == seen.len() && metadata.mode == READABLE_BY_ALL;
    let Some(bytes) = record
        .encode_in_sectors()
        .map(|it| padded(paths, it))
        .filter(fits)
    else {
        return Ok(InPlace::Unfit);
    };
    // A `tenure run` lends the locked descriptor to its command, which must not write.
    let lock = match record.supervised {
        true => paths.fs().open(&paths.record, Open::Read)?.into(),
        false => file.clone(),
    };
    let mut pauses = PAUSES_FOR_THE_LOCK_US.into_iter();
    loop {
        let is_locked = lock.try_lock(Lock::Exclusive)?;
        if read_beyond(&*file, MAX_RECORD_BYTES)? != seen {
            return Ok(InPlace::Changed);
        }
        match pauses.next() {
            _ if is_locked => break,
            Some(pause) => paths.mount.clock().sleep(Duration::from_micros(pause)),
            None => return Ok(InPlace::Unfit),
        }
    }
    let is_one_file = !record.supervised || lock.metadata()?.is_same_file(&metadata);
    // Whoever sees the new token takes the old tenure's writers to be gone.
    if !is_one_file || !is_intact(paths, previous, &metadata) || !guard::is_empty(paths) {
        return Ok(InPlace::Unfit);
    }
    // The token first: the new head before the old token would bring that tenure back.
    file.write_at(&bytes[HEAD_BYTES..], HEAD_BYTES as u64)?;
    file.write_at(&bytes[..HEAD_BYTES], 0)?;
    if !ceiling.is_synced {
        file.sync()?;
    }
    let is_clean = !stop_request::may_be_marked(&*file);
    let written = RecordInFile {
        record,
        bytes,
        metadata,
        file: Some(file),
        lock: Some(lock.clone()),
    };
    let mut held = HeldFile::new(paths, written, None);
    // It is not released after a failure, since the old tenure's writers may still be in the guard.
    Ok(match is_clean && held.confirm_claim().is_ok() {
        true => InPlace::Won(Box::new(held)),
        false => InPlace::Unconfirmed(lock),
    })
}
