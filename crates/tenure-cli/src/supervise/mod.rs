//! Runs a command for as long as a lease is held, and no longer.
//!
//! ```text
//! wrapper      passes signals on; its keeper thread claims, pulses and releases
//! └ watchdog   keeps the deadline, and suspends and ends the tree
//!   └ command  in the wrapper's process group
//! ```
//!
//! Each of the first two ends the tree when the other dies. `docs/supervision.md` has the rules.

mod channel;
mod desk;
mod health;
mod keeper;
mod launcher;
mod machine;
mod os;
mod protocol;
mod relay;
mod signals;
mod teller;
mod tree;
mod watchdog;
mod wrapper;

use std::ffi::{OsStr, OsString};
use std::io;
use std::time::Duration;

use tenure::internals::PidFile;
use tenure::{Lease, Stop, Store};

pub use health::HealthTiming;
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
pub use os::keep_to_built_in_name_services;
pub use protocol::{CheckFailure, Environment, Exit};

/// The command, and the limits on it.
pub struct Job {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// From SIGTERM to SIGKILL.
    pub grace: Duration,
    pub max_hold: Option<Duration>,
    pub health: Option<HealthCheck>,
}

impl Job {
    pub fn program(&self) -> &OsStr {
        self.command
            .first()
            .map(OsString::as_os_str)
            .unwrap_or_default()
    }
}

/// A shell command that succeeds while the job is well.
pub struct HealthCheck {
    pub command: OsString,
    pub timing: HealthTiming,
}

/// A role that has been acquired.
pub struct Won {
    pub lease: Lease,
    pub store: Store,
    /// What the command and the health check are told about it.
    pub environment: Environment,
    /// Removed before the release.
    pub pid_file: Option<PidFile>,
}

/// Something that the user should hear of, although the run goes on or has its outcome.
pub enum Notice {
    /// The tree is suspended. With the last pulse's error, if it returned at all.
    Suspended(Option<tenure::Error>),
    Resumed,
    /// The role frees itself later. With the error, if the store answered at all.
    NotReleased(Option<tenure::Error>),
}

/// How a run ended. In each case, the tree is gone.
pub enum Ending<E> {
    /// The role could not be had, and the command did not run.
    NotAcquired(E),
    /// The command ended by itself or by a signal. Or a signal ended the standby.
    Exited(Exit),
    SteppedDown(Exit),
    HeldTooLong,
    Unhealthy(CheckFailure),
    Lost(tenure::Error),
    /// The tree was suspended for a TTL, and then killed.
    Unverified,
    /// The watchdog died, so the tree was killed.
    Unwatched,
}

/// Calls `acquire` on a thread of its own, runs the job while the lease is held, and releases it.
///
/// This forks, so it must be called before any thread is started, and it takes over the process's
/// signals, children, stdin and stdout for good. An error means that the command did not run.
pub fn supervise<E: Send + 'static>(
    job: &Job,
    acquire: impl FnOnce(&Stop) -> Result<Won, E> + Send + 'static,
    tell: impl Fn(Notice) + Send + 'static,
) -> io::Result<Ending<E>> {
    let inherited = signals::Inherited::set_aside();
    // A shell that ends in `exec tenure` bequeaths its children, which are not ours to end.
    let strangers = os::present_descendants();
    os::adopt_orphans()?;
    let (to_watchdog, to_wrapper) = channel::pair()?;
    let own_pid = rustix::process::getpid();
    let os::Forked::Parent(watchdog) = os::fork()? else {
        drop(to_watchdog);
        os::live_and_exit(|| watchdog::live(own_pid, to_wrapper, job, inherited));
    };
    drop(to_wrapper);
    let (tree, teller) = (tree::Tree::sparing(strangers), teller::Teller::new(tell));
    wrapper::run(desk::Desk::open(
        (watchdog, to_watchdog),
        tree,
        inherited,
        acquire,
        teller,
    )?)
}

/// Replaces this process with the command, for a run inside a tenure that is supervised already.
pub fn exec(job: &Job, environment: impl IntoIterator<Item = (&'static str, OsString)>) -> Exit {
    Exit::not_executed(&os::exec(launcher::command(job).envs(environment)))
}
