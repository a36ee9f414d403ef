//! Several holders of one role.

use super::{IDLE, assert_contains, column};
use crate::{Arena, Run, eventually};

/// Starts a holder, and waits until it has saved its variables in `NAME.env`.
pub(super) fn save_variables(arena: &Arena, name: &str, options: &str) -> Run {
    let script = format!("export -p | grep ' TENURE_' > {name}.env; say {name}-saved; {IDLE}");
    let run = arena.contend(name, options, &script);
    arena.await_word(&format!("{name}-saved"));
    run
}

pub fn there_are_as_many_holders_as_slots_and_a_standby_gets_the_one_that_is_freed(arena: &Arena) {
    let mut holders = ["A", "B", "C"].map(|name| save_variables(arena, name, "--slots 3"));
    let slots = "for name in A B C; do . ./$name.env; printf $TENURE_SLOT; done";
    assert_eq!(arena.expect_of(0, slots).stdout, "012");
    assert_eq!(column(&arena.status()["holders"], "slot"), [0, 1, 2]);
    assert_contains(&arena.attempt(75, "X", "--slots 3"), "all 3 are taken");

    let script = format!("say slot-$TENURE_SLOT; {IDLE}");
    let _standby = arena.line_up("D", "--slots 3 --wait", &script);
    holders[1].terminate();
    arena.await_word("slot-1");
    assert_eq!(arena.owners("holders"), ["A", "D", "C"]);
}

pub fn a_crowd_never_shares_a_slot(arena: &Arena) {
    let script = "mkdir busy-$TENURE_SLOT && await go && rmdir busy-$TENURE_SLOT";
    let crowd = [(); 6].map(|()| arena.contend("A", "--slots 2 --wait", script));
    eventually("each works or waits", || {
        arena.owners("standbys").len() + arena.count("A") >= 6
            && arena.path("busy-0").exists()
            && arena.path("busy-1").exists()
    });
    assert_eq!(arena.count("A"), 2);
    arena.touch("go");
    for mut contender in crowd {
        contender.assert_exit(0);
    }
    assert_eq!(arena.count("A"), 6);
}

pub fn each_slot_has_its_own_fence_and_stop_ends_one_or_all(arena: &Arena) {
    let mut holders = ["A", "B", "C"].map(|name| save_variables(arena, name, "--slots 3"));
    let fences = || {
        let check = r#"for name in A B C; do . ./$name.env; "$TENURE" check -q; echo $?; done"#;
        arena.expect_of(0, check).stdout
    };
    let stopped = arena.report(0, "stop job --slot 1");
    assert_eq!(column(&stopped["stopped"], "outcome"), ["stopped"]);
    holders[1].assert_exit(143);
    assert_eq!(fences(), "0\n76\n0\n");
    assert_eq!(arena.report(0, "stop job --slot 1")["outcome"], "not-held");

    let stopped = arena.report(0, "stop job");
    assert_eq!(column(&stopped["stopped"], "outcome"), ["stopped"; 2]);
    assert_eq!(fences(), "76\n76\n76\n");
    for holder in &mut holders {
        holder.assert_exit(143);
    }
}

pub fn a_tenure_begins_only_if_every_holder_admits_that_many(arena: &Arena) {
    let mut wide = ["A", "B"].map(|name| arena.occupy(name, "--slots 3"));
    arena.attempt(75, "X", "--slots 2");
    wide[0].terminate();
    assert_contains(&arena.attempt(75, "X", ""), "this claim does not");
    let mut narrow = arena.occupy("C", "--slots 2");
    assert_contains(&arena.attempt(75, "X", "--slots 3"), "admits only 2");
    assert_eq!(column(&arena.status()["holders"], "slots"), [2, 3]);

    let _plain = arena.line_up("D", "--wait", IDLE);
    narrow.terminate();
    wide[1].terminate();
    arena.await_word("D");
    assert_contains(&arena.attempt(75, "X", "--slots 3"), "admits nobody else");
    assert_eq!(arena.log(), ["A", "B", "C", "D"]);
}

pub fn stop_asks_as_few_holders_as_let_the_chosen_standby_in(arena: &Arena) {
    let _holders = ["A", "B", "C"].map(|name| arena.occupy(name, "--slots 3"));
    let _wide = arena.line_up("D", "--slots 3 --wait", IDLE);
    let _narrow = arena.line_up("E", "--slots 2 --wait", IDLE);
    assert_contains(
        &arena.expect(2, "stop job --to E --slot 1").stderr,
        "needs more",
    );
    assert_eq!(
        column(&arena.report(0, "stop job --to D")["stopped"], "outcome"),
        ["stopped"]
    );
    arena.await_word("D");
    assert_eq!(arena.owners("holders"), ["D", "B", "C"]);
    arena.report(0, "stop job --to E");
    arena.await_word("E");
    assert_eq!(arena.owners("holders"), ["D", "E"]);
}
