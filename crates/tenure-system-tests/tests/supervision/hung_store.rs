//! A store that hangs inside a system call: a second mount of it, whose FUSE server is stopped.

use rustix::process::Signal;

use tenure_system_tests::share::{Share, UNCACHED};
use tenure_testkit::{Arena, Run, eventually, state};

/// Runs `test` with a holder on a share that has just begun to hang.
fn with_hung_holder(options: &str, script: &str, test: impl FnOnce(&Arena, &Share, &mut Run)) {
    let arena = Arena::new();
    let mut holder;
    let share = Share::mount(&arena, UNCACHED);
    holder = arena.holder(&format!("--store share {options}"), script);
    share.hang();
    test(&arena, &share, &mut holder);
}

#[test]
fn the_tree_stops_before_the_takeover_and_never_runs_again() {
    with_hung_holder(
        "--ttl 3s --health true --health-interval 100ms",
        "stubborn A; wait",
        |arena, share, holder| {
            let _standby = arena.standby();
            arena.await_work("B");
            share.recover();
            holder.assert_exit(76);
            arena.assert_clean_takeover();
        },
    );
}

#[test]
fn the_tree_goes_on_when_the_store_is_back_in_time() {
    with_hung_holder(
        "--ttl 5s",
        "say A; while :; do :; done",
        |arena, share, holder| {
            eventually("it says so", || holder.stderr().contains("suspended"));
            share.recover();
            eventually("it says so", || holder.stderr().contains("continues"));
            eventually("it runs", || state(arena.pid("command")) == Some('R'));
        },
    );
}

#[test]
fn signals_are_forwarded_meanwhile() {
    with_hung_holder(
        "--ttl 10m --pulse 20ms",
        "trap 'say asked' TERM; say A; while :; do :; done",
        |arena, _, holder| {
            holder.signal(Signal::TERM);
            arena.await_word("asked");
        },
    );
}
