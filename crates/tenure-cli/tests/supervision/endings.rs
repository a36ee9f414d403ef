//! When tenure itself ends the command: a loss, a request, a time limit, a failing check.

use std::fs;

use tenure_testkit::{Arena, LONG, SHORT, eventually, state};

const POLITE: &str = "trap 'say asked; exit 0' TERM; work A";
const DEAF: &str = "trap 'say asked' TERM; work A";
const RECORD: &str = "store/.authority-lease-job";

#[test]
fn a_loss_is_never_reported_as_success() {
    let arena = Arena::new();
    let mut holder = arena.holder(LONG, POLITE);
    fs::remove_file(arena.path(RECORD)).unwrap();
    holder.assert_exit(76);
    assert_eq!(arena.count("asked"), 1);
}

#[test]
fn the_grace_of_a_lost_tenure_ends_at_its_deadline() {
    let arena = Arena::new();
    let mut holder = arena.holder(&format!("{SHORT} --grace 1h"), DEAF);
    fs::remove_file(arena.path(RECORD)).unwrap();
    holder.assert_exit(76);
}

#[test]
fn the_grace_of_a_lost_tenure_ends_when_a_successor_appears() {
    let arena = Arena::new();
    let mut holder = arena.holder(&format!("{LONG} --grace 1h"), DEAF);
    // In the same directory, a successor would wait for this holder.
    fs::rename(arena.path("store"), arena.path("old-store")).unwrap();
    fs::create_dir(arena.path("store")).unwrap();
    arena.await_word("asked");
    let _successor = arena.start(LONG, "work B");
    holder.assert_exit(76);
    arena.await_work("B");
}

#[test]
fn the_longest_hold_asks_then_kills_then_releases() {
    for script in [POLITE, DEAF] {
        let arena = Arena::new();
        let mut holder = arena.holder(&format!("{LONG} --max-hold 2s --grace 2s"), script);
        let _standby = arena.standby();
        holder.assert_exit(124);
        assert!(
            holder.stderr().contains("--max-hold"),
            "{}",
            holder.stderr()
        );
        assert_eq!(arena.count("asked"), 1);
        arena.assert_clean_takeover();
    }
}

#[test]
fn limits_that_are_not_reached_leave_the_exit_code_alone() {
    Arena::new()
        .start("--max-hold 1h --health false", "exit 5")
        .assert_exit(5);
}

#[test]
fn a_check_that_keeps_failing_gives_the_role_up() {
    let arena = Arena::new();
    let check = r#"'if [ -e ill ]; then echo failed >> log; exit 9; fi; echo "passed-$TENURE_ROLE" >> log'"#;
    let mut holder = arena.holder(
        &format!("{LONG} --health {check} --health-interval 20ms --health-retries 4"),
        POLITE,
    );
    let _standby = arena.standby();
    arena.await_work("passed-job");
    arena.touch("ill");
    holder.assert_exit(124);
    assert_eq!((arena.count("failed"), arena.count("asked")), (4, 1));
    assert!(
        holder.stderr().contains("exited with 9"),
        "{}",
        holder.stderr()
    );
    arena.assert_clean_takeover();
}

#[test]
fn a_check_that_hangs_is_killed_with_its_children() {
    let arena = Arena::new();
    let check = "'[ -e check.pid ] || { sleep 600 & echo $! > check.pid; wait; }'";
    let _holder = arena.holder(
        &format!("{LONG} --health {check} --health-interval 50ms --health-timeout 2s"),
        POLITE,
    );
    eventually("the check's child is gone", || {
        state(arena.pid("check")).is_none()
    });
    arena.await_work("A");
}

#[test]
fn failures_in_the_start_period_do_not_count_and_a_check_keeps_off_stdout() {
    let arena = Arena::new();
    let options = "--health 'echo failed | tee -a log; false' --health-interval 20ms --health-start-period 1h";
    let mut holder = arena.start(&format!("{options} > stdout"), "await done");
    arena.await_work("failed");
    arena.touch("done");
    holder.assert_exit(0);
    assert_eq!(fs::read_to_string(arena.path("stdout")).unwrap(), "");
}
