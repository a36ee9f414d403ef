//! Work that runs until it has succeeded, and then no more.

use rustix::process::Signal;

use super::assert_contains;
use crate::{Arena, SHORT, json};

pub fn a_key_that_has_succeeded_is_skipped_whatever_ran_since(arena: &Arena) {
    arena.attempt(0, "A", "--once v1");
    assert_eq!(arena.attempt(0, "X", "--once v1"), "");
    arena.attempt(0, "B", "--once V1");
    let _holder = arena.occupy("C", "");
    let skipped = json(&arena.attempt(0, "X", "--once v1 --json"));
    assert_eq!(skipped["event"], "already-done");
    arena.attempt(75, "X", "--once v2");
    assert_eq!(arena.log(), ["A", "B", "C"]);
}

pub fn replicas_wait_and_the_next_tries_after_a_failure(arena: &Arena) {
    let mut failing = arena.contend("A", "--once v1", "await fail; exit 9");
    arena.await_word("A");
    let script = "await finish; say finished";
    let mut replicas = ["B", "C", "D"].map(|name| arena.line_up(name, "--once v1 --wait", script));
    arena.touch("fail");
    failing.assert_exit(9);
    arena.await_word("B");
    assert_eq!(arena.owners("standbys"), ["C", "D"]);

    arena.touch("finish");
    for replica in &mut replicas {
        replica.assert_exit(0);
    }
    assert_eq!(arena.log(), ["A", "B", "finished"]);
}

pub fn an_exit_with_0_after_a_signal_or_a_stop_is_no_success(arena: &Arena) {
    let start = |name| {
        let script = format!("trap 'exit 0' TERM; say {name}; await never");
        let run = arena.contend("started", "--once v1", &script);
        arena.await_word(name);
        run
    };
    let mut signalled = start("A");
    signalled.signal(Signal::TERM);
    signalled.assert_exit(0);
    let mut stopped = start("B");
    arena.expect(0, "stop job");
    stopped.assert_exit(0);
    arena.attempt(0, "C", "--once v1");
    assert_eq!(arena.count("C"), 1);
}

pub fn attempts_are_limited_until_the_key_is_forgotten(arena: &Arena) {
    let twice = "--once v1 --attempts 2";
    for name in ["A", "B"] {
        arena.contend(name, twice, "exit 9").assert_exit(9);
    }
    let refusal = json(&arena.attempt(75, "X", &format!("{twice} --wait -E 0 --json")));
    assert_eq!(refusal["error"], "attempts");
    assert_contains(refusal["message"].as_str().unwrap(), "tenure forget");

    arena.expect(0, "forget job v1");
    arena.attempt(0, "C", "--once v1 --attempts 1");
    arena.attempt(0, "X", "--once v1 --attempts 1");
    assert_eq!(arena.log(), ["A", "B", "C"]);
}

pub fn an_attempt_counts_although_its_holder_crashed(arena: &Arena) {
    let at_most_once = "--once v1 --attempts 1";
    drop(arena.occupy("A", &format!("{SHORT} {at_most_once}")));
    let refusal = arena.attempt(75, "X", &format!("{at_most_once} --wait"));
    assert_contains(&refusal, "used up its attempts");
    assert_eq!(arena.log(), ["A"]);
}

pub fn a_replaced_holders_success_does_not_land(arena: &Arena) {
    let mut replaced = arena.hold(&format!("{SHORT} --once v1"));
    arena.await_event("acquired");
    replaced.freeze();
    arena
        .contend("B", "--once v1 --wait", "exit 9")
        .assert_exit(9);
    replaced.send("succeeded\n");
    replaced.signal(Signal::CONT);
    replaced.assert_exit(76);
    arena.attempt(0, "C", "--once v1");
    assert_eq!(arena.log(), ["B", "C"]);
}

pub fn a_nested_run_honours_its_own_key(arena: &Arena) {
    let steps = r#"step() { "$TENURE" run job --once $1 -- sh -c "echo $1 >> log; $2"; }
        step first && step whole && step second 'test -e mended'"#;
    arena.contend("A", "--once whole", steps).assert_exit(1);
    arena.touch("mended");
    arena.contend("B", "--once whole", steps).assert_exit(0);
    for key in ["first", "second", "whole"] {
        arena.attempt(0, "X", &format!("--once {key}"));
    }
    assert_eq!(
        arena.log(),
        ["A", "first", "whole", "second", "B", "whole", "second"]
    );
}

pub fn forget_lets_one_key_or_all_run_again(arena: &Arena) {
    let run_both = || ["A", "B"].map(|key| arena.attempt(0, key, &format!("--once {key}")));
    run_both();
    assert_eq!(arena.report(3, "forget job a")["outcome"], "unknown");
    assert_eq!(arena.report(0, "forget job B")["outcome"], "forgotten");
    run_both();
    arena.expect(0, "forget job --all");
    run_both();
    assert_eq!(arena.log(), ["A", "B", "B", "A", "B"]);
}

pub fn other_work_is_not_skipped_for_a_key_that_only_looks_like_its_own(arena: &Arena) {
    arena.expect(0, "run cus_aB3 --once january -- true");
    arena.expect(0, "run ' cus_aB3' --once january -- false");
    let spelled = arena.expect(2, "run cus_Ab3 --once january -E 0 -- true");
    assert_contains(&spelled.stderr, "'cus_aB3', and 'cus_Ab3'");

    arena.expect(0, "run job --once-per 100y -c 'true; echo A >> log'");
    arena.expect(0, "run job --once-per 100y -- true");
    let other = arena.expect(2, "run job --once-per 100y -E 0 -- touch ran");
    assert_contains(&other.stderr, "'true' has succeeded");
    assert_contains(&other.stderr, "this is 'touch'");
    for name in ["B", "C", "B", "C"] {
        arena.attempt(0, name, &format!("--once {name} --once-per 100y"));
    }
    assert_eq!(arena.log(), ["A", "B", "C"]);
}

pub fn a_roles_periods_follow_the_zone_of_its_first_caller(arena: &Arena) {
    let run = |zone: &str, name: &str| {
        let words = format!("run job --once-per 100y --once {name} -- true");
        crate::expect(0, arena.tenure(&words).env("TZ", zone));
        arena.report(0, "history job")[0]["key"].clone()
    };
    assert_eq!(run("IST-5:30", "a"), "a@1999-12-31T18:30:00Z/1200mo");
    assert_eq!(run("EST5", "b"), "b@1999-12-31T18:30:00Z/1200mo");
}
