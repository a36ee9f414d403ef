//! Trees whose members cannot see each other: `hidepid`, other users and pid namespaces.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use tenure_system_tests::{need_program, need_root};
use tenure_testkit::{Arena, LONG, Run, SHORT, await_stopped, binary, eventually, signal, state};

const HIDEPID: &str =
    r#"unshare --mount sh -c 'mount -t proc -o hidepid=2 proc /proc && exec "$@"' sh"#;
const NOBODY: &str = "setpriv --reuid=65534 --regid=65534 --clear-groups";
/// A shell that may be executed but not read is not dumpable, and so is hidden, as are its forks.
/// The worker can be caught in `vfork`, where it never shows as stopped, so it has an idle sibling.
const HIDDEN_TREE: &str = "mkfifo idle; ./hidden-sh -c '. ./prelude
    read line <> idle & echo $! > grandchild.pid; work A & wait' & wait";

/// An arena that any user can work in.
pub fn open_arena() -> Arena {
    need_root();
    need_program("setpriv");
    let mut arena = Arena::new();
    let open_up = r#"cp "$0" tenure; cp /bin/sh hidden-sh; chmod -R a+rwX .; chmod 711 hidden-sh"#;
    tenure_testkit::expect(0, arena.shell(open_up).arg(binary()));
    fs::set_permissions(arena.path(""), PermissionsExt::from_mode(0o777)).unwrap();
    arena
        .variables
        .push(("TENURE", arena.path("tenure").into()));
    arena
}

fn hidden_holder(arena: &Arena, options: &str) -> Run {
    let script = format!("note_pids; {HIDDEN_TREE}");
    let holder = Run::spawn(&mut arena.command(&format!("{HIDEPID} {NOBODY}"), options, &script));
    arena.await_word("A");
    let look = format!(
        "{HIDEPID} {NOBODY} test -e /proc/{}",
        arena.pid("grandchild")
    );
    arena.expect_of(1, &look);
    holder
}

#[test]
fn hidden_processes_are_killed_when_the_wrapper_or_the_watchdog_is() {
    for kills_wrapper in [true, false] {
        let arena = open_arena();
        let (holder, _standby) = (hidden_holder(&arena, LONG), arena.standby());
        let victim = if kills_wrapper {
            holder.pid()
        } else {
            arena.pid("watchdog")
        };
        signal(victim, Signal::KILL);
        arena.assert_clean_takeover();
        assert_eq!(state(arena.pid("grandchild")), None);
    }
}

#[test]
fn hidden_processes_have_stopped_before_a_takeover() {
    let arena = open_arena();
    let (holder, _standby) = (hidden_holder(&arena, SHORT), arena.standby());
    holder.signal(Signal::STOP);
    arena.assert_clean_takeover();
}

#[test]
fn hidden_processes_are_suspended_and_go_on_or_before_linux_6_13_are_killed() {
    let arena = open_arena();
    let mut holder = hidden_holder(&arena, "--ttl 5s");
    holder.signal(Signal::STOP);
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let version = Vec::from_iter(release.split('.').take(2).flat_map(str::parse::<u32>));
    if version >= vec![6, 13] {
        await_stopped(arena.pid("grandchild"));
        holder.signal(Signal::CONT);
        arena.await_work("A");
    } else {
        eventually("it is killed", || state(arena.pid("grandchild")).is_none());
        holder.signal(Signal::CONT);
        holder.assert_exit(76);
    }
}

#[test]
fn a_member_that_cannot_see_its_ancestors_joins_by_the_descriptor() {
    let container = "unshare --pid --fork --mount-proc";
    for way in [container, &format!("{HIDEPID} {NOBODY}")] {
        let arena = open_arena();
        arena.script(
            "nested",
            &format!(r#"{way} "$TENURE" run job -- true; say $?"#),
        );
        arena
            .start(LONG, "./nested; bash -c './nested 100<&-'")
            .assert_exit(0);
        assert_eq!(arena.log(), ["0", "75"], "{way}");
    }
}

#[test]
fn a_member_of_another_user_or_namespace_that_sees_its_ancestors_needs_no_descriptor() {
    for way in [NOBODY, "unshare --pid --fork"] {
        let arena = open_arena();
        let nested = format!(r#"bash -c '{way} "$TENURE" run job -- true 100<&-'"#);
        arena.start(LONG, &nested).assert_exit(0);
    }
}

#[test]
fn without_proc_and_without_a_watchdog_the_role_is_kept_while_anything_lives() {
    let arena = open_arena();
    let blind = r#"unshare --mount sh -c 'mount -t tmpfs none /proc && exec "$@"' sh"#;
    let script = "note_pids; (while [ ! -e done ] && say A; do sleep 0.02; done) & wait";
    let mut holder = Run::spawn(&mut arena.command(blind, LONG, script));
    arena.await_word("A");
    let _standby = arena.standby();
    signal(arena.pid("watchdog"), Signal::KILL);
    arena.await_work("A");
    arena.touch("done");
    holder.assert_exit(137);
    arena.assert_clean_takeover();
}
