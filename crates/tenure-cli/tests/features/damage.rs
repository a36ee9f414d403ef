//! Files beside the record that cannot be used, and a directory that goes away.

use std::fs;

use tenure_testkit::features::{IDLE, assert_contains};
use tenure_testkit::{Arena, eventually};

const RECORD: &str = "store/.authority-lease-job";

fn damage(arena: &Arena, part: &str) {
    fs::write(arena.path(&format!("{RECORD}.{part}")), "{ not this").unwrap();
}

#[test]
fn where_no_ticket_can_be_written_standbys_contend_and_one_wins() {
    let arena = Arena::new();
    // A file in the place of the queue's directory stops root too.
    damage(&arena, "queue");
    let mut holder = arena.occupy("A", "");
    let script = "mkdir busy && await go && rmdir busy";
    let standbys = [(); 2].map(|()| arena.contend("B", "--wait -v", script));
    for standby in &standbys {
        standby.await_stderr("no ticket could be written");
    }
    holder.terminate();
    arena.await_word("B");
    arena.attempt(75, "X", "");
    arena.touch("go");
    for mut standby in standbys {
        standby.assert_exit(0);
    }
    assert_eq!(arena.log(), ["A", "B", "B"]);
}

#[test]
fn tickets_that_cannot_be_understood_keep_nobody_out() {
    let arena = Arena::new();
    let mut holder = arena.occupy("A", "");
    drop(arena.line_up("X", "--wait", ""));
    let garble = "for ticket in *; do echo '{' > $ticket; done; touch notes; mkdir folder";
    arena.expect_of(0, &format!("cd {RECORD}.queue && {{ {garble}; }}"));
    let mut standby = arena.line_up("B", "--wait", "");
    assert_eq!(arena.owners("standbys"), ["B"]);
    holder.terminate();
    standby.assert_exit(0);
    arena.attempt(0, "C", "");
    assert_eq!(arena.log(), ["A", "B", "C"]);
}

#[test]
fn a_damaged_pause_is_a_pause_until_resume() {
    let arena = Arena::new();
    damage(&arena, "pause");
    assert_contains(&arena.attempt(75, "X", ""), "cannot be understood");
    assert!(arena.status()["paused"].is_object());
    assert_eq!(arena.report(0, "resume job")["outcome"], "resumed");
    arena.attempt(0, "A", "");
    assert_eq!(arena.log(), ["A"]);
}

#[test]
fn a_damaged_key_list_refuses_only_claims_with_a_key_until_it_is_forgotten() {
    let arena = Arena::new();
    arena.attempt(0, "A", "--once v1");
    damage(&arena, "keys");
    assert_contains(&arena.attempt(65, "X", "--once v1"), "tenure forget");
    arena.attempt(0, "B", "");
    arena.expect(0, "prune --older-than 0");
    arena.attempt(65, "X", "--once v2 --wait");
    arena.expect(0, "forget job --all");
    arena.attempt(0, "C", "--once v1");
    assert_eq!(arena.log(), ["A", "B", "C"]);
}

#[test]
fn a_damaged_history_spoils_no_later_entry() {
    let arena = Arena::new();
    damage(&arena, "history");
    arena.attempt(0, "A", "");
    arena.attempt(0, "B", "");
    assert_eq!(arena.report(0, "history job")[1]["owner"], "A");
}

#[test]
fn prune_spares_stale_and_damaged_roles() {
    let arena = Arena::new();
    drop(arena.occupy("A", ""));
    eventually("it is stale", || arena.status()["state"] == "stale");
    fs::write(arena.path("store/.authority-lease-damaged"), "{").unwrap();
    let said = arena.expect(0, "prune --older-than 0 --forget-keys").stdout;
    assert_contains(&said, "nothing to remove");
    arena.expect(65, "status damaged");
    assert_eq!(arena.status()["holder"]["owner"], "A");
}

#[test]
fn epochs_grow_after_prune_although_the_clock_is_behind_them() {
    let arena = Arena::new();
    let epoch = || {
        let printed = arena.expect(0, "run job -- printenv TENURE_EPOCH").stdout;
        printed.trim().parse::<u64>().unwrap()
    };
    let now = epoch();
    let ahead = now + now / 10;
    let record = arena
        .read(RECORD)
        .replace(&now.to_string(), &ahead.to_string());
    fs::write(arena.path(RECORD), record).unwrap();
    assert_contains(
        &arena.expect(0, "prune --older-than 0").stdout,
        "removed job",
    );
    let left = tenure_testkit::contents(&arena.path("store"));
    assert!(
        left.keys().all(|it| !it.to_string_lossy().contains("job")),
        "{left:?}"
    );
    assert!(epoch() > ahead);
}

#[test]
fn a_standby_outlasts_trouble_with_its_directory_and_tells_of_it_once() {
    let arena = Arena::new();
    arena.expect(0, "pause job");
    let standby = arena.line_up("B", "--wait", IDLE);
    arena.expect_of(0, "mv store away && touch store");
    standby.await_stderr("waiting for the store");
    arena.expect_of(0, "rm store && mv away store");
    standby.await_stderr("the store works again");
    assert!(arena.log().is_empty());
    arena.expect(0, "resume job");
    arena.await_word("B");
    assert_eq!(standby.stderr().lines().count(), 2, "{}", standby.stderr());
}
