//! Large trees, and the kernel's limit on descriptors in flight.

use rustix::process::Signal;

use tenure_testkit::{LONG, Run, eventually};

use crate::hidden::open_arena;

#[test]
fn all_of_a_large_busy_tree_has_stopped_before_the_successor_starts() {
    let arena = open_arena();
    // Niced, so that the tests beside this one go on.
    let script = r#"mkfifo go; exec 3<> go
        for worker in $(seq 500); do (read line <&3; while [ -e log ]; do [ -e taken ] && say A; done) & done
        seq 500 >&3; say busy; wait"#;
    let holder = Run::spawn(&mut arena.command("nice -n 19", "--ttl 2s", script));
    arena.await_word("busy");
    let successor = arena.start("--wait --notify", "touch taken; work B");
    successor.await_standing_by();
    holder.signal(Signal::STOP);
    arena.await_work("B");
    assert_eq!(arena.count("A"), 0);
}

#[test]
fn a_user_holds_more_roles_than_the_soft_limit_on_files_and_is_told_of_the_hard_one() {
    let arena = open_arena();
    // A user of its own, since the kernel counts for each user.
    let user = "setpriv --reuid=64123 --regid=64123 --clear-groups";
    let run = |limit: &str, role: usize, script: &str| {
        let run =
            format!(r#"exec prlimit --nofile={limit} {user} "$TENURE" run role{role} {LONG}"#);
        Run::spawn(&mut arena.shell(&format!("{run} -- sh -c '. ./prelude; {script}'")))
    };
    let holders = Vec::from_iter((0..34).map(|role| run("32:1024", role, "say A; exec sleep 600")));
    eventually("all hold", || arena.count("A") == holders.len());
    let mut one_more = run("32:32", 99, "say B");
    one_more.assert_exit(74);
    assert!(
        one_more.stderr().contains("ulimit"),
        "{}",
        one_more.stderr()
    );
}
