use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use tempfile::tempdir;
use tenure::Error;
use tenure::locks::append;
use tenure_testkit::built;

const PATIENT: Duration = Duration::from_secs(600);

#[test]
fn a_timeout_is_an_error_and_runs_nothing_under_any_name_of_the_log() {
    let directory = tempdir().unwrap();
    let (log, link) = (directory.path().join("log"), directory.path().join("link"));
    std::os::unix::fs::symlink(&log, &link).unwrap();
    let inner = |_: &mut File| -> io::Result<()> { panic!("it ran unlocked") };
    let nested = append(&log, PATIENT, |_| {
        Ok(append(&link, Duration::from_millis(20), inner))
    });
    assert!(matches!(nested, Ok(Err(Error::Held(_)))));
}

#[test]
fn threads_take_turns() {
    let directory = tempdir().unwrap();
    let log = directory.path().join("log");
    let count_on = |log: &mut File| {
        let lines = io::read_to_string(&*log)?.lines().count();
        writeln!(log, "{lines}")
    };
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..50).for_each(|_| append(&log, PATIENT, count_on).unwrap()));
        }
    });
    let expected = String::from_iter((0..200).map(|number| format!("{number}\n")));
    assert_eq!(fs::read_to_string(log).unwrap(), expected);
}

#[test]
fn half_a_line_spoils_no_other() {
    let directory = tempdir().unwrap();
    let log = directory.path().join("log");
    fs::write(&log, "whole\nto").unwrap();
    append(&log, PATIENT, |log| writeln!(log, "next")).unwrap();
    assert_eq!(fs::read_to_string(log).unwrap(), "whole\nto\nnext\n");
}

/// Has the example append records until 1,000 are acknowledged, killing it again and again.
fn append_under_kills(log: &Path, writer: u64) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(writer);
    let mut records = (0..).map(|number| format!("{writer}-{number}-end"));
    let mut acknowledged = Vec::new();
    while acknowledged.len() < 1000 {
        let mut command = Command::new(built("examples/append"));
        command
            .arg(log)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let batch = String::from_iter(records.by_ref().take(200).map(|it| it + "\n"));
        let stdin = child.stdin.as_mut().unwrap();
        stdin.write_all(batch.as_bytes()).unwrap();
        let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
        for _ in 0..random.usize(1..60) {
            acknowledged.push(answers.next().expect("the writer failed").unwrap());
        }
        thread::sleep(Duration::from_micros(random.u64(0..2000)));
        child.kill().unwrap();
        child.wait().unwrap();
        acknowledged.extend(answers.map(Result::unwrap));
    }
    acknowledged
}

#[test]
fn eight_processes_under_random_kills_interleave_nothing_and_lose_nothing() {
    let directory = tempdir().unwrap();
    let log = &directory.path().join("log");
    let acknowledged = thread::scope(|scope| {
        let start = |writer| scope.spawn(move || append_under_kills(log, writer));
        let writers = Vec::from_iter((0..8).map(start));
        Vec::from_iter(writers.into_iter().flat_map(|it| it.join().unwrap()))
    });
    let (written, mut whole) = (fs::read_to_string(log).unwrap(), HashSet::new());
    for line in written.lines() {
        let (pid, record) = line.split_once(' ').unwrap_or((line, ""));
        let is_torn_or_whole = record.is_empty() || record.ends_with("-end");
        let is_one = pid.len() <= 7 && !record.contains(' ');
        assert!(is_one && is_torn_or_whole, "interleaved: {line:?}");
        assert!(whole.insert(record) || record.is_empty(), "twice: {line:?}");
    }
    for record in acknowledged {
        assert!(whole.contains(&*record), "{record} is missing");
    }
}
