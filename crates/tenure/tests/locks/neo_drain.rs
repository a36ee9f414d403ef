//! The drain lock beside a Neo.mjs drainer: its records as we judge them, and ours by its rule.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};
use tenure::Error;
use tenure::locks::drain;
use tenure_testkit::{Run, contents};

const LONG_AGO: &str = "2020-01-01T00:00:00.000Z";

fn host() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

fn now() -> String {
    format!("{:.3}", Timestamp::now())
}

fn drainer() -> Run {
    Run::spawn(Command::new("sleep").arg("600"))
}

fn locked_by_neo(pid: u32, since: &str, boot_id: Option<&str>) -> TempDir {
    let mut record = json!({
        "pid": pid, "owner": "daemon", "ownerToken": "neo", "startedAt": since, "lastPulse": since,
    });
    if let Some(boot_id) = boot_id {
        record["bootId"] = boot_id.into();
    }
    let spool = tempdir().unwrap();
    fs::write(spool.path().join(".drain-lock"), record.to_string()).unwrap();
    spool
}

fn keeps_us_out(spool: &TempDir) -> bool {
    let before = contents(spool.path());
    match drain(spool).unwrap().acquire() {
        Ok(_) => false,
        Err(Error::Held(refusal)) => {
            assert_eq!((refusal.holder.ttl, refusal.frees_in), (None, None));
            assert_eq!(contents(spool.path()), before);
            true
        }
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn a_live_neo_drainer_keeps_the_lock_whatever_its_age_and_a_dead_one_gives_way_at_once() {
    for since in [LONG_AGO, &now(), "2999-01-01T00:00:00.000Z"] {
        for boot_id in [None, Some(""), Some(&*host())] {
            let neo = drainer();
            let spool = locked_by_neo(neo.child.id(), since, boot_id);
            assert!(keeps_us_out(&spool), "{since} {boot_id:?}");
            drop(neo);
            assert!(!keeps_us_out(&spool), "{since} {boot_id:?}");
        }
    }
}

/// For an ordinary user, the probe of pid 1 answers EPERM.
#[test]
fn a_neo_drainer_of_another_user_keeps_the_lock() {
    assert!(keeps_us_out(&locked_by_neo(1, LONG_AGO, None)));
}

#[test]
fn a_neo_record_from_another_host_gives_way_although_its_pid_lives() {
    let namesake = drainer();
    let spool = locked_by_neo(namesake.child.id(), &now(), Some("an-earlier-container"));
    assert!(!keeps_us_out(&spool));
}

#[test]
fn a_neo_record_with_our_own_pid_gives_way_only_if_it_is_older_than_we_are() {
    let us = std::process::id();
    assert!(!keeps_us_out(&locked_by_neo(us, LONG_AGO, Some(&host()))));
    assert!(keeps_us_out(&locked_by_neo(us, &now(), Some(&host()))));
}

#[test]
fn a_standby_follows_a_neo_drainer_that_dies() {
    let neo = drainer();
    let spool = locked_by_neo(neo.child.id(), LONG_AGO, None);
    let neo = std::sync::Mutex::new(Some(neo));
    let claim = drain(&spool).unwrap().wait_for(Duration::from_secs(60));
    let claim = claim.on_wait(move |obstacle| {
        assert!(matches!(obstacle, Error::Held(refusal) if refusal.frees_in.is_none()));
        drop(neo.lock().unwrap().take());
    });
    claim.acquire().unwrap().release().unwrap();
}

/// Neo.mjs's rule, for a claimant on this host that has another pid than the record.
fn keeps_neo_out(spool: &Path) -> bool {
    let record: Value =
        tenure_testkit::json(&fs::read_to_string(spool.join(".drain-lock")).unwrap());
    assert!(
        record["ownerToken"].is_string(),
        "it would count as corrupt"
    );
    let pid = Pid::from_raw(record["pid"].as_i64().unwrap().try_into().unwrap()).unwrap();
    let boot_id = record["bootId"].as_str().filter(|it| !it.is_empty());
    boot_id.is_none_or(|it| it == host()) && test_kill_process(pid) != Err(Errno::SRCH)
}

#[test]
fn neos_rule_finds_our_lock_held_and_then_released_while_we_live_on() {
    let spool = tempdir().unwrap();
    for _ in 0..2 {
        let lock = drain(&spool).unwrap().acquire().unwrap();
        assert!(keeps_neo_out(spool.path()));
        lock.release().unwrap();
        assert!(!keeps_neo_out(spool.path()));
    }
}
