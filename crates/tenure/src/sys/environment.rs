//! Everything that a lease takes from the world around it, so that a test can stand in for it.

use std::fmt::Debug;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rustix::io::Errno;
use rustix::process::{Pid, geteuid, test_kill_process};

use serde::{Deserialize, Serialize};

use crate::sys::clock::{Clock, SystemClock};
use crate::sys::fs::{FileSystem, RealFileSystem};
use crate::sys::per_process::PerProcess;
use crate::sys::wakeup::locked;
use crate::sys::{platform, threads};

/// The injected parts of a store. The default is the real machine.
#[derive(Clone, Debug)]
pub struct Environment {
    /// Time and waiting.
    pub clock: Arc<dyn Clock>,
    /// The source of tokens.
    pub tokens: Arc<dyn Tokens>,
    /// This process and its neighbours.
    pub processes: Arc<dyn Processes>,
    /// File system calls.
    pub fs: Arc<dyn FileSystem>,
}

impl Default for Environment {
    fn default() -> Self {
        Self {
            clock: Arc::new(SystemClock),
            tokens: Arc::new(System),
            processes: Arc::new(System),
            fs: Arc::new(RealFileSystem),
        }
    }
}

/// A source of names that nobody else will ever draw.
pub trait Tokens: Debug + Send + Sync {
    /// A new one: ASCII letters, digits and `-`, with at most 32 letters and digits.
    fn draw(&self) -> String;
}

/// What the kernel knows of processes.
pub trait Processes: Debug + Send + Sync {
    /// Names the running kernel; another boot has another name.
    fn boot_id(&self) -> Option<String>;

    /// Who this process is.
    fn identity(&self) -> Identity;

    /// Looks for a process in our own pid namespace.
    fn probe(&self, pid: u32) -> Probe;

    /// Whether this process descends from the one that `pid` and `mark` name.
    fn is_ancestor(&self, _pid: u32, _mark: &ProcessMark) -> bool {
        false
    }

    /// Kills the process with this pid if `mark` proves that it is the one meant, and says whether it was.
    fn kill(&self, pid: u32, mark: &ProcessMark) -> io::Result<bool>;

    /// Starts a thread of this process that waits for a store's news.
    fn start_watch(&self, watch: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        threads::spawn("tenure-watch", watch)
    }
}

/// With a pid, names one process for all time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProcessMark {
    /// The kernel that runs it.
    pub boot_id: String,
    /// The namespace in which its pid counts.
    pub namespace: String,
    /// When it started, in the kernel's ticks.
    pub start_time: u64,
}

/// A process, as its record describes it.
#[derive(Clone, Debug)]
pub struct Identity {
    /// The user's name, or number.
    pub user: String,
    /// The host name.
    pub host: String,
    /// The pid, in the process's own namespace.
    pub pid: u32,
    /// The program's file name.
    pub entrypoint: String,
    /// What tells it from other processes with that pid.
    pub mark: Option<ProcessMark>,
}

/// What has a given pid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    /// Nothing, or a process that has exited.
    Gone,
    /// A process, with its start time where that can be read.
    Running(Option<u64>),
}

/// It is only shown, so it is not worth asking a name service, which can be slow or hang. A user
/// whom this machine's own list lacks goes by the name of the login.
fn user_name(uid: u32) -> String {
    let list = std::fs::read("/etc/passwd").unwrap_or_default();
    let login = std::env::var("LOGNAME").ok();
    name_among(
        &String::from_utf8_lossy(&list),
        &uid.to_string(),
        login.as_deref(),
    )
    .into()
}

fn name_among<'a>(list: &'a str, uid: &'a str, login: Option<&'a str>) -> &'a str {
    let users = || {
        list.lines()
            .filter_map(|line| line.split(':').next().zip(line.split(':').nth(2)))
    };
    let is_nobody_else =
        |login: &&str| (1..=64).contains(&login.len()) && users().all(|it| it.0 != *login);
    let listed = users().find(|it| it.1 == uid).map(|it| it.0);
    listed.or(login.filter(is_nobody_else)).unwrap_or(uid)
}

#[derive(Debug)]
struct System;

impl Tokens for System {
    fn draw(&self) -> String {
        uuid::Uuid::new_v4().to_string()
    }
}

impl Processes for System {
    fn boot_id(&self) -> Option<String> {
        static BOOT_ID: PerProcess<Mutex<Option<String>>> = PerProcess::new();
        let mut known = locked(BOOT_ID.get());
        *known = known.take().or_else(platform::boot_id);
        known.clone()
    }

    fn identity(&self) -> Identity {
        /// With the user's number. Finding it out takes longer than a whole claim.
        static KNOWN: PerProcess<Mutex<Option<(u32, Identity)>>> = PerProcess::new();
        let (uid, known) = (geteuid().as_raw(), KNOWN.get());
        let host = rustix::system::uname().nodename().to_string_lossy().into();
        if let Some((_, identity)) = locked(known).clone().filter(|it| it.0 == uid) {
            return Identity { host, ..identity };
        }
        let program = std::env::args_os().next().unwrap_or_default();
        let program = Path::new(&program).file_name().unwrap_or_default();
        let identity = Identity {
            user: user_name(uid),
            host,
            pid: std::process::id(),
            entrypoint: program.display().to_string(),
            mark: self.boot_id().and_then(|boot_id| {
                Some(ProcessMark {
                    boot_id,
                    namespace: platform::pid_namespace()?,
                    start_time: platform::own_start_time()?,
                })
            }),
        };
        // A lack of descriptors may pass.
        *locked(known) = identity.mark.is_some().then(|| (uid, identity.clone()));
        identity
    }

    fn probe(&self, pid: u32) -> Probe {
        let Some(target) = i32::try_from(pid).ok().and_then(Pid::from_raw) else {
            return Probe::Gone;
        };
        // EPERM means that it is there, and another user's.
        if test_kill_process(target) == Err(Errno::SRCH) || platform::has_exited(pid) {
            return Probe::Gone;
        }
        Probe::Running(platform::start_time(pid))
    }

    fn is_ancestor(&self, pid: u32, mark: &ProcessMark) -> bool {
        self.boot_id().as_ref() == Some(&mark.boot_id)
            && platform::has_ancestor(pid, mark.start_time, &mark.namespace)
    }

    fn kill(&self, pid: u32, mark: &ProcessMark) -> io::Result<bool> {
        let is_neighbour = self.boot_id().as_ref() == Some(&mark.boot_id)
            && platform::pid_namespace().as_ref() == Some(&mark.namespace);
        Ok(is_neighbour && platform::kill_if_started_at(pid, mark.start_time)?)
    }
}

#[test]
fn a_user_goes_by_the_list_then_by_a_login_that_is_nobody_elses_and_then_by_number() {
    let name = |uid, login| {
        name_among(
            "# users\nroot:x:0:0::/root:/bin/sh\nada:x:1000:0::/:\n",
            uid,
            login,
        )
    };
    assert_eq!(
        [
            name("1000", Some("grace")),
            name("7", Some("grace")),
            name("7", Some("root")),
            name("7", None)
        ],
        ["ada", "grace", "7", "7"]
    );
}
