use tenure_testkit::{LONG, contents};

use super::*;

#[test]
fn the_copy_is_whole_also_above_the_limit_of_a_record() {
    let arena = Arena::new();
    let garbage = "x".repeat(200_000);
    fs::write(arena.path(RECORD), &garbage).unwrap();
    let repaired = json(&arena.expect(0, "repair job --ttl 100ms --json").stdout);
    assert_eq!(arena.read(repaired["copy"].as_str().unwrap()), garbage);
    let statuses = json(&arena.expect(0, "status --json").stdout);
    assert!(matches!(&statuses.as_array().unwrap()[..], [only] if only["state"] == "free"));
}

#[test]
fn a_healthy_record_a_newer_format_and_a_symlink_are_refused() {
    let arena = Arena::new();
    arena.expect(2, "repair job");
    let holder = arena.holder(LONG, "work A");
    arena.expect(75, "repair job");
    crash(&arena, holder);
    for (code, plant) in [
        (2, ":"),
        (65, r#"echo '{"formatVersion": 2}' > $0"#),
        (65, "ln -sf ../prelude $0"),
    ] {
        arena.expect_of(0, &plant.replace("$0", RECORD));
        let before = contents(&arena.path("store"));
        arena.expect(code, "repair job");
        assert_eq!(contents(&arena.path("store")), before);
    }
}

#[test]
fn a_record_that_somebody_is_writing_to_is_left_alone() {
    let arena = Arena::new();
    fs::write(arena.path(RECORD), "garbage").unwrap();
    let mut repair = Run::spawn(&mut arena.tenure("repair job --ttl 30s"));
    eventually("it watches", || repair.stderr().contains("watching"));
    fs::write(arena.path(RECORD), "other garbage").unwrap();
    repair.assert_exit(69);
    assert_eq!(arena.read(RECORD), "other garbage");
    assert_eq!(contents(&arena.path("store")).len(), 1);
}
