//! Real processes: finding the binary, starting it, and waiting for what it does.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

pub(crate) fn built_path(name: &str) -> PathBuf {
    let test = std::env::current_exe().unwrap();
    let mut directories = test.ancestors().skip(1);
    directories
        .find(|it| !it.ends_with("deps"))
        .unwrap()
        .join(name)
}

/// Something that cargo has built beside this test, such as `examples/daemon`.
#[track_caller]
pub fn built(name: &str) -> PathBuf {
    let path = built_path(name);
    assert!(
        path.exists(),
        "build {name} first: cargo build --all-features --bins --examples"
    );
    path
}

/// The `tenure` command.
#[track_caller]
pub fn binary() -> PathBuf {
    built("tenure")
}

/// What a command printed.
#[derive(Debug)]
pub struct Ran {
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command to its end, and asserts its exit code.
#[track_caller]
pub fn expect(code: i32, command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let ran = Ran {
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
    };
    let arguments = Vec::from_iter(command.get_args());
    assert_eq!(output.status.code(), Some(code), "{arguments:?}: {ran:?}");
    ran
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let limit = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < limit, "waited in vain until {what}");
        sleep(Duration::from_millis(10));
    }
}

/// A process's state letter, or nothing once it has been reaped.
pub fn state(pid: Pid) -> Option<char> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.chars().next()
}

#[track_caller]
pub fn await_stopped(pid: Pid) {
    eventually("the process is stopped", || {
        matches!(state(pid), Some('T' | 't'))
    });
}

#[track_caller]
pub fn signal(pid: Pid, signal: Signal) {
    kill_process(pid, signal).unwrap();
}

/// A started process. Dropping it kills it, upon which its watchdog ends the tree.
pub struct Run {
    pub child: Child,
    stderr: NamedTempFile,
}

impl Run {
    pub fn spawn(command: &mut Command) -> Self {
        let stderr = NamedTempFile::new().unwrap();
        Self {
            child: command.stderr(stderr.reopen().unwrap()).spawn().unwrap(),
            stderr,
        }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    #[track_caller]
    pub fn signal(&self, number: Signal) {
        signal(self.pid(), number);
    }

    /// Waits until the wrapper has its second thread, which claims, and so has taken over its signals.
    #[track_caller]
    pub fn await_standing_by(&self) {
        let threads =
            || fs::read_dir(format!("/proc/{}/task", self.pid())).map_or(0, Iterator::count);
        eventually("it stands by", || threads() > 1);
    }

    #[track_caller]
    pub fn status(&mut self) -> ExitStatus {
        eventually("it exits", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }

    #[track_caller]
    pub fn assert_exit(&mut self, code: i32) {
        assert_eq!(
            self.status().code(),
            Some(code),
            "stderr: {}",
            self.stderr()
        );
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
