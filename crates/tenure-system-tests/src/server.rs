//! A server process on loopback that never outlives the test process.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use tempfile::TempDir;

/// This process's own loopback address, so that suites running side by side never meet.
pub fn loopback() -> Ipv4Addr {
    let [_, high, middle, low] = std::process::id().to_be_bytes();
    Ipv4Addr::new(127, high + 1, middle, low)
}

/// An address on [`loopback`] that is never handed out again, below the kernel's own ports.
pub fn free_address() -> SocketAddr {
    static NEXT_PORT: AtomicU16 = AtomicU16::new(20_000);
    (loopback(), NEXT_PORT.fetch_add(1, Ordering::Relaxed)).into()
}

/// A running server with a scratch directory. It may be kept in a `static`.
pub struct Server {
    command: Command,
    running: Option<Running>,
    directory: TempDir,
}

struct Running {
    server: Child,
    /// Ends the server and removes its directory if the test process goes without dropping it.
    cleaner: Child,
}

impl Server {
    /// Starts the command that `describe` makes for a scratch directory.
    pub fn start(describe: impl FnOnce(&Path) -> Command) -> Self {
        let directory = TempDir::new().unwrap();
        let mut server = Self {
            command: describe(directory.path()),
            running: None,
            directory,
        };
        server.restart();
        server
    }

    /// Starts it again, on the same directory.
    pub fn restart(&mut self) {
        self.kill();
        let log = File::create(self.log_path()).unwrap();
        let command = self.command.stdin(Stdio::null());
        let command = command.stdout(log.try_clone().unwrap()).stderr(log);
        let server = command.spawn().unwrap();
        let cleaner = Command::new("sh")
            .args(["-c", r#"read -r _; kill -KILL "$0"; sleep 1; rm -rf "$1""#])
            .arg(server.id().to_string())
            .arg(self.directory.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        self.running = Some(Running { server, cleaner });
    }

    /// Gives it one more flag from its next start on.
    pub fn add_flag(&mut self, flag: &str) {
        self.command.arg(flag);
    }

    /// Its scratch directory.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Sends it a signal, such as one that freezes or thaws it.
    #[track_caller]
    pub fn signal(&self, signal: Signal) {
        tenure_testkit::signal(self.pid().unwrap(), signal);
    }

    /// Ends it as a crash would.
    pub fn kill(&mut self) {
        if let Some(Running { server, cleaner }) = self.running.take() {
            for mut process in [cleaner, server] {
                let _ = process.kill();
                let _ = process.wait();
            }
        }
    }

    /// Its pid, unless it was killed.
    pub fn pid(&self) -> Option<Pid> {
        Some(Pid::from_child(&self.running.as_ref()?.server))
    }

    /// Waits until `is_ready`, and shows the server's log if it exits instead.
    #[track_caller]
    pub fn await_ready(&self, mut is_ready: impl FnMut() -> bool) {
        // An API server needs seconds of processor time to start, which a busy machine is slow to give.
        let limit = Instant::now() + Duration::from_secs(300);
        while !is_ready() {
            let state = self.pid().and_then(tenure_testkit::state);
            assert!(state != Some('Z'), "the server exited:\n{}", self.log());
            assert!(
                Instant::now() < limit,
                "the server is not ready:\n{}",
                self.log()
            );
            thread::sleep(Duration::from_millis(25));
        }
    }

    /// What it has printed since it was last started.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log_path()).unwrap()).into()
    }

    fn log_path(&self) -> PathBuf {
        self.directory.path().join("server.log")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The caller's settings for etcd, Kubernetes and proxies must not redirect a test.
pub fn without_settings(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear();
    command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command
}
