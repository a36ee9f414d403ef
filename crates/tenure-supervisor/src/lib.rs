//! Runs a command for as long as a lease is held, and no longer.
//!
//! ```text
//! wrapper      passes signals on; its lease thread claims, pulses and releases
//! └ watchdog   keeps the deadline, and suspends and ends the tree
//!   └ command  in the wrapper's process group
//! ```
//!
//! Each of the first two ends the tree when the other dies. `docs/supervision.md` has the rules.

mod channel;
mod event_loop;
mod health;
mod launcher;
mod lease_thread;
mod machine;
mod notice_printer;
mod os;
mod protocol;
mod relay;
mod signals;
mod tree;
mod watchdog;
mod wrapper;

use std::ffi::{OsStr, OsString};
use std::io;
use std::time::Duration;

use tenure::{Claim, Lease, Stop, internals};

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
    /// How long the command may run.
    pub max_hold: Option<Duration>,
    /// What tells whether the command works.
    pub health: Option<HealthCheck>,
}

impl Job {
    /// The first word of the command.
    pub fn program(&self) -> &OsStr {
        self.command
            .first()
            .map(OsString::as_os_str)
            .unwrap_or_default()
    }
}

/// A shell command that succeeds while the job is well.
pub struct HealthCheck {
    /// For `/bin/sh -c`.
    pub command: OsString,
    /// When it runs.
    pub timing: HealthTiming,
}

/// A role that has been acquired.
pub struct Won {
    /// From a claim that went through [`ClaimSetup::apply`].
    pub lease: Lease,
    /// Whether somebody else holds the role now. It is asked once the tenure is lost.
    pub has_successor: Box<dyn Fn() -> bool>,
    /// What the command and the health check are told about it.
    pub environment: Environment,
    /// What must be gone before a successor starts, such as a pid file.
    pub drop_before_release: Box<dyn std::any::Any>,
}

/// What the supervisor needs of the claim.
pub struct ClaimSetup(Stop);

impl ClaimSetup {
    /// Lets signals call the claim off, and marks its tenure as supervised.
    pub fn apply(&self, claim: Claim) -> Claim {
        internals::supervised(internals::hurried(claim.stop_on(&self.0)))
    }
}

/// Something that the user should hear of, although the run goes on or has its outcome.
pub enum Notice {
    /// The tree is suspended. With the last pulse's error, if it returned at all.
    Suspended(Option<tenure::Error>),
    /// The tree runs again.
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
    /// The command ended after `tenure stop`.
    SteppedDown(Exit),
    /// The command reached [`Job::max_hold`].
    HeldTooLong,
    /// The health check kept failing, the last time like this.
    Unhealthy(CheckFailure),
    /// The tenure was over before the tree was.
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
    acquire: impl FnOnce(&ClaimSetup) -> Result<Won, E> + Send + 'static,
    tell: impl Fn(Notice) + Send + 'static,
) -> io::Result<Ending<E>> {
    let inherited = signals::Inherited::set_aside();
    // A shell that ends in `exec tenure` leaves us its children, which are not ours to end.
    let earlier_children = os::present_descendants();
    os::adopt_orphans()?;
    let (to_watchdog, to_wrapper) = channel::pair()?;
    let own_pid = rustix::process::getpid();
    let os::Forked::Parent(watchdog) = os::fork()? else {
        drop(to_watchdog);
        os::run_and_exit(|| watchdog::main(own_pid, to_wrapper, job, inherited));
    };
    drop(to_wrapper);
    let (tree, notices) = (
        tree::Tree::sparing(earlier_children),
        notice_printer::NoticePrinter::new(tell),
    );
    wrapper::run(event_loop::EventLoop::open(
        (watchdog, to_watchdog),
        tree,
        inherited,
        acquire,
        notices,
    )?)
}

/// Replaces this process with the command, for a run inside a tenure that is supervised already.
pub fn exec(job: &Job, environment: impl IntoIterator<Item = (&'static str, OsString)>) -> Exit {
    Exit::not_executed(&os::exec(launcher::command(job).envs(environment)))
}
