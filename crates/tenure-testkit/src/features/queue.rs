//! Who is served next.

use rustix::process::Signal;

use super::{IDLE, column};
use crate::{Arena, eventually, json};

pub fn standbys_are_served_in_the_order_of_their_arrival(arena: &Arena) {
    let mut holder = arena.occupy("A", "");
    let ways = [
        ("E", "-w 5m"),
        ("B", "--wait"),
        ("D", "--wait=5m"),
        ("C", "--wait"),
    ];
    let standbys = ways.map(|(name, options)| arena.line_up(name, options, ""));
    assert_eq!(arena.owners("standbys"), ["E", "B", "D", "C"]);
    holder.terminate();
    for mut standby in standbys {
        standby.assert_exit(0);
    }
    assert_eq!(arena.log(), ["A", "E", "B", "D", "C"]);
}

pub fn a_higher_priority_goes_first_and_displaces_no_holder(arena: &Arena) {
    let mut holder = arena.occupy("A", "");
    let standbys = [("B", -1), ("C", 0), ("D", 5), ("E", 5)]
        .map(|(name, rank)| arena.line_up(name, &format!("--wait --priority {rank}"), ""));
    let status = arena.status();
    assert_eq!(status["holder"]["owner"], "A");
    assert_eq!(column(&status["standbys"], "priority"), [5, 5, 0, -1]);
    holder.terminate();
    for mut standby in standbys {
        standby.assert_exit(0);
    }
    assert_eq!(arena.log(), ["A", "D", "E", "C", "B"]);
}

pub fn a_caller_that_does_not_wait_is_refused_in_favour_of_the_first_standby(arena: &Arena) {
    // Standbys only poll for the end of a pause, so the caller usually finds the role still free.
    arena.expect(0, "pause job");
    let _standbys = ["B", "C"].map(|name| arena.line_up(name, "--wait --ttl 10m", IDLE));
    let jump = r#""$TENURE" resume job && "$TENURE" run job --priority 9 --json -- touch ran"#;
    let refusal = json(&arena.expect_of(75, jump).stderr);
    assert_eq!(refusal["error"], "held");
    assert_eq!(refusal["holder"]["owner"], "B");
    assert!(!arena.path("ran").exists());
    arena.await_word("B");
}

pub fn a_stopped_standby_is_passed_over_once_and_keeps_its_place(arena: &Arena) {
    let mut holder = arena.occupy("A", "");
    let mut stopped = arena.line_up("B", "--wait", "");
    let mut next = arena.line_up("C", "--wait", IDLE);
    let mut last = arena.line_up("D", "--wait", "");
    stopped.freeze();
    holder.terminate();
    arena.await_word("C");
    eventually("it can delay no further handover", || {
        arena.owners("standbys") == ["D"]
    });

    stopped.signal(Signal::CONT);
    eventually("it is back", || arena.owners("standbys") == ["B", "D"]);
    next.terminate();
    stopped.assert_exit(0);
    last.assert_exit(0);
    assert_eq!(arena.log(), ["A", "C", "B", "D"]);
}

pub fn a_killed_standby_keeps_nobody_out(arena: &Arena) {
    let mut holder = arena.occupy("A", "");
    drop(arena.line_up("B", "--wait", ""));
    holder.terminate();
    arena.attempt(0, "C", "");
    assert_eq!(arena.log(), ["A", "C"]);
    assert!(arena.owners("standbys").is_empty());
}

pub fn a_standby_that_gives_up_leaves_the_status_at_once(arena: &Arena) {
    let _holder = arena.occupy("A", "");
    let [mut first, second] = ["B", "C"].map(|name| arena.line_up(name, "--wait", ""));
    arena.attempt(75, "D", "-w 500ms");
    assert_eq!(arena.owners("standbys"), ["B", "C"]);
    first.terminate();
    let standbys = arena.status()["standbys"].take();
    assert_eq!(column(&standbys, "pid"), [second.child.id()]);
    assert!(standbys[0]["host"].is_string() && standbys[0]["since"].is_string());
}
