use std::fs;

use serde_json::json;
use tenure_testkit::{Arena, contents, json};

const RECORD: &str = "store/.authority-lease-job";

#[test]
fn wrong_usage_names_the_cause_and_touches_nothing() {
    let arena = Arena::new();
    for (words, expected) in [
        ("run a\u{7}b -- true", "is not a role"),
        ("run job", "COMMAND"),
        ("run job touch ran -- true", "put `--` before a command"),
        ("run job ./backup.sh", "put `--` before a command"),
        ("run job ls -l", "goes after `--`"),
        ("run job --ttl 1h 30m -- true", "as one word"),
        ("run job --pidfile a --receipt a -- true", "one file"),
        ("run job --ttl soon -- true", "like 500ms"),
        ("run job --ttl 1ms -- true", "from 100ms"),
        ("run job --ttl 3s --pulse 2s -- true", "a third of the TTL"),
        ("run job --store '' -- true", "empty"),
        ("run job --store ftp://x -- true", "no kind of store"),
        ("run job -n --wait -- true", "cannot be used with"),
        ("run job -E 256 -- true", "256"),
        ("check", "inside `tenure run"),
        ("write state", "inside `tenure run"),
    ] {
        let message = arena.expect(2, words).stderr;
        assert!(message.contains(expected), "{words}: {message}");
        let message = arena.expect(2, &format!("--json {words}")).stderr;
        assert_eq!(json(&message)["error"], "usage");
    }
    assert!(contents(&arena.path("store")).is_empty());
}

#[test]
fn a_store_that_is_missing_or_a_file_is_an_io_error() {
    let arena = Arena::new();
    for (store, expected) in [("typo", "does not exist"), ("log", "Name a directory")] {
        let failed = arena.expect(74, &format!("run job --wait --store {store} -- touch ran"));
        assert!(failed.stderr.contains(expected), "{}", failed.stderr);
        arena.expect(74, &format!("status --store {store}"));
    }
    assert!(!arena.path("ran").exists() && !arena.path("typo").exists());
}

#[test]
fn what_is_no_record_is_refused_and_left_alone() {
    for plant in [
        "mkfifo $0",
        "ln -s ../log $0",
        "mkdir $0",
        "head -c 70000 /dev/zero > $0",
        "printf '%0999d' 0 | tr 0 '[' > $0",
        ": > $0",
    ] {
        let arena = Arena::new();
        arena.expect_of(0, &plant.replace("$0", RECORD));
        let before = contents(&arena.path(""));
        let refused = arena.expect(65, "run job --wait --json -- touch ran");
        assert_eq!(json(&refused.stderr)["error"], "unjudgeable");
        let shown = arena.expect(65, "status job --json");
        assert_eq!(json(&shown.stdout)["state"], "unjudgeable");
        assert_eq!(contents(&arena.path("")), before, "{plant}");
    }
}

#[test]
fn control_characters_from_a_record_never_reach_a_terminal() {
    let arena = Arena::new();
    let (nasty, now) = ("\u{1b}[2J\u{9b}\r\u{7}\u{7f}", jiff::Timestamp::now());
    let record = json!({"pid": 1, "owner": nasty, "ownerToken": "t", "entrypoint": nasty,
                        "hint": nasty, "reason": nasty, "startedAt": now, "ttlMs": 3_600_000});
    fs::write(arena.path(RECORD), record.to_string()).unwrap();
    for (code, words) in [
        (75, "run job -- true"),
        (75, "run job --json -- true"),
        (0, "status"),
        (0, "status --json"),
    ] {
        let ran = arena.expect(code, words);
        let shown = ran.stdout + &ran.stderr;
        assert!(shown.contains("[2J"), "{shown}");
        assert!(!shown.contains(|c: char| c.is_control() && c != '\n'));
    }
}
