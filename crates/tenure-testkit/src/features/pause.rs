//! Keeping a role empty.

use super::assert_contains;
use crate::{Arena, Run, eventually, json};

pub fn a_pause_spares_the_holder_and_lets_no_tenure_begin_until_resume(arena: &Arena) {
    let mut holder = arena.occupy("A", "");
    let mut early = arena.line_up("B", "--wait", "");
    arena.expect(0, "pause job --owner ops --reason 'disk swap'");
    let status = arena.report(0, "status job");
    assert_eq!(status["holder"]["owner"], "A");
    assert_eq!(status["paused"]["reason"], "disk swap");
    assert_contains(&arena.attempt(75, "X", "--slots 2"), "disk swap");

    assert_eq!(arena.report(0, "stop job")["outcome"], "stopped");
    holder.assert_exit(143);
    let refusal = json(&arena.attempt(75, "X", "--json"));
    assert_eq!(refusal["error"], "paused");
    assert_eq!(refusal["holder"]["owner"], "ops");
    let mut late = arena.line_up("C", "--wait", "");
    assert_eq!(arena.owners("standbys"), ["B", "C"]);
    assert_eq!(arena.log(), ["A"]);

    assert_eq!(arena.report(0, "resume job")["outcome"], "resumed");
    early.assert_exit(0);
    late.assert_exit(0);
    assert_eq!(arena.log(), ["A", "B", "C"]);
    assert_eq!(arena.report(0, "resume job")["outcome"], "not-paused");
}

pub fn a_pause_with_a_length_ends_by_itself(arena: &Arena) {
    arena.expect(0, "pause job --for 1h");
    let refusal = json(&arena.attempt(75, "X", "--json"));
    let left = refusal["freesInMs"].as_u64().unwrap();
    assert!((3_000_000..=3_600_000).contains(&left), "{refusal}");
    let mut standby = arena.line_up("B", "--wait", "");

    assert!(arena.report(0, "pause job --for 1s")["paused"]["until"].is_string());
    standby.assert_exit(0);
    assert_eq!(arena.log(), ["B"]);
    assert!(arena.status()["paused"].is_null());
}

pub fn after_pause_and_stop_nobody_works_whatever_claims_were_under_way(arena: &Arena) {
    let turns = r#"while kill -0 $PPID && [ ! -e over ]; do
        "$TENURE" run job --slots 2 -w 2m --pulse 500ms -- sh -c 'echo A >> log'
    done; true"#;
    let contenders = [(); 3].map(|()| Run::spawn(&mut arena.shell(turns)));
    eventually("they take turns", || arena.count("A") >= 4);
    arena.expect_of(
        0,
        r#""$TENURE" pause job && "$TENURE" stop job && say drained"#,
    );
    let has_worked = || arena.log().last().unwrap() != "drained";
    eventually("all wait", || {
        has_worked() || arena.owners("standbys").len() == 3
    });
    let has_worked = has_worked();

    arena.touch("over");
    arena.expect(0, "resume job");
    for mut contender in contenders {
        contender.assert_exit(0);
    }
    assert!(!has_worked, "somebody worked under the pause");
}
