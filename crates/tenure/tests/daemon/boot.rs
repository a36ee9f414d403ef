use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use tenure::daemon::Boot;
use tenure::internals::{Clock, handle};
use tenure::{Error, State, Stop};
use tenure_testkit::{Stage, eventually, role};

fn state(stage: &Stage) -> State {
    stage.contender().store.status(&role()).unwrap().state
}

fn boot(stage: &Stage) -> Boot {
    Boot::new(stage.claim().owner("me").acquire().unwrap()).unwrap()
}

#[test]
fn checks_come_after_the_pid_file_and_before_the_receipt() {
    let stage = Stage::default();
    let (pid_file, receipt) = (stage.path("job.pid"), stage.path("job.json"));
    let checked = boot(&stage).pid_file(&pid_file).unwrap().check(|fence| {
        let pid = fs::read_to_string(&pid_file).unwrap();
        assert_eq!(pid, format!("{}\n", std::process::id()));
        assert!(!receipt.exists());
        fence.check()
    });
    let daemon = checked.unwrap().receipt(&receipt, json!({"port": 80}));
    let daemon = daemon.unwrap();

    let mut written: Value = serde_json::from_slice(&fs::read(&receipt).unwrap()).unwrap();
    let time = written["writtenAt"].take();
    assert!(time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap() <= stage.clock.wall());
    let expected = json!({"schemaVersion": 1, "role": "job", "owner": "me", "port": 80,
                          "epoch": daemon.fence().epoch(), "writtenAt": null});
    assert_eq!(written, expected);

    daemon.release().unwrap();
    assert_eq!(state(&stage), State::Free);
    assert_eq!(stage.names(), [".authority-lease-job", "job.json"]);
}

#[test]
fn the_lease_is_pulsed_during_a_check_that_outlasts_the_ttl() {
    let stage = Stage::default();
    let slow = boot(&stage).check(|fence| {
        let end = stage.clock.elapsed() + Duration::from_secs(600);
        eventually("ten TTLs have passed", || stage.clock.elapsed() > end);
        fence.check()
    });
    slow.unwrap().finish().unwrap().release().unwrap();
}

#[test]
fn a_step_that_fails_releases_the_role_and_takes_the_pid_file_back() {
    type Step = fn(&Stage, Boot<tenure::daemon::Checking>) -> Option<String>;
    let steps: [(Step, &str); 4] = [
        (|_, it| it.check(|_| Err("no disk".into())).err(), "no disk"),
        (
            |stage, it| Some(it.receipt(stage.path("no/r"), ()).err()?.to_string()),
            "no/r",
        ),
        (
            |stage, it| Some(it.receipt(stage.path("r"), [1]).err()?.to_string()),
            "a struct or a map",
        ),
        (
            |stage, it| {
                let forged = it.receipt(stage.path("r"), json!({"epoch": 1}));
                Some(forged.err()?.to_string())
            },
            "its own field \"epoch\"",
        ),
    ];
    for (step, expected) in steps {
        let stage = Stage::default();
        let why = step(&stage, boot(&stage).pid_file(stage.path("pid")).unwrap()).unwrap();
        assert!(why.contains(expected), "{why}");
        assert_eq!(state(&stage), State::Free);
        assert_eq!(stage.names(), [".authority-lease-job"]);
    }
}

#[test]
fn a_lease_that_was_lost_before_it_was_handed_in_boots_nothing() {
    let stage = Stage::default();
    let lease = stage.claim().acquire().unwrap();
    let _successor = stage.take_over();
    assert!(matches!(Boot::new(lease), Err(Error::Lost { .. })));
}

#[test]
fn a_role_that_is_lost_during_the_checks_gets_no_receipt() {
    let stage = Stage::default();
    let checked = boot(&stage).check(|_| fs::remove_file(stage.record_path()));
    let booted = checked.unwrap().receipt(stage.path("receipt"), ());
    assert!(matches!(booted, Err(Error::Lost { .. })));
    assert_eq!(stage.names(), [""; 0]);
}

#[test]
fn async_code_is_told_of_a_loss() {
    let stage = Stage::default();
    let daemon = boot(&stage).finish().unwrap();
    let (stopping, ended) = (daemon.stopping(), daemon.fence().ended());
    let task = std::thread::spawn(|| pollster::block_on(async { (stopping.await, ended.await) }));
    fs::remove_file(stage.record_path()).unwrap();
    let told = task.join().unwrap();
    assert!(matches!(
        told,
        (Err(Error::Lost { .. }), Error::Lost { .. })
    ));
}

#[test]
fn a_request_to_stop_leaves_the_role_held_until_the_release() {
    for through_the_store in [false, true] {
        let (stage, stop) = (Stage::default(), Stop::new());
        let lease = stage.claim().stop_on(&stop).acquire().unwrap();
        let handle = handle(&stage.contender().store, &role());
        let reading = handle.read().unwrap();
        match through_the_store {
            true => handle.request_stop(reading.record().unwrap()).unwrap(),
            false => stop.request(),
        }
        let daemon = Boot::new(lease).unwrap().finish().unwrap();
        pollster::block_on(daemon.stopping()).unwrap();
        daemon.fence().check().unwrap();
        drop(daemon);
        assert_eq!(state(&stage), State::Free);
    }
}

#[test]
fn a_daemon_is_told_of_its_deadline_while_the_store_hangs() {
    let stage = Stage::default();
    let holder = stage.contender();
    let daemon = Boot::new(holder.claim().acquire().unwrap())
        .unwrap()
        .finish()
        .unwrap();
    let (recover, hang) = std::sync::mpsc::channel::<()>();
    let clock = stage.clock.clone();
    let mut hang = Some(hang);
    holder.fs.before_each(move |_| {
        if let Some(hang) = hang.take() {
            clock.advance(Duration::from_secs(60));
            let _ = hang.recv();
        }
        Ok(())
    });
    let told = pollster::block_on(daemon.stopping());
    drop(recover);
    assert!(matches!(told, Err(Error::Unverified { .. })));
    eventually("it may go on", || daemon.fence().check().is_ok());
}
