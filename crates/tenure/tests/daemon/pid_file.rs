//! The example daemon as a real process, and what a successor's pid-file step may do to it.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};
use tenure::daemon::Boot;
use tenure::internals::{PidFile, write_receipt};
use tenure::{Error, Lease, Role, Store};
use tenure_testkit::{Arena, Run, await_stopped, built, contents, eventually, state};

fn start(arena: &Arena) -> Run {
    Run::spawn(Command::new(built("examples/daemon")).arg(arena.path("store")))
}

fn working(arena: &Arena) -> Run {
    let daemon = start(arena);
    eventually("it counts", || arena.path("store/count").exists());
    daemon
}

#[test]
fn sigterm_is_a_clean_stop() {
    let arena = Arena::new();
    let mut daemon = working(&arena);
    assert_eq!(arena.pid("store/counter"), daemon.pid());
    daemon.signal(Signal::TERM);
    daemon.assert_exit(0);
    assert!(!arena.path("store/counter.pid").exists());
    let store = Store::directory(arena.path("store")).unwrap();
    assert!(store.statuses().unwrap()[0].released_by.is_some());
}

#[test]
fn a_loss_is_an_error_line_and_exit_code_1() {
    let arena = Arena::new();
    let mut daemon = working(&arena);
    fs::remove_file(arena.path("store/.authority-lease-counter")).unwrap();
    daemon.assert_exit(1);
    assert_eq!(daemon.stderr().matches("ERROR").count(), 1);
}

#[test]
fn a_refused_boot_creates_no_file_leaves_the_pid_file_and_signals_nobody() {
    let arena = Arena::new();
    let store = Store::directory(arena.path("store")).unwrap();
    let _lease = store.claim(&role()).acquire().unwrap();
    let mut bystander = Run::spawn(Command::new("sleep").arg("600"));
    let pid = format!(" {}\r\n", bystander.pid());
    fs::write(arena.path("store/counter.pid"), pid).unwrap();
    let before = contents(&arena.path("store"));

    let mut refused = start(&arena);
    refused.assert_exit(1);
    assert!(refused.stderr().contains("role 'counter' is held by"));
    assert_eq!(contents(&arena.path("store")), before);
    bystander.signal(Signal::USR1);
    assert_eq!(bystander.status().signal(), Some(Signal::USR1.as_raw()));
}

fn role() -> Role {
    Role::new("counter").unwrap()
}

/// Freezes the daemon, changes what is on file about it, boots a successor, and says whether it lives.
fn survives_a_successor(tamper: impl FnOnce(&Arena, &mut Value)) -> bool {
    let arena = Arena::new();
    let predecessor = working(&arena);
    predecessor.signal(Signal::STOP);
    await_stopped(predecessor.pid());
    let path = arena.path("store/.authority-lease-counter");
    let mut record: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    record["lastPulse"] = json!("2020-01-01T00:00:00.000Z");
    tamper(&arena, &mut record);
    fs::write(path, record.to_string()).unwrap();

    let store = Store::directory(arena.path("store")).unwrap();
    let boot = Boot::new(store.claim(&role()).acquire().unwrap()).unwrap();
    let _booted = boot.pid_file(arena.path("store/counter.pid")).unwrap();
    assert_eq!(arena.pid("store/counter"), rustix::process::getpid());
    state(predecessor.pid()) == Some('T')
}

#[test]
fn a_displaced_predecessor_is_killed() {
    assert!(!survives_a_successor(|_, _| {}));
}

#[test]
fn a_process_that_is_not_proven_to_be_the_predecessor_is_left_alone() {
    for (field, other) in [
        ("bootId", json!("another boot")),
        ("namespace", json!("pid:[1]")),
        ("startTime", json!(1)),
    ] {
        let survives = survives_a_successor(|_, record| record["process"][field] = other);
        assert!(survives, "killed with another {field}");
    }
    assert!(survives_a_successor(
        |_, record| record["process"] = json!(null)
    ));
}

#[test]
fn a_predecessor_that_released_or_that_the_file_does_not_name_is_left_alone() {
    assert!(survives_a_successor(
        |_, record| record["released"] = json!(true)
    ));
    assert!(survives_a_successor(|arena, _| {
        fs::write(arena.path("store/counter.pid"), "1\n").unwrap();
    }));
}

/// Whether `write` replaces a file with this content. One that it refuses must be as it was.
fn replaces(content: &[u8], write: impl Fn(&Lease, &Path) -> Result<(), Error>) -> bool {
    let arena = Arena::new();
    let store = Store::directory(arena.path("store")).unwrap();
    let (lease, path) = (store.claim(&role()).acquire().unwrap(), arena.path("file"));
    fs::write(&path, content).unwrap();
    let written = write(&lease, &path);
    assert!(matches!(written, Ok(()) | Err(Error::Invalid { .. })));
    assert_eq!(
        fs::read(path).is_ok_and(|it| it == content),
        written.is_err()
    );
    written.is_ok()
}

#[test]
fn a_pid_file_replaces_only_what_is_empty_or_a_pid_file() {
    let write = |lease: &Lease, path: &Path| PidFile::create(lease, path).map(drop);
    for content in ["", "\n", "7", "      4711\r\n"] {
        assert!(replaces(content.as_bytes(), write), "{content:?}");
    }
    let far_down = |start: &str| format!("{start}{}port = 1", "\n".repeat(20_000));
    for content in [
        "port = 8080\n",
        "1\n2\n",
        "1.5",
        &"9".repeat(20),
        &far_down(""),
        &far_down("7"),
    ] {
        assert!(!replaces(content.as_bytes(), write), "{content:.20}");
    }
    assert!(!replaces(b"\xff\0", write));
}

#[test]
fn a_receipt_replaces_only_what_is_empty_or_a_receipt() {
    let write = |lease: &Lease, path: &Path| write_receipt(&lease.fence(), path, ());
    let of_neo = r#"{"schemaVersion": 1, "role": "host-edge", "tasks": []}"#;
    for content in ["", "{}\n", of_neo] {
        assert!(replaces(content.as_bytes(), write), "{content}");
    }
    for content in [
        "port = 1",
        "[]",
        "7\n",
        r#"{"schemaVersion": 2}"#,
        r#"{"role": "admin"}"#,
    ] {
        assert!(!replaces(content.as_bytes(), write), "{content}");
    }
}
