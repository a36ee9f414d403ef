//! Ctrl-C, Ctrl-Z, `fg` and a hangup, on a real terminal.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::Command;

use rustix::process::Signal;

use tenure_testkit::{Arena, LONG, Run, SHORT, await_stopped, eventually, parent, signal};

const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";
/// Starts the job as an interactive shell would, logs how it stopped, and brings it back when told.
const JOB_CONTROL: &str = "set -m; $RUN; say stopped-$?; await fg; fg; say ended-$?";

/// What a shell logs for a job that Ctrl-Z has stopped.
const STOPPED: &str = if cfg!(target_os = "macos") {
    "stopped-146"
} else {
    "stopped-148"
};

/// A shell that leads a session on a terminal of its own.
struct Terminal {
    keyboard: File,
    shell: Run,
}

impl Terminal {
    /// Runs `session`, in which `$RUN` is `tenure run` of `script`.
    fn open(arena: &Arena, session: &str, options: &str, script: &str) -> Self {
        let (keyboard, device) = tenure_testkit::open_terminal();
        fs::write(
            arena.path("script"),
            format!(". ./prelude; note_pids; {script}"),
        )
        .unwrap();
        let session = session.replace(
            "$RUN",
            &format!(r#""$TENURE" run job {options} -- sh script"#),
        );
        let mut shell = Command::new("env");
        shell.args(["--default-signal", "setsid", "sh", "-c"]);
        shell.arg(format!(
            "exec <{device} >{device} 2>&1; . ./prelude; {session}"
        ));
        Self {
            keyboard,
            shell: Run::spawn(&mut arena.prepare(shell)),
        }
    }

    /// The terminal echoes a key after it has sent that key's signal.
    fn await_echo(&self, echo: &str) {
        let mut screen = Vec::new();
        while !screen.ends_with(echo.as_bytes()) {
            let mut byte = [0];
            (&self.keyboard).read_exact(&mut byte).unwrap();
            screen.extend(byte);
        }
    }

    fn press(&self, keys: &str) {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
    }
}

#[test]
fn ctrl_c_is_delivered_once() {
    let arena = Arena::new();
    let script = "trap 'say interrupted' INT; trap 'say marker' USR1; work A";
    let terminal = Terminal::open(&arena, "trap : INT; $RUN", LONG, script);
    arena.await_word("A");
    // Held back, so that a second SIGINT could not merge with the first.
    let wrapper = parent(arena.pid("watchdog"));
    signal(wrapper, Signal::STOP);
    await_stopped(wrapper);
    terminal.press(CTRL_C);
    arena.await_word("interrupted");
    signal(wrapper, Signal::CONT);
    signal(wrapper, Signal::USR1);
    arena.await_word("marker");
    arena.await_work("A");
    assert_eq!(arena.count("interrupted"), 1);
}

#[test]
fn ctrl_c_reaches_a_command_that_has_left_the_process_group() {
    let arena = Arena::new();
    let script = "exec setsid sh -c 'echo A >> log; exec sleep 600'";
    let terminal = Terminal::open(&arena, "trap : INT; $RUN; say ended-$?", LONG, script);
    arena.await_word("A");
    terminal.press(CTRL_C);
    arena.await_word("ended-130");
}

#[test]
fn ctrl_c_ends_the_script_around_the_run_too() {
    let arena = Arena::new();
    // Like bash, a shell with job control ends itself only if its child died of SIGINT.
    let mut terminal = Terminal::open(&arena, "set -m; $RUN; say went-on", LONG, "work A");
    arena.await_word("A");
    terminal.press(CTRL_C);
    terminal.shell.status();
    assert_eq!(arena.count("went-on"), 0);
    arena.start(LONG, "true").assert_exit(0);
}

#[test]
fn ctrl_z_stops_the_job_and_fg_gives_it_the_terminal_back() {
    let arena = Arena::new();
    let terminal = Terminal::open(
        &arena,
        JOB_CONTROL,
        LONG,
        "say A; read line; say got-$line; exit 6",
    );
    arena.await_word("A");
    terminal.press(CTRL_Z);
    arena.await_word(STOPPED);
    arena.touch("fg");
    terminal.press("hello\n");
    arena.await_word("ended-6");
    assert_eq!(arena.count("got-hello"), 1);
}

#[test]
fn ctrl_z_does_nothing_where_the_command_ignores_it_or_no_shell_could_continue_it() {
    for (session, trap) in [(JOB_CONTROL, "trap '' TSTP;"), ("exec $RUN", "")] {
        let arena = Arena::new();
        let script = format!("{trap} trap 'say marker' USR1; work A");
        let terminal = Terminal::open(&arena, session, LONG, &script);
        arena.await_word("A");
        terminal.press(CTRL_Z);
        terminal.await_echo("^Z");
        // A stopped wrapper would not pass this on. Twice, as it may stop just after the first.
        for count in 1..=2 {
            signal(parent(arena.pid("watchdog")), Signal::USR1);
            eventually("the signal is passed on", || arena.count("marker") == count);
        }
        arena.await_work("A");
        assert_eq!(arena.count(STOPPED), 0);
    }
}

#[test]
fn health_checks_pause_with_the_job() {
    // `top` answers Ctrl-Z with SIGSTOP.
    for trap in ["", "trap 'kill -STOP $$' TSTP;"] {
        let arena = Arena::new();
        let check = r#"'echo checked >> log; ! [ -e away ]'"#;
        let options = format!("{LONG} --health {check} --health-interval 20ms --health-retries 2");
        let script = format!("{trap} say A; until [ -e done ]; do read line; done; exit 6");
        let terminal = Terminal::open(&arena, JOB_CONTROL, &options, &script);
        arena.await_word("A");
        terminal.press(CTRL_Z);
        arena.await_word(STOPPED);
        arena.touch("away");
        // Time for many checks.
        arena.expect_of(
            0,
            "for turn in $(seq 30); do sleep 0.02; done; rm away; touch fg",
        );
        arena.await_work("checked");
        arena.touch("done");
        terminal.press("\n");
        arena.await_word("ended-6");
    }
}

#[test]
fn a_command_that_answers_ctrl_c_with_0_has_not_succeeded() {
    let arena = Arena::new();
    let session = "trap : INT; $RUN; say ended-$?";
    let terminal = Terminal::open(&arena, session, LONG, "trap 'exit 0' INT; work A");
    arena.await_word("A");
    terminal.press(CTRL_C);
    arena.await_word("ended-0");
    assert_eq!(crate::reporting::recorded(&arena), "stopped 0");
}

#[test]
fn the_keys_reach_what_the_command_has_left() {
    let arena = Arena::new();
    let options = format!("{LONG} --grace 1h");
    // Not `work`: a shell that is caught in `vfork` does not stop.
    let terminal = Terminal::open(
        &arena,
        JOB_CONTROL,
        &options,
        "sleep 600 & echo $! > left.pid",
    );
    terminal.await_echo("would not wait");
    terminal.press(CTRL_Z);
    arena.await_word(STOPPED);
    arena.touch("fg");
    eventually("it goes on", || {
        tenure_testkit::state(arena.pid("left")) == Some('S')
    });
    terminal.press(CTRL_C);
    eventually("it is released", || {
        arena
            .read("store/.authority-lease-job")
            .contains("exitCode")
    });
    assert_eq!(crate::reporting::recorded(&arena), "stopped 130");
}

/// Starts a job whose every moment of running shows in the log, and stops it with Ctrl-Z.
fn stopped_job(arena: &Arena, options: &str) -> Terminal {
    let terminal = Terminal::open(
        arena,
        JOB_CONTROL,
        options,
        "trap 'say A' CONT; say A; while :; do read line; done",
    );
    arena.await_word("A");
    terminal.press(CTRL_Z);
    arena.await_word(STOPPED);
    terminal
}

#[test]
fn fg_after_a_takeover_does_not_let_the_old_command_run() {
    let arena = Arena::new();
    let (_terminal, _standby) = (stopped_job(&arena, SHORT), arena.standby());
    arena.await_work("B");
    arena.touch("fg");
    // On macOS the job is over by now, and its `sh` has forgotten it.
    let is_forgotten = || tenure_testkit::PORTABLE && arena.count("ended-1") > 0;
    eventually("it has ended", || {
        arena.count("ended-76") > 0 || is_forgotten()
    });
    arena.assert_clean_takeover();
}

#[test]
#[cfg(all(target_os = "linux", not(tenure_portable)))] // On macOS, the job is killed at its deadline.
fn fg_long_after_the_ttl_goes_on_if_nobody_took_over() {
    let arena = Arena::new();
    let _terminal = stopped_job(&arena, "--ttl 2s");
    // Longer than the deadline and the further TTL together.
    std::thread::sleep(std::time::Duration::from_secs(5));
    arena.touch("fg");
    eventually("it goes on", || arena.count("A") > 1);
    arena.start(LONG, "true").assert_exit(75);
}

#[test]
fn a_hangup_reaches_the_command_of_a_session_leader() {
    let arena = Arena::new();
    let Terminal {
        keyboard,
        mut shell,
    } = Terminal::open(&arena, "exec $RUN", LONG, "trap 'exit 8' HUP; work A");
    arena.await_word("A");
    drop(keyboard);
    shell.assert_exit(8);
}

#[test]
fn a_wait_on_a_terminal_says_whom_it_waits_for() {
    let arena = Arena::new();
    let _holder = arena.holder(&format!("{LONG} --owner first"), "work A");
    let screen = tenure_testkit::on_terminal(arena.tenure("run job --wait=3s -- true"));
    assert!(screen.contains("waiting: role 'job' is held by first"));
}
