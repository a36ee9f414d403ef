//! `tenure run` as the first process of a pid namespace.

use std::fs;

use rustix::process::{Pid, Signal};

use tenure_system_tests::need_root;
use tenure_testkit::{Arena, LONG, Run, eventually, signal};

const CONTAINER: &str = "unshare --pid --fork --kill-child --mount-proc";

fn children(parent: Pid) -> Vec<Pid> {
    let listed = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).unwrap();
    listed
        .split_whitespace()
        .map(|pid| Pid::from_raw(pid.parse().unwrap()).unwrap())
        .collect()
}

/// The container's pid 1, by its pid out here.
fn init(container: &Run) -> Pid {
    eventually("the container has started", || {
        !children(container.pid()).is_empty()
    });
    children(container.pid())[0]
}

#[test]
fn as_pid_1_it_forwards_and_a_standby_can_be_stopped() {
    need_root();
    let arena = Arena::new();
    let mut holder = Run::spawn(&mut arena.command(CONTAINER, LONG, "trap 'exit 7' TERM; work A"));
    arena.await_word("A");
    let mut standby = Run::spawn(&mut arena.command(CONTAINER, "--wait", "work B"));
    eventually("it stands by", || !children(init(&standby)).is_empty());
    for (container, code) in [(&mut standby, 143), (&mut holder, 7)] {
        signal(init(container), Signal::TERM);
        container.assert_exit(code);
    }
    assert_eq!(arena.count("B"), 0);
}

#[test]
fn as_pid_1_it_reaps_what_a_visitor_leaves() {
    need_root();
    let arena = Arena::new();
    let holder = Run::spawn(&mut arena.command(CONTAINER, LONG, "work A"));
    arena.await_word("A");
    let init = init(&holder);
    Run::spawn(&mut arena.shell(&format!(
        "nsenter -t {init} -p sh -c '. ./prelude; await done &'"
    )))
    .assert_exit(0);
    assert_eq!(children(init).len(), 2);
    arena.touch("done");
    eventually("the orphan is reaped", || children(init).len() == 1);
    arena.await_work("A");
}

#[test]
fn the_tree_is_found_where_proc_belongs_to_an_outer_namespace() {
    need_root();
    let arena = Arena::new();
    // The shell stays as pid 1, so the kernel does not end the tree for us.
    let container = r#"unshare --pid --fork --kill-child sh -c '. ./prelude; "$@" & await kill; kill -9 $!; await never' sh"#;
    let _holder = Run::spawn(&mut arena.command(container, LONG, "stubborn A; wait"));
    arena.await_word("A");
    let _standby = arena.standby();
    arena.touch("kill");
    arena.assert_clean_takeover();
}

#[test]
fn without_proc_the_role_is_kept_until_what_cannot_be_found_has_ended() {
    need_root();
    let arena = Arena::new();
    let container = r#"unshare --mount sh -c 'mount -t tmpfs none /proc && exec "$@"' sh"#;
    let script = "(while [ ! -e done ] && say A; do sleep 0.02; done) & exit 3";
    let mut holder =
        Run::spawn(&mut arena.command(container, &format!("{LONG} --grace 0"), script));
    arena.await_word("A");
    let _standby = arena.standby();
    arena.await_work("A");
    arena.touch("done");
    holder.assert_exit(3);
    arena.assert_clean_takeover();
}

#[test]
fn as_pid_1_it_releases_and_gives_daemons_their_grace_before_the_container_ends() {
    need_root();
    let arena = Arena::new();
    arena.script("mailer", "await go; say sent");
    let mut run = Run::spawn(&mut arena.command(CONTAINER, "--grace 1h", "setsid ./mailer &"));
    run.await_stderr("left running");
    arena.expect(0, "run job --wait -- touch go");
    run.assert_exit(0);
    assert_eq!(arena.log(), ["sent"]);

    let mut run = Run::spawn(&mut arena.command(CONTAINER, "--grace 0", "setsid sleep 600 &"));
    run.assert_exit(0);
    assert!(run.stderr().contains("first process"), "{}", run.stderr());
}
