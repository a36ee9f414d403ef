//! The default store among several users, and stores that only look shared.

use tenure_system_tests::need_root;
use tenure_testkit::{Arena, binary};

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
fn root_does_not_take_in_the_xdg_store_of_a_user() {
    let arena = arena();
    let set_up = "mkdir -p state/tenure; chown -R 65534 state";
    let login = r#"export XDG_STATE_HOME="$ARENA/state""#;
    let users = format!("{NOBODY} ./tenure run job --store state/tenure -- true");
    arena.expect_of(
        0,
        &at_home(&format!("{set_up}; {login}; {users} && {RUN} && {users}")),
    );
    assert!(!arena.path("state/tenure").is_symlink());
}

#[test]
fn a_containers_first_process_needs_its_default_store_on_a_volume() {
    let arena = arena();
    // Its root is a mount of its own, whatever the temporary directory is on.
    let image = r#"mkdir -p root/proc root/home; cp tenure root; mount --bind root root
        for it in usr lib lib64 bin dev; do mkdir -p root/$it; mount --rbind /$it root/$it; done"#;
    let first = "HOME=/home unshare --pid --fork --root root --mount-proc /tenure run job";
    let in_container = |code, before: &str, options: &str| {
        let script = at_home(&format!("{image}; {before} {first} {options} -- true"));
        let mut command = arena.shell(r#"exec unshare --mount sh -ec "$0""#);
        tenure_testkit::expect(code, command.arg(script)).stderr
    };
    assert!(in_container(2, "", "").contains("--store or TENURE_STORE"));
    assert_eq!(in_container(0, "", "--store /home"), "");
    assert_eq!(in_container(0, "mount --bind home root/home;", ""), "");
}

#[test]
fn a_mount_point_that_is_not_mounted_is_no_store() {
    let arena = arena();
    let set_up = r#"mkdir -p 'my share/locks' store/locks
        printf '# note\nserver:/x %s/my\\040share/ nfs defaults 0 0\n' "$PWD" > fstab
        mount --bind fstab /etc/fstab"#;
    for store in ["'my share'", "'my share/locks'"] {
        let run = |code, before: &str| {
            let script = format!("{set_up}; {before} ./tenure run job --store {store} -- true");
            let mut command = arena.shell(r#"exec unshare --mount sh -ec "$0""#);
            tenure_testkit::expect(code, command.arg(script)).stderr
        };
        assert!(run(2, "").contains("is not mounted"));
        run(0, "mount --bind store 'my share';");
    }
}

#[test]
fn a_file_that_cannot_be_read_stops_only_its_own_role() {
    let arena = arena();
    let set_up = format!(
        "chown 65534 store; for role in a b c; do {NOBODY} ./tenure run $role -- true; done
        ./tenure pause a; chmod 600 store/.*-a.pause store/.*-b.history; chown 0 store/.*-[ab].*"
    );
    arena.expect_of(0, &set_up);
    let ask = |words| arena.expect_of(0, &format!("{NOBODY} ./tenure {words} --json"));
    let listed = tenure_testkit::json(&ask("status").stdout);
    assert_eq!(listed[0]["state"], "unjudgeable");
    let pruned = tenure_testkit::json(&ask("prune --older-than 0s").stdout);
    assert_eq!(pruned["removed"], serde_json::json!(["c"]));
}

#[test]
fn a_home_that_may_vanish_carries_no_store_off() {
    // A scratch home beside the user's own, and a container's beside a volume.
    for set_up in [
        r#"echo "root:x:0:0::$ARENA/real:/bin/sh" > passwd; mount --bind passwd /etc/passwd"#,
        "mount -t tmpfs none real",
    ] {
        let script = format!(
            r#"mkdir real; {set_up}; mkdir -p real/state/tenure
            ./tenure run job --once v1 --store real/state/tenure -- true
            XDG_STATE_HOME="$ARENA/real/state" ./tenure status
            ./tenure run job --once v1 -- false; rm -r home
            ./tenure run job --once v1 --store real/state/tenure -- false"#
        );
        let arena = arena();
        let mut command = arena.shell(r#"exec unshare --mount sh -ec "$0""#);
        tenure_testkit::expect(0, command.arg(at_home(&script)));
    }
}
