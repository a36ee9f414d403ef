//! What systemd hands to a service, and what it is told.

use rustix::process::Signal;

use tenure_testkit::{Arena, LONG, Run, eventually};

#[test]
fn variables_that_name_the_wrapper_name_the_command_and_others_stay() {
    let arena = Arena::new();
    let before = "env LISTEN_PID=$$ WATCHDOG_PID=$$ SYSTEMD_EXEC_PID=1";
    let script = r#"[ "$LISTEN_PID $WATCHDOG_PID $SYSTEMD_EXEC_PID" = "$$ $$ 1" ]"#;
    Run::spawn(&mut arena.command(before, "", script)).assert_exit(0);
}

#[test]
#[cfg(all(target_os = "linux", not(tenure_portable)))]
fn the_unique_id_of_the_listener_is_the_commands() {
    use rustix::process::{PidfdFlags, pidfd_open};
    let id = |pid| {
        let process = pidfd_open(pid, PidfdFlags::empty()).unwrap();
        rustix::fs::fstat(process).unwrap().st_ino.to_string()
    };
    let arena = Arena::new();
    let before = "env LISTEN_PID=$$ LISTEN_PIDFDID=$(await id; cat id)";
    let run =
        Run::spawn(&mut arena.command(before, "", "say $LISTEN_PIDFDID; note_pids; await never"));
    std::fs::write(arena.path("id.new"), id(run.pid())).unwrap();
    std::fs::rename(arena.path("id.new"), arena.path("id")).unwrap();
    assert_eq!(id(arena.pid("command")), arena.log()[0]);
}

#[test]
fn a_passed_descriptor_closes_when_the_command_closes_it() {
    let arena = Arena::new();
    arena.expect_of(0, "mkfifo passed");
    let mut reader = Run::spawn(&mut arena.shell("exec cat passed >> log"));
    let before = "3> passed env LISTEN_PID=$$ LISTEN_FDS=9";
    let _holder =
        Run::spawn(&mut arena.command(before, LONG, "echo reached >&3; exec 3>&-; work A"));
    reader.assert_exit(0);
    arena.await_work("A");
    assert_eq!(arena.count("reached"), 1);
}

#[test]
fn a_standby_is_ready_and_says_what_it_waits_for_and_then_what_it_holds() {
    let arena = Arena::new();
    let holder = arena.holder(&format!("{LONG} --owner first"), "work A");
    let standby = arena.start("--wait --notify", "work B");
    let waiting = standby.notification();
    let expected = "READY=1\nSTATUS=standing by: role 'job' is held by first";
    assert!(
        waiting.starts_with(expected) && waiting.lines().count() == 2,
        "{waiting}"
    );
    holder.signal(Signal::TERM);
    eventually("it says that it holds", || {
        standby.notification() == "READY=1\nSTATUS=holding role 'job'\n"
    });
}

#[test]
#[cfg(target_os = "linux")]
fn only_notify_uses_the_socket_which_may_have_an_abstract_name() {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixDatagram};
    let arena = Arena::new();
    let name = arena.path("notify").display().to_string();
    let socket = UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    socket.set_nonblocking(true).unwrap();
    for (flag, is_told) in [("", false), ("--notify", true)] {
        let mut run = arena.tenure(&format!("run job {flag} -- printenv NOTIFY_SOCKET"));
        let ran = tenure_testkit::expect(0, run.env("NOTIFY_SOCKET", format!("@{name}")));
        assert_eq!(ran.stdout, format!("@{name}\n"));
        assert_eq!(socket.recv(&mut [0; 100]).is_ok(), is_told);
    }
    assert_eq!(arena.expect(0, "run job --notify -- true").stderr, "");
}

#[test]
fn a_standby_answers_the_service_managers_watchdog() {
    let arena = Arena::new();
    let _holder = arena.holder(LONG, "work A");
    let before = "env WATCHDOG_PID=$$ WATCHDOG_USEC=60000";
    let standby = Run::spawn(&mut arena.command(before, "--wait --notify", "work B"));
    for _ in 0..5 {
        while standby.notification() != "WATCHDOG=1\n" {}
    }
}
