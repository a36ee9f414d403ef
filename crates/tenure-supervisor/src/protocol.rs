//! What the wrapper and the watchdog tell each other. Times are on the boot-time clock.

use std::ffi::OsString;
use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::os::{self, Process, Signal};

const MOST_NAMED: usize = 5;

/// Variables to add to the environment.
pub type Environment = Vec<(String, OsString)>;

/// What the watchdog must know of a tenure.
#[derive(Debug, Deserialize, PartialEq, Serialize)]
pub struct Grant {
    pub deadline: Duration,
    pub ttl: Duration,
    pub token: String,
    /// The same, and those of the further roles.
    pub tokens: Vec<String>,
    pub environment: Environment,
}

/// From the wrapper to the watchdog.
#[derive(Debug, Deserialize, PartialEq, Serialize)]
pub enum Order {
    /// With this comes the lock that keeps rivals out if the record is deleted. It must outlast a killed wrapper.
    Presence,
    /// With this comes the witness of a further role.
    Witness,
    /// The role is ours. The witness comes with this message.
    Start(Grant),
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
    /// The command has ended, and these processes that it left are being ended.
    Leftovers(Leftovers),
    /// The command has exited a while ago, and the role is kept for these. It is sent for each change.
    Waiting(Leftovers),
    /// These are left running, and have not been named before.
    Daemons(Leftovers),
    /// The pids of the daemons as they are now, which the watchdog's death must not take along.
    Spared(Vec<i32>),
    /// These processes may not be sent this signal.
    Refused(Signal, Leftovers),
    /// A signal that was meant to end a process has reached one.
    Reached,
    /// One of the command's heirs has died of this signal.
    HeirDied(Signal),
    /// No process of the tree is left, other than those that are left running.
    Finished(Summary),
}

/// How the tree ended.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Summary {
    /// The command's. In place of 0, it is the signal with which tenure ended what the command left.
    pub exit: Exit,
    pub cause: Option<Cause>,
    /// The command was still at work when its time to end was up.
    pub killed: bool,
    /// It ended after the deadline: if the tenure is lost, that is the outcome.
    pub overdue: bool,
}

/// Some processes, such as those that outlived the command.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Leftovers {
    /// The pids and names of the first few. A name is outside text, and empty if it is hidden.
    pub named: Vec<(i32, String)>,
    /// How many more there are.
    pub others: usize,
}

impl Leftovers {
    /// Nothing if all of them have ended.
    pub(crate) fn among<'a>(processes: impl IntoIterator<Item = &'a Process>) -> Option<Self> {
        let mut alive = processes.into_iter().filter(|process| !process.dead);
        let named = alive.by_ref().take(MOST_NAMED);
        let named = Vec::from_iter(named.map(|it| (it.pid.as_raw_pid(), it.name.clone())));
        let others = alive.count();
        (!named.is_empty()).then_some(Self { named, others })
    }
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
            .or(os::died_of(status).map(Self::Signal))
    }

    /// What a shell would show as `$?`.
    pub fn shell_code(self) -> u8 {
        match self {
            Self::Code(code) => code as u8,
            Self::Signal(signal) => 128 | signal as u8,
            Self::NotExecuted(os::NOT_FOUND) => 127,
            Self::NotExecuted(_) => 126,
        }
    }

    pub(crate) fn not_executed(error: &io::Error) -> Self {
        Self::NotExecuted(os::number_of(error))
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
    /// The deadline passed, and the tree has hidden processes that could not be suspended.
    NotSuspendable,
}

/// How a health check failed.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum CheckFailure {
    /// It ended, but not with 0.
    Ended(Exit),
    /// It was killed for taking too long.
    TimedOut,
}
