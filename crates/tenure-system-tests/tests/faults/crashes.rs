//! A kill at every system call that changes the store.

use std::collections::BTreeSet;
use std::fs;

use tenure_testkit::{Arena, LONG, eventually};

use super::{RECORD, killed_at, left_in_store};

/// With `statx`, which follows each `mkdir` and each creation, a kill falls between any two changes.
const CALLS: [&str; 16] = [
    "fchmod",
    "fchown",
    "flock",
    "fsync",
    "link",
    "linkat",
    "mkdir",
    "mkdirat",
    "pwrite64",
    "rename",
    "renameat",
    "renameat2",
    "rmdir",
    "statx",
    "unlink",
    "write",
];

/// `victim` is given the words that kill it, and says whether they did. Gives the calls that were hit.
fn kill_everywhere(victim: impl Fn(&Arena, &str) -> bool) -> Vec<&'static str> {
    let mut hit = BTreeSet::new();
    for call in CALLS {
        for nth in 1.. {
            let arena = Arena::new();
            fs::write(arena.path("store/state"), "old").unwrap();
            if !victim(&arena, &killed_at(call, nth)) {
                break;
            }
            hit.insert(call);
            // The TTL is ten minutes, so nothing here is owed to it.
            arena.expect(0, "run job --wait=30s -- true");
            assert_eq!(left_in_store(&arena), [RECORD, "state"], "at {call} {nth}");
            assert!(["old", "new"].contains(&&*arena.read("store/state")));
        }
    }
    hit.into_iter().collect()
}

fn run_is_killed(arena: &Arena, killer: &str, script: &str) -> bool {
    let mut run = arena.command(
        &format!("sh -c 'umask 077; exec \"$@\"' - {killer}"),
        LONG,
        script,
    );
    !run.status().unwrap().success()
}

#[track_caller]
fn assert_covers(hit: &[&str], calls: &[&str]) {
    assert!(
        calls
            .iter()
            .all(|call| hit.iter().any(|it| it.starts_with(call))),
        "{hit:?}"
    );
}

#[test]
fn of_a_first_claim_and_its_release() {
    let hit = kill_everywhere(|arena, killer| run_is_killed(arena, killer, "true"));
    assert_covers(
        &hit,
        &["fchmod", "fsync", "mkdir", "pwrite", "renameat2", "rmdir"],
    );
}

#[test]
fn of_a_claim_in_place_and_its_release() {
    let hit = kill_everywhere(|arena, killer| {
        arena.expect(0, "run job -- true");
        run_is_killed(arena, killer, "true")
    });
    assert_covers(&hit, &["flock", "pwrite", "write"]);
    assert!(!hit.contains(&"rename"), "{hit:?}");
}

#[test]
fn of_a_takeover_two_pulses_and_the_release() {
    let until_pulsed =
        format!(r#"until grep -q '"beat":[2-9]' store/{RECORD}; do sleep 0.02; done"#);
    let hit = kill_everywhere(|arena, killer| {
        drop(arena.holder(LONG, "work A"));
        let is_stale = || arena.tenure("status job").output().unwrap().status.code() == Some(3);
        eventually("the first holder is gone", is_stale);
        run_is_killed(arena, killer, &until_pulsed)
    });
    assert_covers(
        &hit,
        &["fsync", "mkdir", "pwrite", "rename", "rmdir", "unlink"],
    );
}

#[test]
fn of_a_fenced_write() {
    let hit = kill_everywhere(|arena, killer| {
        let write = format!(r#"printf new | {killer} "$TENURE" write store/state"#);
        !arena.start(LONG, &write).status().success()
    });
    assert_covers(
        &hit,
        &["flock", "fsync", "mkdir", "pwrite", "rename", "rmdir"],
    );
}

#[test]
fn of_a_standby_whose_ticket_then_delays_nobody() {
    let hit = kill_everywhere(|arena, killer| {
        let mut holder = arena.holder(LONG, "work A");
        let mut standby = arena.command(killer, &format!("{LONG} -w 100ms"), "true");
        let is_killed = standby.output().unwrap().status.code() != Some(75);
        holder.terminate();
        let steps = arena.expect(0, "run job --wait -v -- true").stderr;
        assert!(!steps.contains("passing over"), "{killer}: {steps}");
        is_killed
    });
    assert_covers(&hit, &["flock", "mkdir", "pwrite", "rename"]);
}
