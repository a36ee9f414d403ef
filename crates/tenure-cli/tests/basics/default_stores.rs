//! The store of a command that names none.

use std::process::Command;

use tenure_testkit::features::{assert_contains, column};
use tenure_testkit::{Arena, LONG, Run, contents, expect, json};

const CRON: &str = "";
const LOGIN: &str = r#"XDG_STATE_HOME="$ARENA/state""#;
/// Where 13975cc kept the default store of that login.
const EARLIER: &str = "TENURE_STORE=state/tenure";

/// `tenure` with these words, for a user whose home is `home` in the arena.
fn tenure(arena: &Arena, variables: &str, words: &str) -> Command {
    arena.shell(&format!(
        r#"unset TENURE_STORE XDG_STATE_HOME; mkdir -p home
        exec env HOME="$ARENA/home" {variables} "$TENURE" {words}"#
    ))
}

fn start(arena: &Arena, variables: &str, options: &str, script: &str) -> Run {
    let words = format!("run job {LONG} {options} -c '. ./prelude; {script}'");
    Run::spawn(&mut tenure(arena, variables, &words))
}

fn holder(arena: &Arena, variables: &str) -> Run {
    let holder = start(arena, variables, "", "say A; await never");
    arena.await_word("A");
    holder
}

fn with_earlier_store() -> Arena {
    let arena = Arena::new();
    arena.expect_of(0, "mkdir -p state/tenure");
    arena
}

#[test]
fn a_login_and_cron_have_one_store() {
    let arena = Arena::new();
    expect(3, &mut tenure(&arena, LOGIN, "status job"));
    assert!(contents(&arena.path("home")).is_empty());
    let _login = holder(&arena, LOGIN);
    let refusal = expect(75, &mut tenure(&arena, CRON, "run job -- true"));
    assert_contains(&refusal.stderr, "/home/.local/state/tenure");
    assert!(!arena.path("state").exists());
}

#[test]
fn the_xdg_store_serves_where_the_home_cannot() {
    let arena = Arena::new();
    let _holder = holder(&arena, &format!("{LOGIN} HOME=/dev/null"));
    expect(75, &mut tenure(&arena, EARLIER, "run job -- true"));
}

#[test]
fn all_that_an_earlier_store_has_counts_for_every_caller() {
    let arena = with_earlier_store();
    let run = |code, variables, words| expect(code, &mut tenure(&arena, variables, words));
    run(0, CRON, "run job --owner cron --once at-home -- true");
    run(0, EARLIER, "run job --owner login --once earlier -- true");
    run(0, EARLIER, "pause other --reason swap");
    let far_ahead = r#"s/"epoch":[0-9]*/"epoch":4000000000000000/"#;
    let record = "state/tenure/.authority-lease-job";
    let set_up = format!("sed '{far_ahead}' {record} > edited; mv edited {record}");
    arena.expect_of(0, &format!("{set_up}; echo kept > state/tenure/report"));

    run(0, LOGIN, "status");
    assert!(arena.path("state/tenure").is_symlink());
    arena.expect_of(0, "rm -r state");
    assert_eq!(arena.read("home/.local/state/tenure/report"), "kept\n");
    run(0, CRON, "run job --once at-home -- false");
    run(0, CRON, "run job --once earlier -- false");
    assert_contains(&run(75, CRON, "run other -- true").stderr, "swap");
    let owners = column(&json(&run(0, CRON, "history job --json").stdout), "owner");
    assert!(owners.contains(&"cron".into()) && owners.contains(&"login".into()));
    run(
        0,
        CRON,
        "run job -c 'test $TENURE_EPOCH -gt 4000000000000000'",
    );
}

#[test]
fn a_holder_in_an_earlier_store_counts_and_so_does_its_success() {
    let arena = with_earlier_store();
    let run = |code, variables, words| expect(code, &mut tenure(&arena, variables, words));
    run(0, CRON, "run job --once at-home -- true");
    run(0, CRON, "pause job");
    let script = r#"say A; await go; "$TENURE" check && say finished"#;
    let mut holder = start(&arena, EARLIER, "--once v1", script);
    arena.await_word("A");
    run(75, LOGIN, "run job -- true");
    assert_contains(&run(0, CRON, "resume job").stdout, "no longer paused");
    run(0, CRON, "forget job at-home");
    run(75, CRON, "run job -- true");
    let mut standbys = ["--wait --once v1", "--wait"].map(|options| {
        let standby = start(&arena, CRON, options, "say B");
        let is_listed = || {
            run(0, CRON, "status job")
                .stdout
                .contains(&format!("pid {},", standby.pid()))
        };
        tenure_testkit::eventually("it stands by", is_listed);
        standby
    });
    // Whoever names the earlier store gets the default one meanwhile.
    run(0, CRON, "run other --once v1 -- true");
    run(0, EARLIER, "run other --once v1 -- false");

    arena.touch("go");
    holder.assert_exit(0);
    standbys.iter_mut().for_each(|it| it.assert_exit(0));
    run(0, CRON, "run job --once v1 -- false");
    run(1, CRON, "run job --once at-home -- false");
    assert_eq!(arena.log(), ["A", "finished", "B"]);
}

#[test]
fn a_holder_in_an_earlier_store_can_be_stopped_or_replaced() {
    for is_killed in [false, true] {
        let arena = with_earlier_store();
        let mut earlier = holder(&arena, EARLIER);
        expect(0, &mut tenure(&arena, LOGIN, "status job"));
        match is_killed {
            true => earlier.child.kill().unwrap(),
            false => drop(expect(0, &mut tenure(&arena, CRON, "stop job"))),
        }
        earlier.status();
        expect(0, &mut tenure(&arena, CRON, "run job --wait -- true"));
        let history = expect(0, &mut tenure(&arena, CRON, "history job --json"));
        let ending = if is_killed { "vanished" } else { "stopped" };
        let outcomes = column(&json(&history.stdout), "outcome");
        assert_eq!(outcomes, ["succeeded", ending]);
    }
}

#[test]
fn a_store_that_was_only_inherited_is_ambiguous_if_another_knows_the_role() {
    let arena = Arena::new();
    arena.expect_of(0, "mkdir named");
    let inside = |code, variables, inner: &str| {
        let words = format!(r#"run outer --store store -- "$TENURE" run middle -- {inner}"#);
        expect(code, &mut tenure(&arena, variables, &words)).stderr
    };
    for (variables, other) in [(CRON, "/state/tenure "), ("TENURE_STORE=named", "/named ")] {
        inside(0, variables, r#""$TENURE" run job -- true"#);
        expect(0, &mut tenure(&arena, variables, "run job -- true"));
        let refusal = inside(2, variables, r#""$TENURE" run job -- touch ran"#);
        assert_contains(&refusal, other);
        assert_contains(&refusal, "/store,");
        inside(0, variables, r#""$TENURE" run job --store store -- true"#);
        inside(
            0,
            variables,
            r#"env TENURE_STORE=named "$TENURE" run new -- true"#,
        );
    }
    assert!(!arena.path("ran").exists());
    let chosen = r#"run outer -- "$TENURE" run job -- true"#;
    expect(0, &mut tenure(&arena, "TENURE_STORE=store", chosen));
}

#[test]
fn without_a_usable_home_the_advice_is_to_name_a_store() {
    let arena = Arena::new();
    for (home, code) in [("HOME=/dev/null", 74), ("HOME=relative", 2)] {
        let stderr = expect(code, &mut tenure(&arena, home, "run job -- true")).stderr;
        assert!(stderr.contains("--store or TENURE_STORE"), "{stderr}");
    }
}

#[test]
fn callers_that_bring_a_store_in_at_once_lose_nothing() {
    let arena = with_earlier_store();
    let words = |role| format!("run role-{role} --wait --once v1 --");
    for role in 0..6 {
        expect(
            0,
            &mut tenure(&arena, EARLIER, &format!("{} true", words(role))),
        );
    }
    for _ in 0..2 {
        let call = |role| {
            Run::spawn(&mut tenure(
                &arena,
                LOGIN,
                &format!("{} false", words(role)),
            ))
        };
        for mut run in Vec::from_iter((0..6).chain(0..6).map(call)) {
            run.assert_exit(0);
        }
    }
    expect(0, &mut tenure(&arena, CRON, "status"));
    assert!(arena.path("state/tenure").is_symlink());
}

#[test]
fn deleting_the_whole_default_store_lets_no_rival_in_beside_its_holder() {
    let arena = Arena::new();
    let script = "trap \"sleep 0.5; say A; exit\" TERM; work A";
    let _holder = start(&arena, CRON, "", script);
    arena.await_word("A");
    arena.expect_of(0, "rm -r home/.local");
    let _rival = start(&arena, CRON, "--wait", "work B");
    arena.assert_clean_takeover();
}
