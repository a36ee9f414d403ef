//! A server's name that does not resolve for a while, and a resolver that hangs.

use std::fs;
use std::net::UdpSocket;

use tenure_system_tests::certificates::SERVER_NAME;
use tenure_system_tests::need_root;
use tenure_system_tests::server::loopback;
use tenure_testkit::{Arena, LONG, Run, eventually};

/// Writes the script `resolving`, which runs a command with the arena's `hosts` and `nsswitch.conf`.
/// The only name server is on this process's loopback address.
pub fn isolate_names(arena: &Arena) {
    need_root();
    let resolver = format!("nameserver {}\noptions timeout:30 attempts:5\n", loopback());
    fs::write(arena.path("resolv.conf"), resolver).unwrap();
    fs::write(arena.path("nsswitch.conf"), "hosts: files\n").unwrap();
    set_resolves(arena, false);
    arena.script(
        "resolving",
        r#"exec unshare --mount sh -c 'for it in hosts resolv.conf nsswitch.conf; do
            mount --bind $it /etc/$it || exit; done; exec "$@"' sh "$@""#,
    );
}

pub fn set_resolves(arena: &Arena, resolves: bool) {
    let line = format!("{} {SERVER_NAME}\n", loopback());
    fs::write(arena.path("hosts"), if resolves { &line } else { "" }).unwrap();
}

/// The arena's store must be reached by [`SERVER_NAME`].
pub fn assert_a_failing_resolver_is_an_outage(arena: &Arena) {
    static NAME_SERVER: std::sync::OnceLock<UdpSocket> = std::sync::OnceLock::new();
    NAME_SERVER.get_or_init(|| UdpSocket::bind((loopback(), 53)).unwrap());
    isolate_names(arena);
    let once = r#"./resolving "$TENURE" run job -- true"#;
    arena.expect_of(69, once);
    // That name server never answers, and the C library would wait for minutes.
    fs::write(arena.path("nsswitch.conf"), "hosts: files dns\n").unwrap();
    let mut hung = Run::spawn(&mut arena.shell(once));
    hung.assert_exit(69);

    fs::write(arena.path("nsswitch.conf"), "hosts: files\n").unwrap();
    let options = format!("{LONG} --wait");
    let mut standby = Run::spawn(&mut arena.command("./resolving", &options, "work A"));
    eventually("it says so", || {
        standby.stderr().contains("waiting for the store")
    });
    set_resolves(arena, true);
    arena.await_work("A");
    arena.expect_of(0, r#"./resolving "$TENURE" stop job"#);
    standby.assert_exit(143);
}
