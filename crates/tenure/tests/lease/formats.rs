//! Records as they have been stored. Every later version must read these files: never edit them.

use std::time::UNIX_EPOCH;

use tenure::{State, Status};
use tenure_testkit::role;

use super::*;

fn stage_with(fixture: &str) -> (Stage, Status) {
    let stage = Stage::default();
    let fixtures = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    std::fs::copy(fixtures.join(fixture), stage.record_path()).unwrap();
    let status = stage.contender().store.status(&role()).unwrap();
    (stage, status)
}

#[test]
fn format_1_held() {
    let (stage, status) = stage_with("format-1-held.json");
    let holder = status.holder.unwrap();
    assert_eq!(status.state, State::Held);
    assert_eq!((holder.owner.as_str(), holder.pid), ("app@4f1c", Some(1)));
    assert_eq!(holder.host.as_deref(), Some("4f1c"));
    assert_eq!(holder.entrypoint.as_deref(), Some("backup.sh"));
    assert_eq!(holder.hint.as_deref(), Some("ask the night shift"));
    assert_eq!(holder.reason.as_deref(), Some("weekly backup"));
    assert_eq!(
        holder.last_pulse,
        UNIX_EPOCH + Duration::from_secs(1_800_000_000)
    );
    let (successor, waited) = stage.timed(|| stage.take_over());
    assert_eq!(
        (successor.epoch(), waited),
        (1_900_000_000_000_001, TTL / 2)
    );
}

#[test]
fn format_1_released() {
    let (stage, status) = stage_with("format-1-released.json");
    assert_eq!(status.state, State::Free);
    assert_eq!(status.released_by.unwrap().owner, "app@4f1c");
    assert_eq!(
        stage.claim().acquire().unwrap().epoch(),
        1_900_000_000_000_001
    );
}

#[test]
fn format_1_placeholder() {
    let (stage, status) = stage_with("format-1-placeholder.json");
    assert_eq!((status.state, status.released_by), (State::Free, None));
    assert!(stage.claim().acquire().is_ok());
}

#[test]
fn format_1_process_liveness() {
    let (stage, status) = stage_with("format-1-process.json");
    assert_eq!(status.holder.unwrap().ttl, None);
    let message = refusal(stage.claim().wait_for(5 * TTL).acquire()).to_string();
    assert!(message.contains("cannot be seen from here"), "{message}");
}

#[test]
fn neo_record_means_sixty_seconds() {
    let (stage, status) = stage_with("neo.json");
    let holder = status.holder.unwrap();
    assert_eq!(
        (holder.pid, holder.epoch, holder.ttl),
        (Some(4242), None, Some(TTL))
    );
    assert_eq!(stage.timed(|| stage.take_over()).1, TTL);
}

#[test]
fn unknown_fields_and_an_editors_habits_are_ignored() {
    let stage = Stage::default();
    let mut record = neo_record(&stage, 7);
    record["later"] = json!({"a": [1, 2]});
    record["lastPulse"] = "2027-01-15 09:00:00+01:00".into();
    plant(
        &stage,
        format!("\u{feff}{record:#}\n").replace('\n', "\r\n"),
    );
    assert_eq!(refusal(stage.claim().acquire()).frees_in, Some(TTL));
}
