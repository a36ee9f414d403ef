//! The store of a command that names none.

use std::process::Command;

use tenure_testkit::{Arena, LONG, Run, contents, expect, json};

const CRON: &str = "";
const LOGIN: &str = r#"XDG_STATE_HOME="$ARENA/state""#;
const WARNING: &str = "a default store of yours";

/// `tenure` with these words, for a user whose home is `home` in the arena.
fn tenure(arena: &Arena, variables: &str, words: &str) -> Command {
    arena.shell(&format!(
        r#"unset TENURE_STORE XDG_STATE_HOME; mkdir -p home
        exec env HOME="$ARENA/home" {variables} "$TENURE" {words}"#
    ))
}

fn holder(arena: &Arena, variables: &str) -> Run {
    let words = format!("run job {LONG} -c '. ./prelude; say A; await never'");
    let holder = Run::spawn(&mut tenure(arena, variables, &words));
    arena.await_word("A");
    holder
}

#[track_caller]
fn assert_names(stderr: &str, stores: [&str; 2]) {
    assert_eq!(stderr.matches(WARNING).count(), 1, "{stderr}");
    assert!(stores.iter().all(|it| stderr.contains(it)), "{stderr}");
}

const BOTH: [&str; 2] = ["/home/.local/state/tenure", "/state/tenure."];

#[test]
fn a_login_is_told_of_a_holder_from_cron_and_keeps_its_own_store() {
    let arena = Arena::new();
    let _cron = holder(&arena, CRON);
    let status = expect(3, &mut tenure(&arena, LOGIN, "status job"));
    assert_names(&status.stderr, BOTH);
    assert!(!arena.path("state").exists());
    for words in ["run job -- true", "hold job"] {
        assert_names(&expect(0, &mut tenure(&arena, LOGIN, words)).stderr, BOTH);
    }
    let as_json = expect(0, &mut tenure(&arena, LOGIN, "run job --json -- true")).stderr;
    let warning = as_json.lines().find(|line| line.contains(WARNING));
    assert_eq!(json(warning.unwrap())["event"], "warning");
}

#[test]
fn cron_is_told_of_a_holder_from_a_login() {
    let arena = Arena::new();
    expect(0, &mut tenure(&arena, CRON, "run job -- true"));
    let _login = holder(&arena, LOGIN);
    let stderr = expect(0, &mut tenure(&arena, CRON, "run job -- true")).stderr;
    assert_names(&stderr, ["/state/tenure,", "/home/.local/state/tenure."]);
}

#[test]
fn a_job_that_only_inherited_its_store_is_told_and_one_that_chose_it_is_not() {
    let arena = Arena::new();
    let _cron = holder(&arena, CRON);
    let stderr = |words: &str| expect(0, &mut tenure(&arena, CRON, words)).stderr;
    let nested = stderr(r#"run outer --store store -- "$TENURE" run job -- true"#);
    assert_names(&nested, ["/home/.local/state/tenure", "/store."]);
    assert_eq!(stderr("run job --store store -- true"), "");
    let mut chosen = tenure(&arena, "TENURE_STORE=store", "run job -- true");
    assert_eq!(expect(0, &mut chosen).stderr, "");
}

#[test]
fn a_free_role_and_a_second_name_of_one_store_give_no_warning() {
    let arena = Arena::new();
    expect(0, &mut tenure(&arena, CRON, "run job -- true"));
    let free = expect(0, &mut tenure(&arena, LOGIN, "run job -- true"));
    assert!(!free.stderr.contains(WARNING));

    let _cron = holder(&arena, CRON);
    arena.expect_of(0, "ln -s home/.local/state alias");
    let aliased = r#"XDG_STATE_HOME="$ARENA/alias""#;
    let refused = expect(75, &mut tenure(&arena, aliased, "run job -- true"));
    assert!(!refused.stderr.contains(WARNING));
}

#[test]
fn a_login_makes_nothing_at_home_and_a_refused_one_writes_nothing_there() {
    let arena = Arena::new();
    let _login = holder(&arena, LOGIN);
    assert!(contents(&arena.path("home")).is_empty());
    expect(0, &mut tenure(&arena, CRON, "run other -- true"));
    let before = contents(&arena.path("home"));
    expect(75, &mut tenure(&arena, LOGIN, "run job -- true"));
    expect(3, &mut tenure(&arena, LOGIN, "status other"));
    assert_eq!(contents(&arena.path("home")), before);
}

#[test]
fn without_a_usable_home_the_advice_is_to_name_a_store() {
    let arena = Arena::new();
    for (home, code) in [("HOME=/dev/null", 74), ("HOME=relative", 2)] {
        let stderr = expect(code, &mut tenure(&arena, home, "run job -- true")).stderr;
        assert!(stderr.contains("--store or TENURE_STORE"), "{stderr}");
    }
}
