//! A turn of several commands.

use super::{IDLE, assert_contains, column};
use crate::{Arena, Ran, Run, eventually};

/// Takes a turn, and saves its variables in the file `turn`.
fn acquire(arena: &Arena, options: &str) {
    arena.expect(0, &format!("acquire job --owner T {options} > turn"));
}

#[track_caller]
fn step(arena: &Arena, code: i32, words: &str) -> Ran {
    arena.expect_of(code, &format!(r#". ./turn; "$TENURE" {words}"#))
}

fn start_step(arena: &Arena, words: &str) -> Run {
    Run::spawn(&mut arena.shell(&format!(r#". ./turn; exec "$TENURE" {words}"#)))
}

/// Starts a run that joins the turn, and waits until it has logged `J`.
fn join(arena: &Arena, script: &str) -> Run {
    let run = start_step(
        arena,
        &format!("run job -- sh -c '. ./prelude; say J; {script}'"),
    );
    arena.await_word("J");
    run
}

pub fn a_turn_keeps_rivals_out_between_its_steps_until_it_is_released(arena: &Arena) {
    acquire(arena, "--for 10m");
    assert_contains(&arena.attempt(75, "X", ""), "--force");
    let _standby = arena.line_up(
        "B",
        "--wait",
        &format!("say after-$TENURE_PREVIOUS; {IDLE}"),
    );
    step(arena, 0, "check");
    step(arena, 0, "acquire --extend");
    step(arena, 7, "run job -- sh -c 'exit 7'");
    step(arena, 0, "release");
    arena.await_word("after-released");
    for late in ["release job", "check", "acquire job --extend"] {
        step(arena, 76, late);
    }
    assert_eq!(arena.owners("holders"), ["B"]);
}

pub fn the_line_that_takes_a_turn_fails_unless_it_has(arena: &Arena) {
    let line = |options: &str| format!(r#"eval "$("$TENURE" acquire job {options})""#);
    for wrong in [
        "",
        "--for soon",
        "--for 1m -E 0",
        "--for 1m --once key",
        "--for 1m --with other",
    ] {
        arena.expect_of(2, &line(wrong));
    }
    let _holder = arena.occupy("A", "");
    arena.expect_of(75, &line("--for 1m"));
    let waiting = r#"eval "$(sh -c 'echo $$ > acquire.pid; exec "$TENURE" acquire job --for 1m --wait')" && say taken"#;
    let mut script = Run::spawn(&mut arena.shell(&format!("({waiting}); say over")));
    eventually("it stands by", || arena.owners("standbys").len() == 1);
    arena.expect_of(0, "kill -KILL $(cat acquire.pid)");
    script.assert_exit(0);
    assert_eq!(arena.log(), ["A", "over"]);
}

pub fn an_abandoned_turn_runs_out_unless_a_run_has_joined_it_or_it_was_made_longer(arena: &Arena) {
    acquire(arena, "--for 6s");
    let mut run = join(arena, "await go");
    // The standby's wait outlasts the turn's length.
    arena.attempt(75, "X", "--wait=7s");
    step(arena, 0, "acquire --extend --for 10m");
    assert_eq!(arena.status()["holder"]["ttlMs"], 600_000);
    step(arena, 0, "acquire --extend --for 1s");
    arena.touch("go");
    run.assert_exit(0);
    assert_eq!(arena.status()["holder"]["ttlMs"], 600_000);
    step(arena, 0, "release");

    acquire(arena, "--for 3s");
    arena
        .contend("B", "--wait", "say $TENURE_PREVIOUS")
        .assert_exit(0);
    assert_eq!(arena.log(), ["J", "B", "vanished"]);
    step(arena, 76, "acquire --extend");
}

pub fn release_waits_for_the_joined_runs_and_ends_nothing_that_was_only_joined(arena: &Arena) {
    acquire(arena, "--for 10m");
    let nested =
        r#"eval "$("$TENURE" acquire job --for 1m)" && "$TENURE" release && "$TENURE" check"#;
    arena.expect_of(0, &format!(". ./turn; {nested}"));
    step(arena, 2, r#"run job -- "$TENURE" release"#);

    let mut run = join(arena, r#"await go; "$TENURE" check; say check-$?"#);
    let mut release = start_step(arena, "release -v");
    release.await_stderr("waiting");
    assert_eq!(arena.owners("holders"), ["T"]);
    arena.touch("go");
    run.assert_exit(0);
    release.assert_exit(0);
    assert_eq!(arena.status()["state"], "free");

    arena
        .contend("A", "", &format!("{nested}; say inside-$?"))
        .assert_exit(0);
    assert_eq!(arena.log(), ["J", "check-0", "A", "inside-0"]);
}

pub fn stop_ends_the_joined_runs_and_only_force_frees_the_role(arena: &Arena) {
    acquire(arena, "--for 10m");
    let mut run = join(arena, IDLE);
    assert_contains(&arena.expect(75, "stop job --timeout 1s").stderr, "--force");
    run.assert_exit(143);
    for refused in ["check", "acquire --extend", "run job -- true"] {
        step(arena, 76, refused);
    }
    arena.attempt(75, "X", "");
    assert_eq!(arena.report(0, "stop job --force")["outcome"], "stopped");
    arena.attempt(0, "B", "");
    step(arena, 76, "release");
}

pub fn turns_can_be_shared(arena: &Arena) {
    let other = arena.report(0, "acquire job -s --for 10m");
    acquire(arena, "-s --for 10m");
    assert_eq!(other["env"]["TENURE_TOKEN"], other["token"]);
    assert_eq!(column(&arena.status()["holders"], "shared"), [true, true]);
    step(arena, 75, "acquire job --for 1m");
    step(arena, 0, "run job -s -- true");
    step(arena, 0, "release");
    assert_eq!(column(&arena.status()["holders"], "slot"), [0]);
}
