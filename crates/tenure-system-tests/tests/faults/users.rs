//! Root and ordinary users in one store.

use tenure_system_tests::need_root;
use tenure_testkit::{Arena, binary};

use super::{RECORD, killed_at, left_in_store};

const ROOT: &str = "";
const NOBODY: &str = "setpriv --reuid=65534 --regid=65534 --groups=4242";
const OTHER: &str = "setpriv --reuid=65533 --regid=65533 --groups=4242";

/// An arena with a copy of the binary, which all may reach.
fn open_arena(store_setup: &str) -> Arena {
    need_root();
    let arena = Arena::new();
    let setup = format!(
        "chmod 755 .; cp {} tenure; {store_setup}",
        binary().display()
    );
    arena.expect_of(0, &setup);
    arena
}

#[test]
fn they_take_turns_also_after_a_kill_half_way_into_the_guard() {
    for (store_setup, users) in [
        ("chmod 777 store", [ROOT, NOBODY, OTHER, NOBODY]),
        (
            "chgrp 4242 store; chmod 770 store",
            [ROOT, NOBODY, OTHER, NOBODY],
        ),
        (
            "chown 65534 store; chmod 700 store",
            [ROOT, NOBODY, ROOT, NOBODY],
        ),
    ] {
        for umask in ["022", "077"] {
            let arena = open_arena(store_setup);
            let run = |user, killer: &str| {
                format!("umask {umask}; {killer} {user} ./tenure run job --wait=30s -- true")
            };
            for turn in users.windows(2) {
                for (call, nth) in [("fchmod", 1), ("fchmod", 2), ("rename", 1), ("rename", 2)] {
                    let killer = killed_at(call, nth).replace("-b execve", "");
                    arena.shell(&run(turn[0], &killer)).output().unwrap();
                    arena.expect_of(0, &run(turn[1], ""));
                    let at = format!("{store_setup}, umask {umask}, {turn:?}, {call} {nth}");
                    assert_eq!(left_in_store(&arena), [RECORD], "{at}");
                }
            }
        }
    }
}

#[test]
fn a_sticky_store_explains_itself() {
    let arena = open_arena("chmod 1777 store");
    arena.expect(0, "run job -- true");
    let failed = arena.expect_of(74, &format!("{NOBODY} ./tenure run job -- true"));
    assert!(failed.stderr.contains("sticky bit"), "{}", failed.stderr);
    assert_eq!(left_in_store(&arena), [RECORD]);
}

#[test]
fn a_forbidden_store_is_an_io_error_and_doctor_says_how_to_mend_it() {
    for mode in ["755", "700"] {
        let arena = open_arena(&format!("chmod {mode} store"));
        let failed = arena.expect_of(74, &format!("{NOBODY} ./tenure run job -E 0 -- echo ran"));
        assert!(failed.stderr.contains("Permission denied") && failed.stdout.is_empty());
        let examined = arena.expect_of(74, &format!("{NOBODY} ./tenure doctor"));
        assert!(examined.stdout.contains("chmod 2775"), "{examined:?}");
    }
}

#[test]
fn a_fenced_write_into_a_setgid_directory_takes_its_group() {
    let arena = open_arena("install -d -m 2770 -g 4242 team");
    arena.expect(0, r#"run job -- "$TENURE" write team/report"#);
    assert_eq!(
        arena.expect_of(0, "stat -c %g team/report").stdout,
        "4242\n"
    );
}

#[test]
fn another_users_old_request_in_a_sticky_directory_keeps_nobody_from_stopping() {
    let arena = open_arena(&format!(
        "chmod 1777 store; {OTHER} sh -c 'echo old > store/{RECORD}.stop'"
    ));
    let script = format!(
        "{NOBODY} ./tenure run job -- sleep 300 & until ./tenure status job; do sleep 0.02; done
        {NOBODY} ./tenure stop job -w 50 && wait $!"
    );
    arena.expect_of(143, &script);
}

#[test]
fn a_fenced_write_fails_where_another_group_would_get_to_read() {
    let arena = open_arena("chmod 777 store; echo old > store/state; chgrp 100 store/state");
    let write = format!("{NOBODY} ./tenure run job -- ./tenure write store/state -- echo new");
    let failed = arena.expect_of(74, &format!("chmod 640 store/state; {write}"));
    assert!(failed.stderr.contains("group 100"), "{}", failed.stderr);
    assert_eq!(arena.read("store/state"), "old\n");
    let script = format!("chmod 664 store/state; {write} && stat -c %a store/state");
    assert_eq!(arena.expect_of(0, &script).stdout, "644\n");
}
