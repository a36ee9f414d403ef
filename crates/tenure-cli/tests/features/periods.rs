//! `--once-per`, and what the options for running once refuse.

use std::fs;

use jiff::{SignedDuration, Timestamp};
use tenure_testkit::features::{assert_contains, column};
use tenure_testkit::{Arena, contents, eventually};

/// An arena with a database of one time zone, five and a half hours east, so that the host needs none.
fn with_zone(name: &str) -> Arena {
    let mut arena = Arena::new();
    // TZif version 1: no transitions, and one type of local time.
    let counts = [0, 0, 0, 0, 1, 4].map(u32::to_be_bytes).concat();
    let file = [
        &b"TZif"[..],
        &[0; 16],
        &counts,
        &19_800_u32.to_be_bytes(),
        b"\0\0IST\0",
    ];
    let path = arena.path("zones").join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, file.concat()).unwrap();
    arena.variables.push(("TZDIR", arena.path("zones").into()));
    arena
}

#[test]
fn a_period_runs_once_and_begins_on_the_calendar_of_its_zone() {
    let mut arena = with_zone("Asia/Kolkata");
    // The host's own zone counts only for a role that has none.
    arena.variables.push(("TZ", "EST5".into()));
    arena.attempt(0, "A", "--once-per 100y");
    arena.attempt(0, "X", "--once-per '1200 months' --zone ' asia/kolkata '");
    arena.variables.push(("TZDIR", arena.path("store").into()));
    arena.attempt(0, "B", "--once-per 100y --once b");
    assert_eq!(arena.log(), ["A", "B"]);
    assert_eq!(
        column(&arena.report(0, "history job"), "key"),
        [
            "b@1999-12-31T18:30:00Z/1200mo",
            "2000-01-01T05:00:00Z/1200mo"
        ]
    );
}

#[test]
fn a_caller_that_is_refused_stores_no_zone() {
    let arena = Arena::new();
    let _holder = arena.occupy("A", "");
    arena.attempt(75, "X", "--once-per 1d");
    assert!(!arena.path("store/.authority-lease-job.zone").exists());
}

#[test]
fn the_period_is_that_in_which_the_call_began_and_the_next_runs_again() {
    let arena = Arena::new();
    let mut holder = arena.occupy("A", "");
    let mut standby = arena.line_up("B", "--wait --once-per 1s", "");
    let queued = Timestamp::now();
    eventually("that period is over", || {
        Timestamp::now() > queued + SignedDuration::from_secs(1)
    });
    holder.terminate();
    standby.assert_exit(0);
    let history = arena.report(0, "history job");
    let start = history[0]["key"].as_str().unwrap().strip_suffix("/1s");
    assert!(start.unwrap().parse::<Timestamp>().unwrap() <= queued);
    arena.attempt(0, "C", "--once-per 1s");
    assert_eq!(arena.log(), ["A", "B", "C"]);
}

#[test]
fn bad_options_are_named_and_nothing_is_run_or_written() {
    let arena = with_zone("Asia/Kolkata");
    let too_long = format!("--once {}", "k".repeat(201));
    for (options, named) in [
        ("--once-per 0", "--once-per"),
        ("--once-per often", "--once-per"),
        ("--once-per 1500ms", "whole number of seconds"),
        ("--once-per 1d --zone Mars/Olympus", "Mars/Olympus"),
        ("--once-per 1d --zone ../zones/Asia/Kolkata", "../zones"),
        ("--zone UTC", "--once-per"),
        ("--once v1 --offset 1h", "--once-per"),
        ("--once-per 1h --offset 1h", "shorter than its period"),
        ("--once-per 1h --offset 1.5s", "whole number"),
        ("--on-commit", "--once"),
        ("--once v1 --on-commit", "PostgreSQL"),
        ("--once v1 --zone UTC", "--once-per"),
        ("--once-per 1M", "ambiguous"),
        ("--once ''", "--once"),
        (&too_long, "200"),
        ("--attempts 1", "--once"),
        ("--once v1 --attempts 0", "--attempts"),
        ("--once v1 --slots 2", "leave --slots out"),
        ("--once-per 1d --slots 2", "leave --slots out"),
        ("--slots 0", "--slots"),
        ("--slots 1001", "1000"),
    ] {
        assert_contains(&arena.attempt(2, "X", options), named);
    }
    arena.expect(2, "hold job --once v1 --slots 2");
    assert!(arena.log().is_empty() && contents(&arena.path("store")).is_empty());
}

#[test]
fn the_command_is_told_its_own_key_and_no_other() {
    let arena = Arena::new();
    arena.script(
        "tell",
        r#"say "$1:$TENURE_KEY"; shift; [ $# = 0 ] || "$TENURE" run "$@""#,
    );
    arena.expect(0, "run job --once a -- ./tell outer job -- ./tell joined job --once b -- ./tell keyed other -- ./tell plain");
    assert_eq!(arena.log(), ["outer:a", "joined:a", "keyed:b", "plain:"]);
}
