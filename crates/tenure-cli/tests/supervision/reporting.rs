//! What a run says of its end: in its exit code, on stderr and in the record.

use std::fs;
use std::io::{PipeReader, PipeWriter, Write};
use std::process::Command;

use rustix::process::{Pid, Signal};

use tenure_testkit::{Arena, LONG, SHORT, await_stopped, eventually, json, signal, state};

const RECORD: &str = "store/.authority-lease-job";

/// The ending and the exit code that the record has.
pub fn recorded(arena: &Arena) -> String {
    let record = json(&arena.read(RECORD));
    format!(
        "{} {}",
        record["outcome"].as_str().unwrap(),
        record["exitCode"]
    )
}

#[test]
fn a_loss_that_only_the_release_finds_is_reported() {
    let arena = Arena::new();
    let mut holder = arena.holder("--ttl 10m --pulse 1m", "say A; await done");
    // In the same directory, a successor would wait for this holder.
    fs::rename(arena.path("store"), arena.path("old-store")).unwrap();
    fs::create_dir(arena.path("store")).unwrap();
    let _successor = arena.start(LONG, "work B");
    arena.await_word("B");
    arena.touch("done");
    holder.assert_exit(76);
}

#[test]
fn a_takeover_after_the_command_has_ended_in_time_is_no_loss() {
    let arena = Arena::new();
    let mut holder = arena.holder(SHORT, "say A; await done");
    holder.signal(Signal::STOP);
    await_stopped(holder.pid());
    arena.touch("done");
    let _standby = arena.standby();
    arena.await_word("B");
    holder.signal(Signal::CONT);
    holder.assert_exit(0);
}

#[test]
fn the_record_says_how_the_command_ended() {
    let polite = "trap 'exit 0' TERM USR1; work A";
    for (options, script, sent, expected) in [
        ("", "say A", None, "succeeded 0"),
        ("", "say A; exit 3", None, "failed 3"),
        ("", polite, Some(Signal::USR1), "succeeded 0"),
        ("", polite, Some(Signal::TERM), "stopped 0"),
        ("", "work A", Some(Signal::TERM), "stopped 143"),
        ("--max-hold 2s", polite, None, "failed 0"),
    ] {
        let arena = Arena::new();
        let mut holder = arena.holder(options, script);
        sent.into_iter().for_each(|number| holder.signal(number));
        holder.status();
        assert_eq!(recorded(&arena), expected, "{options} {script} {sent:?}");
    }
}

#[test]
fn a_command_that_had_to_be_killed_is_not_said_to_have_stepped_down() {
    for (options, trap, said, expected) in [
        ("--grace 1m", "'exit 0'", "stepped down", "stopped 0"),
        ("--grace 200ms", "''", "was killed", "killed 137"),
    ] {
        let arena = Arena::new();
        let mut holder = arena.holder(
            &format!("{LONG} {options}"),
            &format!("trap {trap} TERM; work A"),
        );
        arena.tenure("stop job").output().unwrap();
        holder.status();
        let stderr = holder.stderr();
        assert!(
            stderr.contains(said) && stderr.lines().count() == 1,
            "{stderr}"
        );
        assert_eq!(recorded(&arena), expected);
    }
}

fn full_pipe() -> (PipeReader, PipeWriter) {
    let (reader, mut writer) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&writer, true).unwrap();
    while writer.write(&[b'x'; 4096]).is_ok() {}
    rustix::io::ioctl_fionbio(&writer, false).unwrap();
    (reader, writer)
}

/// Sends TERM once `is_stuck` holds, and returns the exit code.
fn terminated_on_a_full_pipe(mut command: Command, is_stuck: impl Fn(Pid) -> bool) -> Option<i32> {
    let (_reader, writer) = full_pipe();
    let mut child = command.stderr(writer).spawn().unwrap();
    eventually("it has something to say", || {
        is_stuck(Pid::from_child(&child))
    });
    signal(Pid::from_child(&child), Signal::TERM);
    eventually("it ends", || child.try_wait().unwrap().is_some());
    child.wait().unwrap().code()
}

#[cfg(target_os = "linux")]
fn waits_to_write(pid: Pid) -> bool {
    let mut threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    threads
        .any(|it| fs::read_to_string(it.path().join("wchan")).is_ok_and(|at| at.contains("pipe_w")))
}

#[test]
#[cfg(target_os = "linux")] // Only /proc shows what a thread waits for.
fn term_ends_a_refused_run_whose_stderr_is_full() {
    let arena = Arena::new();
    let _holder = arena.holder(LONG, "work A");
    let refused = arena.command("", "", "true");
    assert_eq!(terminated_on_a_full_pipe(refused, waits_to_write), Some(75));
}

#[test]
fn term_ends_a_run_whose_notice_is_stuck_and_the_role_is_free_meanwhile() {
    let arena = Arena::new();
    let run = arena.command(
        "",
        &format!("{LONG} --grace 0"),
        "sleep 600 & echo $! > left.pid; exit 4",
    );
    let is_over =
        |_| state(arena.pid("left")).is_none() && json(&arena.read(RECORD))["released"] == true;
    let is_over = |pid| arena.path("left.pid").exists() && is_over(pid);
    assert_eq!(terminated_on_a_full_pipe(run, is_over), Some(4));
}

#[test]
fn the_stop_signal_is_sent_in_place_of_term() {
    let script = "trap '' TERM; trap 'exit 7' USR2; work A";
    let arena = Arena::new();
    let mut holder = arena.holder(&format!("{LONG} --stop-signal sigusr2"), script);
    arena.expect(0, "stop job");
    holder.assert_exit(7);

    let arena = Arena::new();
    let mut holder = arena.holder("--stop-signal USR2", script);
    holder.signal(Signal::TERM);
    holder.assert_exit(7);

    let refusal = arena.expect(2, "run job --stop-signal QIUT -- true");
    assert!(refusal.stderr.contains("no such signal"), "{refusal:?}");
}

#[test]
fn a_history_that_cannot_be_written_in_time_is_no_failed_release() {
    let arena = Arena::new();
    // An occupant with this name is waited for longer than a run waits for its store.
    let guard = format!("{RECORD}.history.lifecycle-guard");
    arena.expect_of(0, &format!("mkdir {guard}; touch {guard}/owner-1"));
    assert_eq!(arena.expect(0, "run job -- true").stderr, "");
    assert_eq!(recorded(&arena), "succeeded 0");
}
