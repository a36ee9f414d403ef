//! Standbys that a newer one, or an operator, makes leave.

use rustix::process::Signal;

use super::{IDLE, column};
use crate::{Arena, Run, eventually, json};

const NEWEST: &str = "--wait --supersede --json";

#[track_caller]
fn assert_refused(run: &mut Run, error: &str) {
    run.assert_exit(75);
    assert_eq!(json(run.stderr().lines().last().unwrap())["error"], error);
}

pub fn the_newest_drops_only_those_who_offered_that_and_have_no_higher_priority(arena: &Arena) {
    arena.expect(0, "run job --once done -- true");
    let mut holder = arena.occupy("A", NEWEST);
    let urgent = arena.line_up("U", &format!("{NEWEST} --priority 1 --reason hotfix"), "");
    let mut older = arena.line_up("B", NEWEST, "");
    let plain = arena.line_up("C", "--wait", "");
    let newest = arena.line_up("D", NEWEST, "");
    arena.attempt(0, "X", &format!("{NEWEST} --once done"));
    assert_refused(&mut older, "superseded");
    assert_eq!(column(&arena.status()["standbys"], "reason")[0], "hotfix");
    holder.terminate();
    for mut standby in [urgent, plain, newest] {
        standby.assert_exit(0);
    }
    assert_eq!(arena.log(), ["A", "U", "C", "D"]);
}

pub fn of_any_that_arrive_at_once_exactly_one_stays(arena: &Arena) {
    let mut holder = arena.occupy("A", "");
    let mut crowd = [(); 4].map(|()| arena.contend("N", NEWEST, ""));
    eventually("all but one have left", || {
        crowd
            .iter_mut()
            .filter_map(|it| it.child.try_wait().unwrap())
            .count()
            == 3
    });
    holder.terminate();
    let mut codes = crowd.each_mut().map(|it| it.child.wait().unwrap().code());
    codes.sort();
    assert_eq!(codes, [0, 75, 75, 75].map(Some));
    assert_eq!(arena.log(), ["A", "N"]);
}

pub fn a_standby_that_was_frozen_meanwhile_never_begins(arena: &Arena) {
    let mut holder = arena.occupy("A", "");
    let (mut old, mut unwanted) = (
        arena.line_up("B", NEWEST, ""),
        arena.line_up("C", "--wait --json", ""),
    );
    old.freeze();
    unwanted.freeze();
    assert_eq!(
        arena.report(0, "stop job --standby c")["outcome"],
        "cancelled"
    );
    holder.terminate();
    arena.attempt(0, "D", NEWEST);
    // Neither is undone by these.
    arena.report(0, "pause job");
    arena.report(0, "resume job");

    old.signal(Signal::CONT);
    unwanted.signal(Signal::CONT);
    assert_refused(&mut old, "superseded");
    assert_refused(&mut unwanted, "cancelled");
    assert_eq!(arena.log(), ["A", "D"]);
}

pub fn stop_cancels_the_standbys_of_one_owner_and_spares_the_holder(arena: &Arena) {
    let mut holder = arena.occupy("B", "");
    arena.expect(2, "stop job --standby B");
    let mut unwanted = [(); 2].map(|()| arena.line_up("B", "--wait --json", IDLE));
    let mut other = Run::spawn(
        arena
            .command("", "--wait", "say C")
            .env("TENURE_OWNER", "C"),
    );
    other.await_standing_by();
    let stopped = arena.report(0, "stop job --standby B");
    assert_eq!(column(&stopped["stopped"], "outcome"), ["cancelled"; 2]);
    unwanted
        .iter_mut()
        .for_each(|it| assert_refused(it, "cancelled"));
    assert_eq!(
        [arena.owners("holders"), arena.owners("standbys")],
        [["B"], ["C"]]
    );

    holder.terminate();
    other.assert_exit(0);
    arena.attempt(0, "B", "--wait");
    assert_eq!(arena.log(), ["B", "C", "B"]);
    // A standby that is frozen would learn of its cancellation only from the store.
    let pruned = arena.report(0, "prune --older-than 0s --dry-run");
    assert_eq!(pruned["removed"].as_array().map(Vec::len), Some(0));
}

pub fn the_work_learns_how_the_tenure_before_it_ended(arena: &Arena) {
    let tell = "say after-$TENURE_PREVIOUS";
    arena.start("", &format!("{tell}; exit 1")).assert_exit(1);
    arena.start("", tell).assert_exit(0);
    let vanishing = arena.start(crate::SHORT, &format!("{tell}; {IDLE}"));
    arena.await_word("after-succeeded");
    vanishing.signal(Signal::KILL);
    // It ends that tenure by one of its own, under which nothing is done.
    arena.report(0, "stop job");
    arena.start("", tell).assert_exit(0);
    assert_eq!(
        arena.log(),
        [
            "after-",
            "after-failed",
            "after-succeeded",
            "after-vanished"
        ]
    );
}
