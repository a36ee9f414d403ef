//! A command that a message suggests works when it is pasted into another shell.

use tenure_testkit::{Arena, LONG, Run};

/// Runs the last command in backquotes, where no variable names the store.
#[track_caller]
fn paste(arena: &Arena, message: &str, more: &str) {
    let command = message.rsplit('`').nth(1).unwrap();
    let shell = r#"unset TENURE_STORE; export HOME="$ARENA" PATH="${TENURE%/*}:$PATH"; cd /"#;
    arena.expect_of(0, &format!("{shell}; {command} {more}"));
}

#[test]
fn for_any_role_key_and_store() {
    for role in ["job", "' -x'", r#""it's \$5""#] {
        let mut arena = Arena::new();
        arena.expect_of(0, "mkdir 'my $tore'");
        let store = arena.path("my $tore");
        arena.variables.push(("TENURE_STORE", store.into()));
        let run = |code, options: &str| arena.expect(code, &format!("run {role} {options}")).stderr;

        let words = format!("run {role} {LONG} -c '. ./prelude; say A; await never'");
        let mut holder = Run::spawn(&mut arena.tenure(&words));
        arena.await_word("A");
        paste(&arena, &run(75, "-- true"), "");
        holder.assert_exit(143);

        arena.expect(0, &format!("pause {role}"));
        paste(&arena, &run(75, "-- true"), "");
        run(1, "--once=-k --attempts 1 -- false");
        paste(&arena, &run(75, "--once=-k --attempts 1 -E 0 -- true"), "");
        run(0, "--once=-k --attempts 1 -- true");

        arena.expect_of(
            0,
            r#"for keys in my*/.a*.keys; do echo oops > "$keys"; done"#,
        );
        paste(&arena, &run(65, "--once v1 -- true"), "");
        arena.expect_of(
            0,
            r#"for keys in my*/.a*.keys; do echo oops > "${keys%.keys}"; done"#,
        );
        paste(&arena, &run(65, "-- true"), "--ttl 100ms");
        run(0, "--once v1 -- true");
    }
}

#[test]
fn a_damaged_role_that_is_listed_by_its_stem_is_repaired_by_that() {
    let arena = Arena::new();
    arena.expect(0, "run deploy/prod -- true");
    arena.expect_of(
        0,
        r#"for it in store/.a*.history; do echo oops > "${it%.history}"; done"#,
    );
    let listed = arena.report(0, "status")[0]["role"].to_string();
    arena.expect(65, &format!("status {listed}"));
    arena.expect(0, &format!("repair {listed} --ttl 100ms"));
    arena.expect(0, "run deploy/prod -- true");
}

#[test]
fn a_value_that_is_rejected_reaches_no_terminal_as_it_is() {
    let arena = Arena::new();
    let escape = r#""$(printf 'a\033]0;b\007\302\233')""#;
    for words in [
        "run job --ttl @ -- true",
        "run @ -- true",
        "run job --on-corrupt @ -- true",
        "run job --slots @ -- true",
        "run job --stop-signal @ -- true",
        "run job --once-per 1d --zone @ -- true",
        "run job --@ -- true",
        "run job @",
        "completions @",
        "@",
    ] {
        let mut command = arena.tenure(&words.replace('@', escape));
        let said = tenure_testkit::expect(2, command.env("CLICOLOR_FORCE", "1")).stderr;
        let is_raw = said.contains("\x1b]") || said.contains(['\x07', '\u{9b}']);
        assert!(!is_raw, "{words}: {said:?}");
    }
}
