//! Judges the drain lock of a Neo.mjs process by the rule that Neo.mjs has for it.
//!
//! Such a record looks like any lease from Neo.mjs, but it is never pulsed, so its age says nothing.

use std::time::Duration;

use serde_json::Value;

use super::paths::RecordPaths;
use crate::record::{Liveness, Record};
use crate::store::interface::{Content, Evidence, Reading};
use crate::sys::clock::{age, ticks_per_second};
use crate::sys::environment::{Environment, Identity, Probe};

/// The name of a drain lock's record, here and in Neo.mjs.
pub(crate) const DRAIN_LOCK: &str = ".drain-lock";

/// Makes a drain lock from Neo.mjs read as one that lasts as long as its process. Others stay as they are.
pub(super) fn reinterpret(paths: &RecordPaths, mut reading: Reading) -> Reading {
    if paths.record.ends_with(DRAIN_LOCK)
        && let Content::Record(record) = &mut reading.content
        && let Ok(fields) = serde_json::from_slice::<Value>(&reading.version)
        && fields.get("formatVersion").is_none()
    {
        let host = fields["bootId"].as_str().filter(|host| !host.is_empty());
        record.host = host.map(str::to_owned);
        record.liveness = Liveness::Process;
        // A lock is that of a drainer of ours whose record was overwritten, and who goes on.
        if reading.evidence != Evidence::Locked {
            reading.evidence = look_for_drainer(record, &paths.mount.environment);
        }
    }
    reading
}

fn look_for_drainer(record: &Record, environment: &Environment) -> Evidence {
    let us = environment.processes.identity();
    let is_elsewhere = record.host.as_ref().is_some_and(|host| *host != us.host);
    let record_age = age(record.started_at, environment.clock.wall());
    // In a container that was made anew, we have the pid of our predecessor.
    let is_before_us =
        record.pid == us.pid && running_for(&us, environment).is_some_and(|ours| record_age > ours);
    match is_elsewhere || is_before_us || environment.processes.probe(record.pid) == Probe::Gone {
        true => Evidence::Dead,
        false => Evidence::Alive,
    }
}

/// The start is rounded down to a tick, so a record that this process wrote never seems older than it.
fn running_for(us: &Identity, environment: &Environment) -> Option<Duration> {
    let ticks = us.mark.as_ref()?.start_time;
    let millis = ticks.checked_mul(1000)? / ticks_per_second();
    // A record's date is rounded down too, to a millisecond.
    let started = Duration::from_millis(millis.saturating_sub(1));
    environment.clock.elapsed().checked_sub(started)
}
