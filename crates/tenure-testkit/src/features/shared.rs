//! Readers and writers.

use super::slots::save_variables;
use super::{IDLE, assert_contains, column};
use crate::{Arena, SHORT, eventually};

pub fn readers_hold_together_and_a_writer_waits_for_all_of_them(arena: &Arena) {
    let mut readers = ["A", "B"].map(|name| save_variables(arena, name, "--shared"));
    assert_eq!(column(&arena.status()["holders"], "shared"), [true, true]);
    arena.attempt(75, "X", "");
    let _writer = arena.line_up("W", "--wait", IDLE);
    readers[0].terminate();
    assert_contains(&arena.attempt(75, "X", "-s"), "goes next to W");
    assert_eq!(arena.owners("holders"), ["B"]);

    readers[1].terminate();
    arena.await_word("W");
    arena.attempt(75, "X", "-s");
    arena.expect_of(76, r#". ./B.env; "$TENURE" check"#);
    assert_eq!(arena.count("X"), 0);
}

pub fn one_queue_serves_all_in_order_and_readers_next_to_each_other_go_in_together(arena: &Arena) {
    let mut first = arena.occupy("A", "-s");
    let meet = "touch in-$TENURE_SLOT; await in-0; await in-1";
    let standbys = [
        ("V", "", ""),
        ("R", "-s", meet),
        ("R", "-s", meet),
        ("W", "", ""),
        ("S", "-s", ""),
    ];
    let standbys = standbys
        .map(|(name, options, script)| arena.line_up(name, &format!("--wait {options}"), script));
    assert_eq!(
        column(&arena.status()["standbys"], "shared"),
        [false, true, true, false, true]
    );
    first.terminate();
    for mut standby in standbys {
        standby.assert_exit(0);
    }
    assert_eq!(arena.log(), ["A", "V", "R", "R", "W", "S"]);
}

pub fn a_writer_that_gives_up_lets_the_readers_in(arena: &Arena) {
    let _first = arena.occupy("A", "-s");
    let mut writer = arena.line_up("W", "--wait", "");
    let mut reader = arena.line_up("B", "-s --wait", "");
    assert_eq!(arena.log(), ["A"]);
    writer.terminate();
    reader.assert_exit(0);
    assert_eq!(arena.log(), ["A", "B"]);
}

pub fn a_writer_ends_the_tenures_of_frozen_readers_before_it_begins(arena: &Arena) {
    let readers = ["A", "B"].map(|name| save_variables(arena, name, &format!("-s {SHORT}")));
    readers.iter().for_each(|it| it.freeze());
    let check = r#"for name in A B; do (. ./$name.env; "$TENURE" check -q; say $?); done; say $TENURE_PREVIOUS"#;
    arena.contend("W", "--wait", check).assert_exit(0);
    assert_eq!(arena.log()[4..], ["W", "76", "76", "vanished"]);
    let outcomes = column(&arena.report(0, "history job"), "outcome");
    assert_eq!(outcomes, ["succeeded", "vanished", "vanished"]);
}

pub fn a_crowd_of_readers_and_writers_never_has_a_writer_beside_another(arena: &Arena) {
    let read = "touch reading-$$; test ! -e writing || say overlap; rm reading-$$";
    let write = "mkdir writing && ! ls | grep -q reading- && rmdir writing || say overlap";
    let crowd = [1, 0, 0, 1, 0, 0].map(|is_writer| match is_writer {
        1 => arena.contend("W", "--wait", write),
        _ => arena.contend("R", "-s --wait", read),
    });
    for mut contender in crowd {
        contender.assert_exit(0);
    }
    assert_eq!(["W", "R", "overlap"].map(|it| arena.count(it)), [2, 4, 0]);
    eventually("it is free", || arena.status()["state"] == "free");
}

pub fn a_plain_run_inside_a_shared_one_is_refused_and_a_shared_one_joins(arena: &Arena) {
    let script = r#""$TENURE" run job --wait -E 0 -- true 2> refusal; say plain-$?
        env -u TENURE_TOKEN "$TENURE" run job --wait -- true 2> /dev/null; say bare-$?
        "$TENURE" run job -s -- sh -c "test \$TENURE_TOKEN = $TENURE_TOKEN"; say shared-$?"#;
    arena.contend("A", "-s", script).assert_exit(0);
    assert_eq!(arena.log(), ["A", "plain-75", "bare-75", "shared-0"]);
    assert_contains(&arena.read("refusal"), "could never be alone");
}
