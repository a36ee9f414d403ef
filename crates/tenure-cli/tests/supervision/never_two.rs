//! The old tree has stopped before the new one starts.

use std::fs;

use rustix::process::{Signal, kill_process_group};

use tenure_testkit::{Arena, LONG, Run, SHORT, await_stopped, eventually, signal, state};

/// A grandchild in a session of its own, which ignores all that can be ignored.
const TREE: &str = "stubborn A; wait";

#[test]
fn a_signal_that_ends_the_wrapper_or_the_command_ends_the_tree_first() {
    for (number, code) in [
        (Signal::KILL, None),
        (Signal::HUP, Some(129)),
        (Signal::QUIT, Some(131)),
        (Signal::TERM, Some(143)),
    ] {
        let arena = Arena::new();
        let mut command = arena.command(
            "env --default-signal",
            &format!("{LONG} --grace 300ms"),
            // bash, which is the `sh` of macOS, would ignore it.
            &format!("trap 'exit 131' QUIT; {TREE}"),
        );
        let mut holder = Run::spawn(&mut command);
        arena.await_word("A");
        let _standby = arena.standby();
        holder.signal(number);
        arena.assert_clean_takeover();
        assert_eq!(state(arena.pid("stubborn")), None);
        assert_eq!(holder.status().code(), code);
    }
}

#[test]
fn killing_the_whole_process_group_spares_the_watchdog() {
    let arena = Arena::new();
    let (holder, _standby) = (arena.holder(LONG, TREE), arena.standby());
    kill_process_group(holder.pid(), Signal::KILL).unwrap();
    arena.assert_clean_takeover();
}

#[test]
fn killing_all_that_is_called_tenure_spares_the_watchdog() {
    let arena = Arena::new();
    let (holder, _standby) = (arena.holder(LONG, TREE), arena.standby());
    let is_called_tenure = |pid: &_| tenure_testkit::names(*pid).contains("tenure");
    let own = [arena.pid("watchdog"), holder.pid()].into_iter();
    for pid in Vec::from_iter(own.filter(is_called_tenure)) {
        signal(pid, Signal::KILL);
    }
    arena.assert_clean_takeover();
}

#[test]
fn the_wrapper_ends_the_tree_when_the_watchdog_is_killed() {
    let arena = Arena::new();
    let (mut holder, _standby) = (arena.holder(LONG, TREE), arena.standby());
    signal(arena.pid("watchdog"), Signal::KILL);
    arena.assert_clean_takeover();
    holder.assert_exit(137);
    assert!(holder.stderr().contains("watchdog"), "{}", holder.stderr());
}

#[test]
fn with_both_killed_the_command_dies_and_its_children_keep_the_witness() {
    let arena = Arena::new();
    let (holder, _standby) = (arena.holder(LONG, TREE), arena.standby());
    for number in [Signal::STOP, Signal::KILL] {
        holder.signal(number);
        if number == Signal::STOP {
            await_stopped(holder.pid());
            signal(arena.pid("watchdog"), Signal::KILL);
        }
    }
    if tenure_testkit::PORTABLE {
        // No process dies with its parent there.
        signal(arena.pid("command"), Signal::KILL);
    }
    eventually("the command is dead", || {
        matches!(state(arena.pid("command")), None | Some('Z'))
    });
    arena.await_work("A");
    assert_eq!(arena.count("B"), 0);
    signal(arena.pid("stubborn"), Signal::KILL);
    arena.assert_clean_takeover();
}

#[test]
fn a_stopped_watchdog_is_continued() {
    let arena = Arena::new();
    let mut holder = arena.holder(LONG, "work A");
    signal(arena.pid("watchdog"), Signal::STOP);
    holder.signal(Signal::TERM);
    holder.assert_exit(143);
}

#[test]
fn a_stopped_wrappers_tree_is_suspended_before_the_takeover_and_killed_later() {
    let arena = Arena::new();
    let (mut holder, _standby) = (arena.holder(SHORT, TREE), arena.standby());
    holder.signal(Signal::STOP);
    arena.assert_clean_takeover();
    eventually("the tree is killed", || {
        state(arena.pid("stubborn")).is_none()
    });
    holder.signal(Signal::CONT);
    holder.assert_exit(76);
    arena.assert_clean_takeover();
}

#[test]
fn a_suspended_tree_goes_on_if_nobody_took_over() {
    let arena = Arena::new();
    let script = "sleep 600 & echo $! > paused.pid; kill -STOP $!; stubborn A; wait";
    let holder = arena.holder("--ttl 5s", script);
    await_stopped(arena.pid("paused"));
    holder.signal(Signal::STOP);
    await_stopped(arena.pid("command"));
    holder.signal(Signal::CONT);
    eventually("it says so", || holder.stderr().contains("continues"));
    arena.await_work("A");
    assert_eq!(
        state(arena.pid("paused")),
        Some('T'),
        "it was not ours to continue"
    );
}

#[test]
fn a_machine_that_slept_with_no_rival_carries_on() {
    let arena = Arena::new();
    let holder = arena.holder("--ttl 2s", "work A");
    let all = [holder.pid(), arena.pid("watchdog"), arena.pid("command")];
    for pid in all {
        signal(pid, Signal::STOP);
        await_stopped(pid);
    }
    // Longer than the deadline and the further TTL together.
    std::thread::sleep(std::time::Duration::from_secs(4));
    let record = || std::fs::read(arena.path("store/.authority-lease-job")).unwrap();
    let expired = record();
    all.into_iter()
        .rev()
        .for_each(|pid| signal(pid, Signal::CONT));
    tenure_testkit::eventually("it has pulsed again", || record() != expired);
    arena.await_work("A");
    arena.start(LONG, "work B").assert_exit(75);
}

#[test]
fn a_slow_shutdown_keeps_the_role_whatever_the_grace() {
    let arena = Arena::new();
    let mut holder = arena.holder(
        "--ttl 4s --grace 0",
        "trap 'sleep 5; say A; exit 7' TERM; work A",
    );
    let _standby = arena.standby();
    holder.signal(Signal::TERM);
    holder.assert_exit(7);
    arena.assert_clean_takeover();
}

#[test]
fn a_shutdown_does_not_outlast_the_lease_whatever_the_grace() {
    let arena = Arena::new();
    let holder = arena.holder(
        &format!("{SHORT} --grace 1h"),
        "trap 'say asked' TERM; work A",
    );
    let _standby = arena.standby();
    arena.expect(75, "stop job -w 0");
    arena.await_word("asked");
    holder.signal(Signal::STOP);
    arena.assert_clean_takeover();
}

#[test]
fn a_standby_that_is_told_to_stop_as_the_role_comes_free_starts_nothing() {
    for _ in 0..10 {
        let arena = Arena::new();
        let (mut holder, mut standby) = (
            arena.holder(LONG, "work A"),
            arena.start("--wait --notify", "trap '' TERM; say B"),
        );
        standby.await_standing_by();
        standby.signal(Signal::STOP);
        holder.signal(Signal::TERM);
        holder.assert_exit(143);
        standby.signal(Signal::TERM);
        standby.signal(Signal::CONT);
        standby.assert_exit(143);
        assert_eq!(arena.count("B"), 0);
        arena.start(LONG, "true").assert_exit(0);
    }
}

#[test]
fn what_the_command_leaves_behind_is_ended_before_the_release() {
    let arena = Arena::new();
    let script = "(trap 'say asked; exit' TERM; work polite) & stubborn A; await done; exit 3";
    let (mut holder, _standby) = (
        arena.holder(&format!("{LONG} --grace 2s"), script),
        arena.standby(),
    );
    arena.await_word("polite");
    arena.touch("done");
    holder.assert_exit(3);
    assert_eq!(state(arena.pid("stubborn")), None);
    assert_eq!(arena.count("asked"), 1);
    arena.assert_clean_takeover();
}

#[test]
fn a_tree_that_keeps_moving_to_new_processes_is_caught() {
    let arena = Arena::new();
    fs::write(
        arena.path("hop"),
        "echo A >> log && { sleep 0.002; sh ./hop & }",
    )
    .unwrap();
    let (holder, _standby) = (arena.holder(LONG, "sh ./hop; await never"), arena.standby());
    arena.await_work("A");
    holder.signal(Signal::KILL);
    arena.assert_clean_takeover();
}

#[test]
fn children_that_tenure_inherited_are_not_its_to_end() {
    let arena = Arena::new();
    let script = r#"work other & exec "$TENURE" run job -- sh -c '. ./prelude; note_pids; work A'"#;
    let mut holder = Run::spawn(&mut arena.shell(script));
    signal(arena.pid("watchdog"), Signal::KILL);
    holder.assert_exit(137);
    arena.await_work("other");
}

#[test]
fn nothing_that_the_command_does_to_its_descriptor_counts_as_its_death() {
    // macOS has no flock(1).
    let locking = ["flock -u 100", "flock -s 100"]
        .into_iter()
        .filter(|_| cfg!(target_os = "linux"));
    for misuse in locking.chain(["bash -c 'cat <&100'"]) {
        let arena = Arena::new();
        let holder = arena.holder(LONG, &format!("{misuse}; work A"));
        arena.start(LONG, "true").assert_exit(75);
        let _standby = arena.standby();
        holder.signal(Signal::KILL);
        arena.assert_clean_takeover();
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_lock_that_outlasts_a_deleted_record_outlasts_a_killed_wrapper_too() {
    let arena = Arena::new();
    let script = "grep -qs OFDLCK /proc/$PPID/fdinfo/* && ! grep -qs OFDLCK /proc/$$/fdinfo/*";
    arena.start(LONG, script).assert_exit(0);
}
