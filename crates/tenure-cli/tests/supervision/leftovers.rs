//! What becomes of the processes that outlive the command.

use rustix::process::Signal;

use tenure_testkit::{Arena, LONG, Run, SHORT, eventually, signal, state};

use crate::reporting::recorded;

const WAITS: &str = "the role is kept for";
const LEAVES: &str = "left running outside the tenure";

/// An arena with `./daemon`, which works as `D`.
fn arena_with_daemon() -> Arena {
    let arena = Arena::new();
    // Not `work`, whose writes can keep the arena from being removed: nothing else ends a daemon.
    let script = "echo $$ > daemon.pid; while [ -e prelude ]; do say D; sleep 0.02; done";
    arena.script("daemon", script);
    arena
}

/// A run whose command has exited with 0, and has left a daemon and a job that works as `A`.
fn waiting(arena: &Arena, options: &str) -> Run {
    // Shells differ in what a job in the background does with INT.
    let run = arena.holder(
        options,
        "setsid ./daemon & await daemon.pid; (trap '' INT; work A) &",
    );
    run.await_stderr(WAITS);
    run
}

#[test]
fn unfinished_work_is_waited_for_under_the_role_and_then_the_key_is_done() {
    let arena = Arena::new();
    let script = "echo data | tee >(await go; cat > backup) > copy";
    let words = format!("run job --once d1 -- bash -c '. ./prelude; {script}'");
    let mut run = Run::spawn(&mut arena.tenure(&words));
    run.await_stderr(WAITS);
    arena.expect(75, "run job -- true");
    arena.touch("go");
    run.assert_exit(0);
    assert_eq!(arena.read("backup"), "data\n");
    assert_eq!(run.stderr().lines().count(), 1, "{}", run.stderr());
    assert_eq!(recorded(&arena), "succeeded 0");
}

#[test]
fn a_daemon_lives_on_outside_the_tenure_and_is_named() {
    for (script, code) in [
        ("setsid ./daemon &", 0),
        ("nohup ./daemon &", 0),
        ("(sleep 0.3; exec setsid ./daemon) &", 0),
        ("setsid ./daemon & exit 3", 3),
    ] {
        let arena = arena_with_daemon();
        let options = format!("{LONG} --grace 1h");
        let mut run = Run::spawn(&mut arena.command("env --default-signal", &options, script));
        run.assert_exit(code);
        let named = format!("(pid {})", arena.pid("daemon"));
        let names_it = |line: &&str| line.contains(LEAVES) && line.contains(&named);
        assert_eq!(
            run.stderr().lines().filter(names_it).count(),
            1,
            "{}",
            run.stderr()
        );
        arena.expect(0, "run job -- true");
        arena.await_work("D");
    }
}

#[test]
fn a_child_that_ignores_hangups_as_the_command_did_is_no_daemon() {
    let arena = arena_with_daemon();
    let run = Run::spawn(&mut arena.command("env --ignore-signal=HUP", LONG, "./daemon &"));
    run.await_stderr(WAITS);
}

#[test]
fn the_commands_own_program_keeps_the_role_however_it_detaches() {
    let direct = ["-- ./server", "-- sh server", "-c ./server"];
    // macOS does not name a process after the script that it executes.
    let indirect = ["-- ./launcher", "-- env ./link"].into_iter();
    for command in indirect.filter(|_| cfg!(target_os = "linux")).chain(direct) {
        let arena = Arena::new();
        arena.script(
            "server",
            r#"if [ "$1" ]; then work A; else setsid sh "$0" again & fi"#,
        );
        arena.script("launcher", "exec ./server");
        arena.expect_of(0, "ln -s server link");
        let mut run = Run::spawn(&mut arena.tenure(&format!("run job {LONG} {command}")));
        run.await_stderr(WAITS);
        let _standby = arena.standby();
        arena.await_work("A");
        arena.expect(0, "stop job");
        run.assert_exit(143);
        arena.assert_clean_takeover();
    }
}

#[test]
fn whatever_ends_the_rest_of_the_job_spares_the_daemon_and_leaves_the_key_undone() {
    for (how, code, outcome) in [
        ("stop", 143, "stopped"),
        ("TERM", 143, "stopped"),
        ("INT", 130, "stopped"),
        ("USR1", 128 + Signal::USR1.as_raw(), "failed"),
    ] {
        let arena = arena_with_daemon();
        let mut run = waiting(&arena, &format!("{LONG} --once d1 --grace 1h"));
        match how {
            "stop" => arena.expect(0, "stop job"),
            _ => arena.expect_of(0, &format!("kill -{how} {}", run.pid())),
        };
        run.assert_exit(code);
        assert_eq!(recorded(&arena), format!("{outcome} {code}"), "{how}");
        arena.await_work("D");
        arena.start("--once d1", "exit 9").assert_exit(9);
    }
}

#[test]
fn the_longest_hold_reaches_the_rest_of_the_job() {
    let arena = Arena::new();
    let mut run = arena.start("--max-hold 2s", "sleep 600 & echo $! > left.pid");
    run.assert_exit(124);
    assert_eq!(state(arena.pid("left")), None);
}

#[test]
fn a_daemon_survives_a_crash_and_delays_no_takeover() {
    for kills_wrapper in [true, false] {
        let arena = arena_with_daemon();
        let (run, _standby) = (waiting(&arena, LONG), arena.standby());
        let victim = if kills_wrapper {
            run.pid()
        } else {
            arena.pid("watchdog")
        };
        signal(victim, Signal::KILL);
        arena.assert_clean_takeover();
        arena.await_work("D");
    }
}

#[test]
fn the_deadline_reaches_the_rest_of_the_job_and_not_the_daemon() {
    let arena = arena_with_daemon();
    let (mut run, _standby) = (waiting(&arena, SHORT), arena.standby());
    run.signal(Signal::STOP);
    arena.assert_clean_takeover();
    arena.await_work("D");
    run.signal(Signal::CONT);
    run.assert_exit(76);
    arena.await_work("D");
}

#[test]
fn after_a_failure_the_rest_has_its_grace() {
    let arena = Arena::new();
    let mut run = arena.start("--grace 1h", "(await go; say sent) & exit 3");
    run.await_stderr(WAITS);
    arena.touch("go");
    run.assert_exit(3);
    assert_eq!(arena.log(), ["sent"]);
}

#[test]
fn a_command_that_was_ended_takes_its_daemons_along_and_has_not_succeeded() {
    for trap in ["", "trap 'exit 0' TERM;"] {
        let arena = arena_with_daemon();
        let script = format!("{trap} setsid ./daemon & await daemon.pid; work A");
        let mut run = arena.holder(&format!("{LONG} -o"), &script);
        run.signal(Signal::TERM);
        run.assert_exit(143);
        assert_eq!(state(arena.pid("daemon")), None);
        assert!(run.stderr().contains("ending what"), "{}", run.stderr());
    }
}

#[test]
fn close_leaves_everything_running() {
    let arena = arena_with_daemon();
    let mut run = arena.start(&format!("{LONG} -o"), "./daemon &");
    run.assert_exit(0);
    arena.expect(0, "run job -- true");
    arena.await_work("D");
    assert_eq!(run.stderr(), "");
}

#[test]
fn a_daemon_cannot_join_the_tenure_that_left_it() {
    let arena = Arena::new();
    arena.script(
        "daemon",
        r#"echo $$ > daemon.pid; await go; "$TENURE" run job -- true; say joined-$?"#,
    );
    let _run = waiting(&arena, LONG);
    arena.touch("go");
    let answer = || arena.log().into_iter().find(|it| it.starts_with("joined"));
    eventually("it has tried", || answer().is_some());
    assert_eq!(answer().unwrap(), "joined-75");
}

#[test]
fn a_nested_run_that_has_detached_is_still_the_job() {
    let arena = arena_with_daemon();
    let script = r#"setsid "$TENURE" run job -- ./daemon & await daemon.pid"#;
    let mut run = arena.start(LONG, script);
    run.await_stderr(WAITS);
    run.signal(Signal::TERM);
    run.assert_exit(143);
    assert_eq!(state(arena.pid("daemon")), None);
}

#[test]
fn a_health_check_goes_on_for_the_rest_and_is_no_part_of_it() {
    let arena = Arena::new();
    let check =
        "--health 'echo checked >> log; sleep 600' --health-interval 10ms --health-timeout 1h";
    let script = "(until grep -q checked log; do sleep 0.02; done) &";
    arena.start(check, script).assert_exit(0);
    assert_eq!(recorded(&arena), "succeeded 0");
}
