//! Real processes: finding the binary, starting it, and waiting for what it does.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

/// Whether the code for macOS is being tested, there or on Linux.
pub const PORTABLE: bool = cfg!(any(target_os = "macos", tenure_portable));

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
#[cfg(all(target_os = "linux", not(tenure_portable)))]
pub fn state(pid: Pid) -> Option<char> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.chars().next()
}

/// A process's state letter, or nothing once it has ended. An orphan is not tenure's to reap here.
#[cfg(any(target_os = "macos", tenure_portable))]
pub fn state(pid: Pid) -> Option<char> {
    use tenure::internals::process_table::{self, State};
    match process_table::of(pid.as_raw_pid())?.state {
        State::Alive => Some('S'),
        State::Stopped => Some('T'),
        State::Exited => None,
    }
}

/// A process's parent.
pub fn parent(pid: Pid) -> Pid {
    #[cfg(all(target_os = "linux", not(tenure_portable)))]
    let entry = tenure::internals::procfs::Entry::of(pid.as_raw_pid());
    #[cfg(any(target_os = "macos", tenure_portable))]
    let entry = tenure::internals::process_table::of(pid.as_raw_pid());
    Pid::from_raw(entry.unwrap().parent).unwrap()
}

/// What `killall` and `pkill` select a process by, which is also what `ps` shows.
pub fn names(pid: Pid) -> String {
    #[cfg(all(target_os = "linux", not(tenure_portable)))]
    let words = ["comm", "cmdline"].map(|it| {
        String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{it}")).unwrap()).into_owned()
    });
    #[cfg(any(target_os = "macos", tenure_portable))]
    let words = tenure::internals::process_table::invocation(pid.as_raw_pid()).arguments;
    words.join(" ")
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
    /// `tenure status`, with the same directory and variables.
    status_command: Mutex<Command>,
    /// Stands in for systemd, if the command has `--notify`.
    notifications: Option<NamedTempFile<UnixDatagram>>,
}

impl Run {
    pub fn spawn(command: &mut Command) -> Self {
        let stderr = NamedTempFile::new().unwrap();
        let notifies = command
            .get_args()
            .any(|word| word.to_string_lossy().contains("--notify"));
        let notifications = notifies.then(|| {
            let socket = tempfile::Builder::new()
                .make(|path| UnixDatagram::bind(path))
                .unwrap();
            socket.as_file().set_nonblocking(true).unwrap();
            fs::set_permissions(&socket, PermissionsExt::from_mode(0o777)).unwrap();
            command.env("NOTIFY_SOCKET", socket.path());
            socket
        });
        Self {
            notifications,
            status_command: Mutex::new(status_beside(command)),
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

    /// Waits for the next thing that it tells systemd.
    #[track_caller]
    pub fn notification(&self) -> String {
        let socket = self.notifications.as_ref().expect("start it with --notify");
        let (mut message, mut length) = ([0; 4096], None);
        eventually("it notifies", || {
            length = socket.as_file().recv(&mut message).ok();
            length.is_some()
        });
        String::from_utf8_lossy(&message[..length.unwrap()]).into()
    }

    /// Waits until `tenure status job` shows it as a standby, or as a holder if it has won at once.
    #[track_caller]
    pub fn await_standing_by(&self) {
        let is_own = |it: &Value| it["pid"] == self.child.id();
        eventually("it stands by", || {
            let shown = self.status_command.lock().unwrap().output().unwrap();
            let status: Value = serde_json::from_slice(&shown.stdout).unwrap_or_default();
            let has_ended = matches!(state(self.pid()), None | Some('Z'));
            assert!(!has_ended, "it has ended: {}", self.stderr());
            let lists = ["standbys", "holders"].map(|list| status[list].as_array());
            lists.into_iter().flatten().flatten().any(is_own)
        });
    }

    #[track_caller]
    pub fn await_stderr(&self, text: &str) {
        eventually(&format!("it says {text:?}"), || {
            self.stderr().contains(text)
        });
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

fn status_beside(command: &Command) -> Command {
    let mut status = Command::new(built_path("tenure"));
    status.args(["status", "job", "--json"]);
    status.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => status.env(name, value),
            None => status.env_remove(name),
        };
    }
    status
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
