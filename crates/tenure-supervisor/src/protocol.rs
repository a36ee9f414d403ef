//! What the wrapper and the watchdog tell each other. Times are on the boot-time clock.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::os::Signal;

/// Variables to add to the environment.
pub type Environment = Vec<(String, OsString)>;

/// From the wrapper to the watchdog.
#[derive(Debug, Deserialize, PartialEq, Serialize)]
pub enum Order {
    /// The role is ours. The witness comes with this message.
    Start {
        deadline: Duration,
        ttl: Duration,
        environment: Environment,
    },
    /// A pulse was held: the tree may run until this deadline.
    Verified(Duration),
    /// Pass a signal on. One that was sent `to_group` has reached the command already, unless that left the group.
    Forward { signal: Signal, to_group: bool },
    /// Somebody asked the holder to step down.
    StepDown,
    /// The tenure is lost. With a `successor` at work, there is no time for a shutdown.
    Lost { successor: bool },
}

/// From the watchdog to the wrapper.
#[derive(Debug, Deserialize, PartialEq, Serialize)]
pub enum Report {
    /// The command was stopped by this signal, and not by us.
    Stopped(Signal),
    /// That stop is over.
    Continued,
    /// The deadline passed, and the tree is suspended.
    Suspended,
    /// The tree runs again.
    Resumed,
    /// No process of the tree is left.
    Finished(Exit, Option<Cause>),
}

/// How a process ended.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Exit {
    /// It exited with this code.
    Code(i32),
    /// It died of this signal.
    Signal(Signal),
    /// It could not be executed, with this errno.
    NotExecuted(i32),
}

impl Exit {
    /// Nothing if the process only stopped or continued.
    pub(crate) fn of(status: ExitStatus) -> Option<Self> {
        status
            .code()
            .map(Self::Code)
            .or(status.signal().map(Self::Signal))
    }

    pub(crate) fn not_executed(error: &io::Error) -> Self {
        Self::NotExecuted(error.raw_os_error().unwrap_or(libc::EINVAL))
    }
}

/// Why tenure ended the command.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Cause {
    SteppedDown,
    HeldTooLong,
    /// The health check kept failing, the last time like this.
    Unhealthy(CheckFailure),
    Lost,
    /// No pulse was held for a further TTL after the deadline.
    Unverified,
    /// It ended by itself, but after the deadline: if the tenure is lost, that is the outcome.
    Overdue,
}

/// How a health check failed.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum CheckFailure {
    /// It ended, but not with 0.
    Ended(Exit),
    /// It was killed for taking too long.
    TimedOut,
}
