//! The command behaves as it would without tenure.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};

use rustix::process::{Signal, kill_process_group};

use tenure_testkit::{Arena, LONG, Run, await_stopped, eventually, signal, state};

#[track_caller]
fn stdout(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
    output.stdout
}

/// Asserts that a script prints the same whether `$RUN` is tenure or nothing, and returns that.
#[track_caller]
fn same_without_tenure(script: &str) -> String {
    let arena = Arena::new();
    let printed =
        |run| String::from_utf8(stdout(&mut arena.shell(&script.replace("$RUN", run)))).unwrap();
    let plain = printed("");
    assert_eq!(printed(r#""$TENURE" run job --"#), plain);
    plain
}

#[test]
fn arguments_pass_byte_for_byte() {
    let words = [&b"\xff\xfe"[..], b"", b"--wait", b"two words", b"--"].map(OsStr::from_bytes);
    let printed = stdout(
        Arena::new()
            .shell(r#""$TENURE" run job -- printf '[%s]' "$0" "$@""#)
            .args(words),
    );
    assert_eq!(printed, b"[\xff\xfe][][--wait][two words][--]");
}

#[test]
fn exit_codes_pass_through() {
    let arena = Arena::new();
    for (command, code) in [
        ("sh -c 'exit 42'", 42),
        ("sh -c 'kill -9 $$'", 137),
        ("./absent", 127),
        ("./log", 126),
        ("./store", 126),
    ] {
        let mut run =
            Run::spawn(&mut arena.shell(&format!(r#"exec "$TENURE" run job -- {command}"#)));
        run.assert_exit(code);
        assert_eq!(
            run.stderr().contains(command),
            command.starts_with("./"),
            "{}",
            run.stderr()
        );
    }
}

#[test]
fn pipelines_flow_and_break() {
    assert_eq!(
        same_without_tenure("printf 'a\\nb\\n' | $RUN tr a-z A-Z | tail -n 1"),
        "B\n"
    );
    assert_eq!(
        same_without_tenure("{ $RUN yes; echo $? > code; } | head -n 1; cat code"),
        "y\n141\n"
    );
}

#[test]
fn the_reader_sees_the_end_when_the_command_closes_stdout() {
    let arena = Arena::new();
    let mut run = Run::spawn(
        arena
            .command("", LONG, "echo last; exec >&-; await never")
            .stdout(Stdio::piped()),
    );
    let mut pipe = run.child.stdout.take().unwrap();
    let reader = std::thread::spawn(move || pipe.read_to_end(&mut Vec::new()).unwrap());
    eventually("the pipe is closed", || reader.is_finished());
    assert_eq!(reader.join().unwrap(), 5);
}

#[test]
#[cfg(all(target_os = "linux", not(tenure_portable)))] // It reads them from /proc.
fn the_signal_mask_and_ignored_signals_are_inherited() {
    let states = [
        "--default-signal",
        "--ignore-signal=PIPE,CHLD,HUP,TTOU --block-signal=USR1,TERM",
    ]
    .map(|flags| {
        same_without_tenure(&format!(
            "env {flags} $RUN grep -E '^Sig(Blk|Ign)' /proc/self/status"
        ))
    });
    assert_ne!(states[0], states[1]);
}

#[test]
fn the_only_new_descriptor_is_the_witness_and_it_is_out_of_the_way() {
    let listed = |run| {
        let list = format!("{run} ls /dev/fd 5< log");
        let numbers = String::from_utf8(stdout(&mut Arena::new().shell(&list))).unwrap();
        std::collections::BTreeSet::from_iter(numbers.lines().map(|it| it.parse::<u32>().unwrap()))
    };
    let (with, without) = (listed(r#""$TENURE" run job --"#), listed(""));
    let new = Vec::from_iter(with.symmetric_difference(&without));
    assert!(matches!(new[..], [number] if *number >= 100), "{new:?}");
}

#[test]
fn signals_are_forwarded() {
    let arena = Arena::new();
    let signals = [
        Signal::HUP,
        Signal::INT,
        Signal::QUIT,
        Signal::USR1,
        Signal::USR2,
        Signal::ALARM,
        Signal::TERM,
        Signal::WINCH,
    ];
    let traps: String = signals
        .iter()
        .map(|signal| format!("trap 'say {0}' {0}; ", signal.as_raw()))
        .collect();
    let holder =
        Run::spawn(&mut arena.command("env --default-signal", LONG, &format!("{traps} work A")));
    arena.await_word("A");
    for number in signals {
        holder.signal(number);
        arena.await_word(&number.as_raw().to_string());
    }
}

#[test]
fn a_standby_outlives_signals_that_are_ignored_or_meant_for_a_command() {
    let arena = Arena::new();
    let holder = arena.holder(LONG, "work A");
    let standby =
        Run::spawn(&mut arena.command("env --ignore-signal=HUP", "--wait --notify", "work B"));
    standby.await_standing_by();
    for number in [Signal::HUP, Signal::USR1] {
        kill_process_group(standby.pid(), number).unwrap();
    }
    holder.signal(Signal::TERM);
    arena.assert_clean_takeover();
}

#[test]
fn a_command_that_is_paused_by_hand_keeps_its_role() {
    let arena = Arena::new();
    let holder = arena.holder(LONG, "work A");
    signal(arena.pid("command"), Signal::STOP);
    await_stopped(arena.pid("command"));
    let record = || fs::read(arena.path("store/.authority-lease-job")).unwrap();
    for _ in 0..3 {
        let before = record();
        eventually("it pulses", || record() != before);
    }
    holder.signal(Signal::CONT);
    arena.await_work("A");
}

#[test]
fn orphans_are_reaped_while_the_command_runs() {
    let arena = Arena::new();
    let _holder = arena.holder(LONG, "(sleep 0.1 & echo $! > orphan.pid); work A");
    eventually("the orphan is reaped", || {
        state(arena.pid("orphan")).is_none()
    });
}

#[test]
fn a_nested_run_inherits_the_tenure_and_does_not_release_it() {
    let arena = Arena::new();
    let script = r#"say $TENURE_EPOCH; "$TENURE" run JOB -- sh -c 'echo $TENURE_EPOCH >> log; exit 4'; say $?; work A"#;
    let _holder = arena.holder(LONG, script);
    let log = arena.log();
    assert_eq!((&log[0], &*log[2]), (&log[1], "4"));
    arena.start(LONG, "work B").assert_exit(75);
}

#[test]
fn a_nested_run_of_another_role_or_store_claims_for_itself() {
    let tokens = r#"echo $TENURE_TOKEN; for other in "other" "job --store ."; do
        "$TENURE" run $other -- printenv TENURE_TOKEN; done"#;
    let printed = String::from_utf8(stdout(&mut Arena::new().command("", LONG, tokens))).unwrap();
    assert_eq!(
        printed
            .lines()
            .collect::<std::collections::HashSet<_>>()
            .len(),
        3,
        "{printed}"
    );
}

#[test]
fn the_variables_of_a_tenure_that_is_over_let_nobody_in() {
    let arena = Arena::new();
    arena
        .start(LONG, "export -p | grep TENURE_ > saved")
        .assert_exit(0);
    let _holder = arena.holder(LONG, "work A");
    Run::spawn(&mut arena.shell(r#". ./saved; exec "$TENURE" run job -- true"#)).assert_exit(75);
}
