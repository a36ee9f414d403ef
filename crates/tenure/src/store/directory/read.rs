//! Reads a record's file, whatever has been put in its place.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use super::evidence::{self, LockState};
use super::paths::RecordPaths;
use super::{in_place, presence};
use crate::error::{Context, Error};
use crate::record::{MAX_RECORD_BYTES, Record};
use crate::store::interface::{Content, Damage, Evidence, Reading};
use crate::sys::errors;
use crate::sys::fs::{File, FileKind, Lock, Open, read_beyond};
use crate::sys::wakeup::locked;

/// A record can be caught in the middle of a pulse, or of being replaced on a share.
const PAUSES_BEFORE_REREADING_MS: [u64; 5] = [0, 1, 4, 20, 75];

/// Reads, and where that shows no tenure, looks for a holder that has lost its record.
pub(super) fn with_presence(paths: &RecordPaths) -> Result<Reading, Error> {
    let mut reading = patiently(paths)?;
    loop {
        if reading.content == Content::Absent {
            paths.mount.metadata()?;
        }
        if reading.tenure().is_some() || !presence::is_shown(paths)? {
            return Ok(reading);
        }
        // It may be a claimant that has won since.
        let earlier = std::mem::replace(&mut reading, patiently(paths)?);
        if earlier.version == reading.version {
            reading.evidence = Evidence::Displaced;
            return Ok(reading);
        }
    }
}

/// Reads until the result is one that can be believed.
pub(super) fn patiently(paths: &RecordPaths) -> Result<Reading, Error> {
    for pause in PAUSES_BEFORE_REREADING_MS {
        match once(paths) {
            Ok(reading) if may_be_torn(&reading) => {}
            Err(Error::Io { cause, .. }) if may_pass(paths, &cause) => {}
            settled => return settled,
        }
        paths.mount.clock().sleep(Duration::from_millis(pause));
    }
    paths.mount.despite_races(|| once(paths))
}

/// A server that has forgotten a client fails the reads on the descriptors that it had.
fn may_pass(paths: &RecordPaths, error: &io::Error) -> bool {
    paths.mount.is_race(error.kind())
        || (paths.mount.kind.loses_descriptors && errors::is_out_of_step(error))
}

fn may_be_torn(reading: &Reading) -> bool {
    matches!(&reading.content, Content::Unjudgeable(damage) if damage.replaceable)
}

fn once(paths: &RecordPaths) -> Result<Reading, Error> {
    once_with_file(paths).map(|(reading, _)| reading)
}

pub(super) fn once_with_file(
    paths: &RecordPaths,
) -> Result<(Reading, Option<Box<dyn File>>), Error> {
    match open(paths, &paths.record) {
        Ok(file) => Ok((
            read_open(paths, &*file).context("read", &paths.record)?,
            Some(file),
        )),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok((Reading::absent(), None)),
        Err(error) => match paths.fs().stat(&paths.record) {
            Ok(other) if other.kind != FileKind::Regular => Ok((not_a_file(other.kind), None)),
            _ => Err(Error::io("read", &paths.record, error)),
        },
    }
}

pub(super) fn open(paths: &RecordPaths, path: &Path) -> io::Result<Box<dyn File>> {
    let how = match paths.mount.kind.may_lag {
        true => Open::ReadFresh,
        false => Open::Read,
    };
    paths.open(path, how)
}

pub(super) fn read_open(paths: &RecordPaths, file: &dyn File) -> io::Result<Reading> {
    let metadata = file.metadata()?;
    if metadata.kind != FileKind::Regular {
        return Ok(not_a_file(metadata.kind));
    }
    // The lock first: a holder marks its release and then unlocks, which must not read as a death.
    let lock = probe(paths, file);
    let version = read_beyond(file, MAX_RECORD_BYTES)?;
    let mut content = Content::from(Record::decode(&version));
    if let Content::Record(record) = &mut content
        && record.ceiling.is_some()
        && in_place::is_intact(paths, record, &metadata)
    {
        record.epoch_floor = 0;
    }
    let reading = Reading {
        evidence: evidence::gather(paths, &content, &metadata, lock),
        content,
        version,
    };
    let reading = super::neo_drain::reinterpret(paths, reading);
    if !paths.mount.kind.has_one_kernel && reading.tenure().is_some() {
        *locked(&paths.last_tenure) = Some(reading.clone());
    }
    Ok(reading)
}

pub(super) fn probe(paths: &RecordPaths, file: &dyn File) -> LockState {
    match paths
        .mount
        .kind
        .may_lock
        .then(|| file.try_lock(Lock::Shared))
    {
        Some(Ok(true)) => LockState::Free,
        Some(Ok(false)) => LockState::Held,
        Some(Err(_)) | None => LockState::Unknown,
    }
}

fn not_a_file(kind: FileKind) -> Reading {
    let why = format!("it is {}, not a regular file", kind.name());
    Reading {
        content: Content::Unjudgeable(Damage::untouchable(why)),
        ..Reading::absent()
    }
}
