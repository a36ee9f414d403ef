//! Choosing a successor, and ending a tenure whose holder does not answer.

use rustix::process::Signal;

use super::assert_contains;
use crate::{Arena, SHORT, eventually, expect};

pub fn stop_hands_over_to_the_chosen_standby_or_asks_nobody(arena: &Arena) {
    let mut holder = arena.occupy("A", "");
    let standbys = [
        ("B", "--wait --priority 9"),
        ("C", "--wait"),
        ("D", "--wait"),
    ]
    .map(|(name, options)| arena.line_up(name, options, ""));
    assert_contains(&arena.expect(2, "stop job --to nobody").stderr, "'nobody'");
    assert_eq!(arena.owners("holders"), ["A"]);
    assert_eq!(holder.stderr(), "");

    assert_eq!(arena.report(0, "stop job --to d")["holder"]["owner"], "A");
    holder.assert_exit(143);
    for mut standby in standbys {
        standby.assert_exit(0);
    }
    assert_eq!(arena.log(), ["A", "D", "B", "C"]);
}

pub fn stop_ends_a_vanished_tenure_so_that_its_late_writes_fail(arena: &Arena) {
    let mut holder = arena.hold(SHORT);
    let acquired = arena.await_event("acquired");
    let as_holder = |words| {
        let variables = acquired["env"].as_object().unwrap().iter();
        let mut command = arena.tenure(words);
        command.envs(variables.map(|(name, value)| (name, value.as_str().unwrap())));
        command
    };
    eventually("its fence is open", || {
        as_holder("check").output().unwrap().status.success()
    });
    holder.freeze();

    assert_eq!(arena.report(0, "stop job")["outcome"], "vanished");
    expect(76, &mut as_holder("check"));
    // A server store refuses every such write, with another code.
    assert!(!as_holder("write late").output().unwrap().status.success());
    assert!(!arena.path("late").exists());
    assert_eq!(arena.status()["state"], "free");
    assert_eq!(arena.report(0, "history job")[0]["outcome"], "vanished");

    holder.signal(Signal::CONT);
    holder.assert_exit(76);
}
