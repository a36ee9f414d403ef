//! The role lease on a real directory, with a clock that the tests move.

mod claiming;
mod damage;
mod deletion;
mod epochs;
mod file_servers;
mod formats;
mod holding;
mod in_place;
mod judging;
mod races;
mod servers;
mod waiting;

use std::time::Duration;

use serde_json::{Value, json};
use tenure::internals::Clock;
use tenure::{Error, Lease, Pulse, Refusal};
use tenure_testkit::Stage;

const TTL: Duration = Duration::from_secs(60);
const PULSE: Duration = Duration::from_secs(3);
const MILLISECOND: Duration = Duration::from_millis(1);

#[track_caller]
fn refusal(claimed: Result<Lease, Error>) -> Refusal {
    match claimed {
        Err(Error::Held(refusal)) => *refusal,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

#[track_caller]
fn assert_held(lease: &mut Lease) {
    let pulse = lease.pulse();
    assert!(matches!(pulse, Pulse::Held), "{pulse:?}");
}

#[track_caller]
fn assert_lost(lease: &mut Lease) {
    let pulse = lease.pulse();
    assert!(
        matches!(pulse, Pulse::Lost(Error::Lost { .. })),
        "{pulse:?}"
    );
}

/// A record as Neo.mjs writes it, pulsed just now.
fn neo_record(stage: &Stage, pid: u32) -> Value {
    let now = format!("{:.3}", stage.clock.wall());
    json!({"pid": pid, "owner": "neo@box", "ownerToken": "neo-token", "profile": "job",
           "startedAt": now, "lastPulse": now})
}

fn plant(stage: &Stage, content: impl ToString) {
    std::fs::write(stage.record_path(), content.to_string()).unwrap();
}
