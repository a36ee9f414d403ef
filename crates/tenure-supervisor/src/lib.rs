//! Runs a command for as long as a lease is held, and no longer.
//!
//! ```text
//! wrapper      passes signals on; its lease thread claims, pulses and releases
//! └ watchdog   keeps the deadline, and suspends and ends the tree
//!   └ command  in the wrapper's process group
//! ```
//!
//! Each of the first two ends the tree when the other dies. `docs/supervision.md` has the rules.

mod daemons;
mod event_loop;
mod health;
mod launcher;
mod lease_thread;
mod leftovers;
mod machine;
mod notice_printer;
mod os;
mod outcome;
mod program;
mod protocol;
mod relay;
mod tree;
mod watchdog;
mod wrapper;

use std::ffi::{OsStr, OsString};
use std::io;
use std::time::Duration;

use tenure::{Claim, Lease, Stop, internals};

use os::{activation, channel, signals, tree_socket};

pub use health::HealthTiming;
pub use notice_printer::NoticePrinter;
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
pub use os::keep_to_built_in_name_services;
pub use os::keep_to_one_heap;
pub use os::stop_signal::{parse_stop_signal, signal_name, stop_signal_variable};
pub use os::{OneThread, edit_arguments, stderr_is_full};
pub use protocol::{CheckFailure, Environment, Exit, Leftovers};

/// The command, and the limits on it.
pub struct Job {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// What the command gets in place of SIGTERM.
    pub stop_signal: i32,
    /// From that signal to SIGKILL.
    pub grace: Duration,
    /// How long the command may run.
    pub max_hold: Option<Duration>,
    /// What tells whether the command works.
    pub health: Option<HealthCheck>,
    /// Whether all that the command leaves when it exits is left running, and not only daemons.
    pub leaves_all: bool,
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
    pub has_successor: Box<dyn Fn() -> bool + Send>,
    /// What the command and the health check are told about it.
    pub environment: Environment,
    /// What must be gone before a successor starts, such as a pid file.
    pub drop_before_release: Box<dyn std::any::Any>,
    /// Hears what the role is kept for, from a second after the command has exited, and then of
    /// changes, at most every few seconds. It has a thread of its own and may block. The release
    /// does not wait for it.
    pub note_leftovers: Box<dyn Fn(&Leftovers) + Send + Sync>,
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
    /// The role is held, and the command is being started.
    Started,
    /// The command has ended, and what it left is being ended.
    Leftovers(Leftovers),
    /// The command has exited a second ago, and the role is kept for these.
    Waiting(Leftovers),
    /// These have detached themselves, and are left running outside the tenure.
    Daemons(Leftovers),
    /// These were left running, but this process is their container's first and is about to exit.
    EndsWithContainer(Leftovers),
    /// These may not be sent this signal, and go on.
    Refused(i32, Leftovers),
    /// The tree is suspended. With the last pulse's error, if it returned at all.
    Suspended(Option<tenure::Error>),
    /// The tree runs again.
    Resumed,
    /// The command succeeded, but that could not be recorded for its key.
    NotRecorded(tenure::Error),
    /// The role frees itself later. With the error, if the store answered at all.
    NotReleased(Option<tenure::Error>),
}

/// How a run ended. In each case, the job is gone.
pub enum Ending<E> {
    /// The role could not be had, and the command did not run.
    NotAcquired(E),
    /// It could not be supervised, so the command did not run.
    NotStarted(io::Error),
    /// The command ended by itself or by a signal. Or a signal ended the standby.
    Exited(Exit),
    /// The command ended after `tenure stop`.
    SteppedDown(Exit),
    /// The command went on after `tenure stop`, and was killed.
    KilledAfterGrace(Exit),
    /// The command reached [`Job::max_hold`].
    HeldTooLong,
    /// The health check kept failing, the last time like this.
    Unhealthy(CheckFailure),
    /// The tenure was over before the tree was.
    Lost(tenure::Error),
    /// The command exited with 0, but is not known to have made the commit that is its success.
    Uncommitted(tenure::Error),
    /// The tree was suspended for a TTL, and then killed.
    Unverified,
    /// The deadline passed, and the tree was killed because it has processes that cannot be suspended.
    NotSuspendable,
    /// The watchdog died, so the tree was killed.
    Unwatched,
    /// It would have ended so, but some processes could not be signalled and took their own time.
    Refused(Box<Self>),
}

/// Calls `acquire` on a thread of its own, runs the job while the lease is held, and releases it.
///
/// `observe` and `conclude` run on the main thread and must not block, so they print through the
/// [`NoticePrinter`]. This takes over the process's signals, children, stdin and stdout for good.
///
/// # Errors
/// If it could not be set up. The command did not run then.
pub fn supervise<E: Send + 'static, T>(
    one_thread: OneThread,
    job: &Job,
    acquire: impl FnOnce(&ClaimSetup) -> Result<Won, E> + Send + 'static,
    observe: impl Fn(Notice, &NoticePrinter) + 'static,
    conclude: impl FnOnce(Ending<E>, &NoticePrinter) -> T,
) -> io::Result<T> {
    let inherited = signals::Inherited::set_aside();
    let set_up = || {
        // A shell that ends in `exec tenure` leaves us its children, which are not ours to end.
        let tree = tree::Tree::sparing(os::present_descendants());
        let (own_pid, socket) = (os::own_pid(), tree_socket::pair()?);
        os::adopt_orphans(own_pid, socket.1.lend())?;
        let (to_watchdog, to_wrapper) = channel::pair()?;
        let os::Forked::Parent(watchdog) = os::fork(&one_thread)? else {
            drop(to_watchdog);
            os::run_and_exit(|| {
                watchdog::main(&one_thread, own_pid, to_wrapper, socket, job, inherited)
            });
        };
        drop((to_wrapper, socket));
        activation::close_passed_descriptors(own_pid);
        let (watchdog, observer) = ((watchdog, to_watchdog), Box::new(observe));
        event_loop::EventLoop::open(
            one_thread,
            watchdog,
            tree,
            inherited,
            acquire,
            job.stop_signal,
            observer,
        )
    };
    let events = set_up().inspect_err(|_| inherited.restore())?;
    Ok(wrapper::run(events, job.grace, conclude))
}

/// Makes this process count as the job of the tenure with `token`, even if it has detached itself.
/// That lasts until the mark is dropped.
pub fn join(token: &str) -> impl Sized + use<> {
    internals::TreeMark::Joined.set_on_self(token)
}
