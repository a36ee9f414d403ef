//! A store that hangs inside a system call: a second mount of it, whose FUSE server is stopped.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::Signal;

use tenure_system_tests::{need_program, need_root};
use tenure_testkit::{Arena, Run, await_stopped, eventually, state};

/// Declare it after the runs that use it: they cannot be reaped while it hangs.
struct Share {
    server: Run,
    point: PathBuf,
}

impl Share {
    fn mount(arena: &Arena) -> Self {
        need_root();
        need_program("bindfs");
        let point = arena.path("share");
        fs::create_dir(&point).unwrap();
        let device = || fs::metadata(&point).unwrap().dev();
        let before = device();
        let server = Run::spawn(
            &mut arena.shell("exec bindfs -f -o attr_timeout=0,entry_timeout=0 store share"),
        );
        eventually("bindfs has mounted", || device() != before);
        Self { server, point }
    }

    fn hang(&self) {
        self.server.signal(Signal::STOP);
        await_stopped(self.server.pid());
    }

    fn recover(&self) {
        self.server.signal(Signal::CONT);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let _ = self.server.child.kill();
        let _ = Command::new("umount").arg("-l").arg(&self.point).status();
    }
}

/// Runs `test` with a holder on a share that has just begun to hang.
fn with_hung_holder(options: &str, script: &str, test: impl FnOnce(&Arena, &Share, &mut Run)) {
    let arena = Arena::new();
    let mut holder;
    let share = Share::mount(&arena);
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
