//! `--pidfile` and `--receipt` with the path of a file that is neither.

use std::fs;

use tenure_testkit::{Arena, LONG, contents};

const SETTINGS: &str = "port = 8080\n";

#[test]
fn it_is_refused_before_the_claim() {
    let arena = Arena::new();
    fs::write(arena.path("settings.toml"), SETTINGS).unwrap();
    for words in [
        "run job --pidfile settings.toml -- touch ran",
        "run job --pidfile pid --receipt settings.toml -- touch ran",
        "hold job --pidfile settings.toml",
    ] {
        let before = contents(&arena.path(""));
        assert!(
            arena
                .expect(2, words)
                .stderr
                .contains("settings.toml is not a")
        );
        assert_eq!(contents(&arena.path("")), before);
    }
}

#[test]
fn one_that_appears_during_the_wait_is_kept_too() {
    for flag in ["--pidfile", "--receipt"] {
        let arena = Arena::new();
        let _holder = arena.holder(LONG, "say A; await done");
        let mut standby = arena.start(&format!("--wait {flag} settings.toml"), "say B");
        standby.await_standing_by();
        fs::write(arena.path("settings.toml"), SETTINGS).unwrap();
        arena.touch("done");
        standby.assert_exit(2);
        assert_eq!(arena.read("settings.toml"), SETTINGS);
        assert_eq!(arena.log(), ["A"]);
    }
}
