//! Processes whose parent has gone, which macOS gives to launchd and not to the watchdog.

use rustix::process::Signal;

use tenure_testkit::{Arena, LONG, Run, signal};

/// An arena with `./worker`, which works as `A`, and ignores TERM.
fn arena_with_worker() -> Arena {
    let arena = Arena::new();
    arena.script("worker", "trap '' TERM; work A");
    arena
}

#[test]
fn a_stop_ends_the_worker_behind_a_shell_whichever_trace_of_the_tree_it_keeps() {
    for (trace, start) in [
        (
            "its parent",
            r#"exec 100<&-; env -u TENURE_TOKEN setsid ./worker"#,
        ),
        (
            "the descriptor",
            "(env -u TENURE_TOKEN setsid ./worker &); await never",
        ),
        (
            "the group and the token",
            "exec 100<&-; (./worker &); await never",
        ),
    ] {
        let arena = arena_with_worker();
        let script = format!("bash -c '. ./prelude; {start}; true'; true");
        let mut holder = arena.holder(&format!("{LONG} --grace 300ms"), &script);
        let _standby = arena.standby();
        arena.expect(0, "stop job");
        assert_eq!(holder.status().code(), Some(143), "{trace}");
        arena.assert_clean_takeover();
    }
}

#[test]
fn an_orphan_outside_the_tree_is_left_alone_although_it_has_the_variables() {
    let arena = Arena::new();
    let mut holder = arena.holder(LONG, "export -p | grep TENURE_ > saved; work A");
    let outsider = "while [ -e prelude ]; do say other; sleep 0.02; done";
    Run::spawn(&mut arena.shell(&format!(". ./saved; {outsider} &"))).assert_exit(0);
    arena.await_work("other");
    signal(holder.pid(), Signal::TERM);
    holder.assert_exit(143);
    arena.await_work("other");
}

#[test]
fn an_orphan_without_the_descriptor_joins_and_without_the_variables_does_not_wait_for_itself() {
    let arena = Arena::new();
    let member = r#"await go; "$TENURE" run job -- true; say joined-$?
        env -i "$TENURE" run job --store store --wait -- /bin/sh -c :; say waited-$?"#;
    arena.script("member", member);
    let mut run = arena.start(LONG, "bash -c './member 100<&- &'");
    run.await_stderr("is kept");
    arena.touch("go");
    run.assert_exit(0);
    assert_eq!(arena.log(), ["joined-0", "waited-75"]);
}
