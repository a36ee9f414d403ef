use std::fs;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::tempdir;
use tenure::Error;
use tenure::locks::drain;
use tenure_testkit::{Run, built, eventually};

#[test]
fn a_live_drainer_keeps_the_lock_and_a_killed_one_gives_way_at_once() {
    let spool = tempdir().unwrap();
    let job = spool.path().join("job");
    fs::write(&job, "work").unwrap();
    let mut command = Command::new(built("examples/drain"));
    let drainer = Run::spawn(command.arg(spool.path()).stdout(Stdio::null()));
    eventually("the spool is drained", || !job.exists());

    let Err(Error::Held(refusal)) = drain(&spool).unwrap().acquire() else {
        panic!("a second drainer was let in");
    };
    assert_eq!(refusal.holder.pid, Some(drainer.child.id()));
    assert_eq!(refusal.holder.ttl, None);
    drop(drainer);
    drain(&spool).unwrap().acquire().unwrap().release().unwrap();
}

#[test]
fn a_corrupt_record_never_wedges_it() {
    for garbage in ["", "{", "4711\n", r#"{"pid":"x"}"#, &"[".repeat(100_000)] {
        let spool = tempdir().unwrap();
        fs::write(spool.path().join(".drain-lock"), garbage).unwrap();
        drain(&spool).unwrap().acquire().unwrap().release().unwrap();
    }
}

#[test]
fn damage_to_a_live_drainers_record_lets_no_second_one_in() {
    let spool = tempdir().unwrap();
    let _lock = drain(&spool).unwrap().acquire().unwrap();
    fs::write(spool.path().join(".drain-lock"), "garbage").unwrap();
    assert!(drain(&spool).unwrap().acquire().is_err());
}

/// Claims over a copy of this process's own record, which nobody has locked.
fn claim_over(edit: impl FnOnce(&mut Value)) -> Result<(), Error> {
    let spool = tempdir().unwrap();
    let path = spool.path().join(".drain-lock");
    let lock = drain(&spool)?.acquire()?;
    let mut record: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    drop(lock);
    edit(&mut record);
    fs::write(path, record.to_string()).unwrap();
    drain(&spool)?.acquire().map(drop)
}

#[test]
fn a_leftover_from_an_earlier_boot_is_reclaimed_although_its_pid_lives() {
    claim_over(|record| record["witness"]["bootId"] = json!("earlier")).unwrap();
}

#[test]
fn without_a_witness_the_process_itself_decides() {
    let unwitnessed = |field: &str, value: Value| {
        claim_over(|record| {
            record["witness"].take();
            record["process"][field] = value;
        })
    };
    assert!(matches!(unwitnessed("-", json!(0)), Err(Error::Held(_))));
    unwitnessed("startTime", json!(1)).unwrap();
    let why = unwitnessed("namespace", json!("pid:[1]")).unwrap_err();
    assert!(why.to_string().contains("death cannot be shown"), "{why}");
}
