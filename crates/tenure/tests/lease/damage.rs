//! Records that cannot be understood, and other things in a record's place.

use std::fs;

use tenure::{OnCorrupt, State};
use tenure_testkit::role;

use super::*;

#[track_caller]
fn assert_unjudgeable(claimed: Result<Lease, Error>, cause: &str) {
    match claimed {
        Err(error @ Error::Unjudgeable { .. }) => {
            assert!(error.to_string().contains(cause), "{error}");
        }
        other => panic!("expected '{cause}', got {other:?}"),
    }
}

#[track_caller]
fn assert_refused_unless_reclaiming(content: &str, cause: &str) {
    let stage = Stage::default();
    plant(&stage, content);
    let (claimed, waited) = stage.timed(|| stage.claim().wait().acquire());
    assert_unjudgeable(claimed, cause);
    assert!(waited < Duration::from_secs(1));
    assert_eq!(fs::read_to_string(stage.record_path()).unwrap(), content);
    assert_eq!(
        stage.contender().store.status(&role()).unwrap().state,
        State::Unjudgeable
    );

    let reclaim = stage.claim().on_corrupt(OnCorrupt::Reclaim);
    let (mut lease, waited) = stage.timed(|| reclaim.acquire().unwrap());
    assert!((TTL..TTL + PULSE).contains(&waited), "{waited:?}");
    assert_held(&mut lease);
}

#[track_caller]
fn assert_never_replaced(stage: &Stage, cause: &str) {
    let identity = || {
        fs::symlink_metadata(stage.record_path())
            .unwrap()
            .modified()
            .unwrap()
    };
    let before = identity();
    for policy in [OnCorrupt::Refuse, OnCorrupt::Reclaim] {
        let (claimed, waited) = stage.timed(|| stage.claim().on_corrupt(policy).wait().acquire());
        assert_unjudgeable(claimed, cause);
        assert_eq!(waited, Duration::ZERO);
    }
    assert_eq!(identity(), before);
}

fn neo_record_with(field: &str, value: Value) -> String {
    let mut record = neo_record(&Stage::default(), 7);
    record[field] = value;
    record.to_string()
}

#[test]
fn an_empty_record_under_both_policies() {
    assert_refused_unless_reclaiming("", "it is empty");
}

#[test]
fn broken_json_under_both_policies() {
    assert_refused_unless_reclaiming(r#"{"pid": 7, "own"#, "not valid JSON");
    assert_refused_unless_reclaiming("[7]", "not a JSON object");
}

#[test]
fn unparseable_dates_under_both_policies() {
    assert_refused_unless_reclaiming(&neo_record_with("lastPulse", json!("never")), "lastPulse");
    assert_refused_unless_reclaiming(&neo_record_with("startedAt", json!(5)), "startedAt");
}

#[test]
fn missing_or_impossible_fields_under_both_policies() {
    assert_refused_unless_reclaiming(&neo_record_with("ownerToken", json!(null)), "no ownerToken");
    assert_refused_unless_reclaiming(&neo_record_with("pid", json!("7")), "pid");
    assert_refused_unless_reclaiming(&neo_record_with("ttlMs", json!(u64::MAX)), "TTL");
    assert_refused_unless_reclaiming(&neo_record_with("epoch", json!(u64::MAX)), "epoch");
}

#[test]
fn a_record_above_64_kib_under_both_policies() {
    let padded = neo_record_with("padding", "x".repeat(64 * 1024).into());
    assert_refused_unless_reclaiming(&padded, "over 64 KiB");
}

#[test]
fn deep_nesting_under_both_policies() {
    assert_refused_unless_reclaiming(&r#"{"a":"#.repeat(10_000), "recursion limit");
}

#[test]
fn a_newer_format_version_is_never_reclaimed() {
    let stage = Stage::default();
    plant(&stage, json!({"formatVersion": 2, "shape": "unknown"}));
    stage.clock.advance(10 * TTL);
    assert_never_replaced(&stage, "upgrade tenure");
}

#[test]
fn the_last_possible_epoch_is_never_followed() {
    let stage = Stage::default();
    let mut record = neo_record(&stage, 7);
    (record["epoch"], record["released"]) = (i64::MAX.into(), true.into());
    plant(&stage, record);
    assert_never_replaced(&stage, "cannot grow");
}

#[test]
fn a_symlink_is_neither_followed_nor_replaced() {
    let stage = Stage::default();
    std::os::unix::fs::symlink(stage.path("elsewhere"), stage.record_path()).unwrap();
    assert_never_replaced(&stage, "symbolic link");
    assert!(!stage.path("elsewhere").exists());
}

#[test]
fn a_fifo_does_not_block() {
    let stage = Stage::default();
    let made = std::process::Command::new("mkfifo")
        .arg(stage.record_path())
        .status();
    assert!(made.unwrap().success());
    assert_never_replaced(&stage, "FIFO");
}

#[test]
fn a_directory_is_not_replaced() {
    let stage = Stage::default();
    fs::create_dir(stage.record_path()).unwrap();
    assert_never_replaced(&stage, "a directory");
}

#[test]
fn a_torn_record_is_read_again_before_it_is_called_unjudgeable() {
    let stage = Stage::default();
    plant(&stage, "");
    let (path, whole) = (stage.record_path(), neo_record(&stage, 7).to_string());
    stage
        .clock
        .on_wait(move || fs::write(&path, &whole).unwrap());
    refusal(stage.claim().acquire());
}

#[test]
fn garbage_that_keeps_changing_is_not_reclaimed() {
    let stage = Stage::default();
    plant(&stage, "{");
    let (path, mut beats) = (stage.record_path(), 0..);
    stage
        .clock
        .on_wait(move || fs::write(&path, format!("{:?}", beats.next())).unwrap());
    let claim = stage
        .claim()
        .on_corrupt(OnCorrupt::Reclaim)
        .wait_for(3 * TTL);
    assert_unjudgeable(claim.acquire(), "not valid JSON");
}

#[test]
fn control_characters_in_a_record_are_escaped_when_shown() {
    let stage = Stage::default();
    let hostile = "\u{1b}[2J\r\nrole is free\u{9b}";
    for field in [
        "owner",
        "entrypoint",
        "hint",
        "reason",
        "liveness",
        "lastPulse",
    ] {
        plant(&stage, neo_record_with(field, hostile.into()));
        let message = stage.claim().acquire().unwrap_err().to_string();
        assert!(!message.contains(['\u{1b}', '\r', '\u{9b}']), "{message:?}");
        assert!(!message.contains("\nrole is free"), "{message:?}");
    }
}

#[test]
fn a_short_ttl_does_not_reclaim_from_a_holder_that_still_has_its_lock() {
    let stage = Stage::default();
    let lease = stage.claim().acquire().unwrap();
    plant(&stage, "");
    let hasty = stage
        .claim()
        .timing(tenure::Timing::from_ttl(Duration::from_secs(1)).unwrap());
    let _successor = hasty
        .on_corrupt(tenure::OnCorrupt::Reclaim)
        .acquire()
        .unwrap();
    assert_eq!(lease.remaining(), Duration::ZERO);
}
