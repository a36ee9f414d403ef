//! Contenders that are each pid 1 of a namespace of their own.

use tenure_system_tests::need_root;
use tenure_testkit::{Arena, LONG, Run, built, eventually, json};

const CONTAINER: &str = "unshare --pid --fork --mount-proc --kill-child";

#[test]
fn a_rival_is_refused_beside_a_live_holder_and_follows_a_killed_one_at_once() {
    need_root();
    let arena = Arena::new();
    let holder = Run::spawn(&mut arena.command(CONTAINER, LONG, "work A"));
    arena.await_word("A");
    let rival = format!(r#"{CONTAINER} "$TENURE" run job --json -- true"#);
    let refusal = json(&arena.expect_of(75, &rival).stderr);
    assert_eq!(
        [&refusal["holder"]["pid"], &refusal["requester"]["pid"]],
        [1, 1]
    );

    let _standby = Run::spawn(&mut arena.command(CONTAINER, "--wait", "work B"));
    arena.await_work("A");
    drop(holder);
    arena.assert_clean_takeover();
}

#[test]
fn a_live_drainer_keeps_its_lock_and_a_recreated_one_gets_it() {
    need_root();
    let arena = Arena::new();
    let drainer = format!(
        "exec {CONTAINER} {} store >> log",
        built("examples/drain").display()
    );
    let drains = |job| {
        arena.expect_of(0, &format!("echo {job} > job; mv job store"));
        arena.await_word(job);
    };
    let first = Run::spawn(&mut arena.shell(&drainer));
    drains("one");
    assert!(
        arena
            .expect_of(1, &drainer)
            .stderr
            .contains("(pid 1, drain)")
    );

    drop(first);
    let is_gone = || {
        arena
            .shell("flock -sn store/.drain-lock true")
            .status()
            .unwrap()
            .success()
    };
    eventually("the container is gone", is_gone);
    let _recreated = Run::spawn(&mut arena.shell(&drainer));
    drains("two");
}
