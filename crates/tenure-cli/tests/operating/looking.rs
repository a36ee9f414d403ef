//! `status` and `watch`.

use tenure_testkit::{LONG, contents};

use super::*;

#[test]
fn the_table_is_aligned_and_says_who_holds_who_released_and_who_vanished() {
    let arena = Arena::new();
    crash(
        &arena,
        arena.holder(&format!("{LONG} --owner 東京"), "work A"),
    );
    arena.expect(0, "run done --owner ada -- true");
    fs::write(arena.path("store/.authority-lease-broken"), "{").unwrap();
    let table = arena
        .expect(
            0,
            r#"run a-long-name --reason 'an audit' -- "$TENURE" status"#,
        )
        .stdout;

    let rows = Vec::from_iter(table.lines());
    let expected = [
        ["ROLE", "STATE", "WHY"],
        ["a-long-name", "held", "its reason: an audit"],
        ["broken", "unjudgeable", "not valid JSON"],
        ["done", "free", "last held by ada"],
        ["job", "stale", "vanished without releasing"],
    ];
    assert_eq!(rows.len(), expected.len(), "{table}");
    for (row, [role, state, why]) in rows.iter().zip(expected) {
        assert!(
            row.starts_with(&format!("{role:<13}{state:<13}")),
            "{table}"
        );
        assert!(row.contains(why), "{table}");
    }
    // Each of those two letters is two columns wide, and three bytes long.
    assert_eq!(
        rows[4].find("the holder"),
        rows[0].find("WHY").map(|at| at + 2)
    );
}

#[test]
fn colour_is_for_terminals_and_yields_to_no_color() {
    let arena = Arena::new();
    let is_coloured = |settings: &str, on_terminal| {
        let status = format!(r#"env -i TERM=xterm {settings} "$TENURE" status --store store"#);
        let mut shell = arena.shell(&status);
        let shown = match on_terminal {
            true => tenure_testkit::on_terminal(shell),
            false => tenure_testkit::expect(0, &mut shell).stdout,
        };
        assert!(shown.contains("ROLE"));
        shown.contains('\u{1b}')
    };
    assert!(is_coloured("", true));
    assert!(!is_coloured("NO_COLOR=1", true) && !is_coloured("", false));
}

#[test]
fn here_succeeds_only_for_a_holder_on_this_host_and_status_writes_nothing() {
    let arena = Arena::new();
    arena.expect(3, "status job --here");
    let _holder = arena.holder("--ttl 1h --pulse 20m --owner someone@else", "work A");
    arena.expect(0, "status job --here");
    tenure_testkit::eventually("the holder has tidied up, and listens", || {
        arena.path(&format!("{RECORD}.wake")).exists()
    });
    let mut record = json(&arena.read(RECORD));
    record["host"] = "elsewhere".into();
    fs::write(arena.path(RECORD), record.to_string()).unwrap();

    let before = contents(&arena.path("store"));
    arena.expect(3, "status job --here");
    arena.expect(0, "status job");
    arena.expect(2, "status --here");
    assert_eq!(contents(&arena.path("store")), before);
}

#[test]
fn watch_prints_each_change_once_and_no_pulse() {
    let arena = Arena::new();
    let _watch = Run::spawn(&mut arena.tenure("watch job --json --interval 10ms > seen"));
    lines(&arena, "seen", 1);
    let holder = arena.holder(LONG, "work A");
    lines(&arena, "seen", 2);
    arena.await_work("A");
    drop(holder);
    lines(&arena, "seen", 3);
    fs::remove_file(arena.path(RECORD)).unwrap();
    let seen = lines(&arena, "seen", 4);
    let states = Vec::from_iter(seen.iter().map(|line| &line["state"]));
    assert_eq!(states, ["free", "held", "stale", "free"]);
}

#[test]
fn watch_ends_with_its_reader() {
    let arena = Arena::new();
    let first = arena
        .expect_of(0, r#""$TENURE" watch job | head -n 1"#)
        .stdout;
    assert!(first.contains("job free"), "{first}");
}
