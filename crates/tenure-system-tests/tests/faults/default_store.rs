//! The default store among several users, and on a share that hangs.

use tenure_system_tests::need_root;
use tenure_system_tests::share::{Share, UNCACHED};
use tenure_testkit::{Arena, Run, binary};

const NOBODY: &str = "setpriv --reuid=65534 --regid=65534 --clear-groups";
const RUN: &str = "./tenure run job -- true";

fn arena() -> Arena {
    need_root();
    let arena = Arena::new();
    let setup = format!("chmod 755 .; cp {} tenure; mkdir home", binary().display());
    arena.expect_of(0, &setup);
    arena
}

fn at_home(script: &str) -> String {
    format!(r#"unset TENURE_STORE XDG_STATE_HOME; export HOME="$ARENA/home"; {script}"#)
}

#[test]
fn root_with_a_users_home_shares_the_store_with_them() {
    for variable in ["", r#"export XDG_STATE_HOME="$HOME/deep/state";"#] {
        let arena = arena();
        arena.expect_of(0, "chown 65534:65534 home");
        let turns = format!("{variable} umask 077; {RUN} && {NOBODY} {RUN} && {RUN}");
        arena.expect_of(0, &at_home(&turns));
        assert_eq!(
            arena.expect_of(0, "find home -type d -user root").stdout,
            ""
        );
    }
}

#[test]
fn a_user_whose_home_is_not_theirs_is_advised_to_name_a_store() {
    let failed = arena().expect_of(74, &at_home(&format!("{NOBODY} {RUN}")));
    assert!(
        failed.stderr.contains("--store or TENURE_STORE"),
        "{failed:?}"
    );
}

#[test]
fn another_default_store_that_hangs_does_not_hold_the_run_up() {
    let arena = arena();
    let mut run;
    let share = Share::mount(&arena, UNCACHED);
    share.hang();
    let login = format!(r#"HOME="$ARENA/share" XDG_STATE_HOME="$ARENA/home" exec {RUN}"#);
    run = Run::spawn(&mut arena.shell(&at_home(&login)));
    run.assert_exit(0);
}
