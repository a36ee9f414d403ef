//! Keys, slots and refusals under `tenure hold`.

use std::process::Stdio;

use rustix::process::Signal;
use tenure_testkit::features::{IDLE, column};
use tenure_testkit::{Arena, LONG, Run, eventually, json};

#[test]
fn only_the_line_succeeded_records_a_success_and_then_the_key_is_already_done() {
    let arena = Arena::new();
    for (line, outcome) in [
        ("not succeeded\n", "released"),
        (" Succeeded\r\n", "succeeded"),
    ] {
        let mut holder = arena.hold("--once v1");
        arena.await_event("acquired");
        holder.send(line);
        holder.child.stdin = None;
        holder.assert_exit(0);
        assert_eq!(arena.report(0, "history job")[0]["outcome"], outcome);
    }
    arena.await_event("succeeded");
    let done = json(&arena.hold_briefly(0, "--once v1").stdout);
    assert_eq!([&done["event"], &done["key"]], ["already-done", "v1"]);
    arena.attempt(0, "X", "--once v1");
    assert!(arena.log().is_empty());
}

#[test]
fn a_success_outlives_a_crash_that_follows_its_event() {
    let arena = Arena::new();
    let mut holder = arena.hold(&format!("{LONG} --once v1"));
    arena.await_event("acquired");
    holder.send("succeeded\n");
    arena.await_event("succeeded");
    drop(holder);
    arena.attempt(0, "X", "--once v1");
    assert!(arena.log().is_empty());
}

#[test]
fn acquired_names_the_slot() {
    let arena = Arena::new();
    let _first = arena.occupy("A", "--shared");
    let _second = arena.hold("--shared");
    let acquired = arena.await_event("acquired");
    assert_eq!(acquired["slot"], 1);
    assert_eq!(acquired["env"]["TENURE_SLOT"], "1");
}

#[test]
fn refusal_event_puts_a_refusal_or_a_failure_on_stdout() {
    let arena = Arena::new();
    let event = |code, options| {
        let words = format!("--refusal-event {options}");
        let event = json(&arena.hold_briefly(code, &words).stdout);
        [
            event["event"].clone(),
            event["error"].clone(),
            event["holder"]["owner"].clone(),
        ]
    };
    let _holder = arena.occupy("A", "");
    assert_eq!(event(75, ""), ["refused", "held", "A"]);
    assert_eq!(event(0, "-E 0"), ["refused", "held", "A"]);
    arena.expect(0, "pause job --owner ops");
    assert_eq!(event(75, ""), ["refused", "paused", "ops"]);
    assert_eq!(event(74, "--store log/store")[..2], ["failed", "io"]);
}

#[test]
fn with_parent_releases_when_the_parent_dies_although_stdin_stays_open() {
    let arena = Arena::new();
    let hold = format!(r#""$TENURE" hold job {LONG} --with-parent <&3 > events"#);
    let mut command = arena.shell(&format!("exec 3<&0; {hold} & {IDLE}"));
    let mut parent = Run::spawn(command.stdin(Stdio::piped()));
    let _open = parent.child.stdin.take();
    arena.await_event("acquired");
    arena.attempt(75, "X", "");
    parent.signal(Signal::KILL);
    eventually("it is released", || arena.status()["state"] == "free");
}

#[test]
fn entrypoint_names_the_launcher_and_defaults_to_the_program() {
    let arena = Arena::new();
    for words in [
        "hold job",
        "hold job --entrypoint deploy.py",
        "run job --entrypoint ' ' -- /bin/sh -c true",
        "run job --entrypoint nightly -- true",
    ] {
        arena.expect_of(0, &format!(r#"true | "$TENURE" {words}"#));
    }
    assert_eq!(
        column(&arena.report(0, "history job"), "entrypoint"),
        ["nightly", "sh", "deploy.py", "tenure hold"]
    );
}

#[test]
fn a_shell_keeps_its_turn_in_one_store_and_collects_none_of_those_in_another() {
    let arena = Arena::new();
    let script = r#"set -e; mkdir other; take() { eval "$("$TENURE" acquire "$@" --for 10m)"; }
        take job --store store
        for each in 1 2 3 4 5 6; do take job --store other; "$TENURE" release; done
        echo $TENURE_OUTER | wc -w; "$TENURE" release job --store store"#;
    assert_eq!(arena.expect_of(0, script).stdout.trim(), "1");
    assert_eq!(arena.status()["state"], "free");
}
