//! Several roles for one command, and nested claims that wait for each other.

use super::{IDLE, assert_contains, column};
use crate::{Arena, Run, SHORT, eventually, json};

fn start(arena: &Arena, words: &str, script: &str) -> Run {
    Run::spawn(
        arena
            .shell(&format!(r#"exec "$TENURE" run {words} -- sh -c "$0""#))
            .arg(format!(". ./prelude; {script}")),
    )
}

fn state(arena: &Arena, role: &str) -> serde_json::Value {
    json(
        &arena
            .expect_of(0, &format!(r#""$TENURE" status {role} --json; true"#))
            .stdout,
    )["state"]
        .clone()
}

pub fn roles_in_either_order_are_held_together_and_never_deadlock(arena: &Arena) {
    let script = r#"mkdir busy && "$TENURE" check job && "$TENURE" run port -- true && "$TENURE" run $TENURE_ROLE -- printenv TENURE_WITH > with-$TENURE_ROLE && rmdir busy"#;
    let orders = ["job --with port --wait", "port --with job --wait"];
    for mut run in [orders, orders]
        .as_flattened()
        .iter()
        .map(|it| start(arena, it, script))
        .collect::<Vec<_>>()
    {
        run.assert_exit(0);
    }
    let with = json(&arena.read("with-job"));
    assert_eq!(column(&with, "role"), ["port"]);
    assert!(column(&arena.report(0, "history port"), "epoch").contains(&with[0]["epoch"]));
}

pub fn a_refusal_keeps_no_role_and_uses_up_no_attempt(arena: &Arena) {
    let mut port = start(arena, "port", &format!("say P; {IDLE}"));
    arena.await_word("P");
    let options = "--with port --once key --attempts 1";
    assert_contains(&arena.attempt(75, "X", options), "role 'port' is held");
    assert_eq!(state(arena, "job"), "free");
    assert_eq!(arena.report(0, "history job"), json("[]"));

    // It keeps its first role alive for longer than its TTL.
    let mut waiter = arena.line_up("A", &format!("{options} --wait {SHORT}"), "");
    arena.attempt(75, "X", "--wait=4s");
    port.terminate();
    waiter.assert_exit(0);
    assert_eq!(arena.log(), ["P", "A"]);
}

pub fn a_request_to_stop_or_a_loss_of_any_role_ends_the_work(arena: &Arena) {
    let mut run = arena.occupy("A", "--with port");
    arena.report(0, "stop port");
    run.assert_exit(143);
    assert_eq!([state(arena, "job"), state(arena, "port")], ["free"; 2]);

    let mut run = arena.occupy("B", &format!("--with port {SHORT}"));
    run.freeze();
    start(arena, "port --wait", "").assert_exit(0);
    run.signal(rustix::process::Signal::CONT);
    run.assert_exit(76);
    assert_contains(&run.stderr(), "'port'");
}

pub fn of_nested_runs_that_wait_in_a_circle_exactly_one_is_refused(arena: &Arena) {
    let nest = |(outer, inner)| {
        let script = format!(
            r#"say held; await go; "$TENURE" run {inner} --wait --json -- true 2> said-{outer}; say exit-$?"#
        );
        start(arena, outer, &script)
    };
    let runs = [("a", "b"), ("b", "c"), ("c", "a")].map(nest);
    eventually("all hold their roles", || arena.count("held") == 3);
    arena.touch("go");
    for mut run in runs {
        run.assert_exit(0);
    }
    assert_eq!([arena.count("exit-0"), arena.count("exit-75")], [2, 1]);
    let refusal = json(&arena.expect_of(0, "grep -h deadlock said-*").stdout);
    assert_eq!(refusal["error"], "deadlock");
    for wait in [
        "'a' and waits for 'b'",
        "'b' and waits for 'c'",
        "'c' and waits for 'a'",
    ] {
        assert_contains(refusal["message"].as_str().unwrap(), wait);
    }
}

pub fn a_circle_among_the_runs_inside_one_tenure_is_broken_too(arena: &Arena) {
    let script = r#"nest() { "$TENURE" run $1 -- sh -c ". ./prelude; touch $1; await $2; \"\$TENURE\" run $2 --wait -- true"; say exit-$?; }
        nest job port & nest port job; wait"#;
    let mut run = start(arena, "job --with port", script);
    run.assert_exit(0);
    assert_eq!([arena.count("exit-0"), arena.count("exit-75")], [1, 1]);
    assert_contains(&run.stderr(), "holds 'port' and waits for 'job'");
}
