//! macOS: there are no timers that run during sleep, and no hold on a child beyond signals.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::process::{getpgrp, getpid, getppid};
use tenure::internals::process_table::{self, Entry, State};
use tenure::internals::{Clock, SystemClock};

use super::{ByParent, Pid, Process, Signal, orphans};
use crate::program::Running;

/// Whether [`pin`] can work.
pub const CAN_PIN: bool = false;

pub fn die_with_parent() {}

/// Whether the kernel sent this signal (for a terminal, say), and not a process.
pub fn sent_by_kernel(info: &libc::siginfo_t) -> bool {
    let is_in_foreground = || {
        let flags = OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let terminal = rustix::fs::open(c"/dev/tty", flags, Mode::empty());
        terminal.and_then(rustix::termios::tcgetpgrp) == Ok(getpgrp())
    };
    // The sender's pid does not tell, so the signals that a terminal sends are taken to be its own.
    [libc::SIGINT, libc::SIGQUIT, libc::SIGTSTP, libc::SIGWINCH].contains(&info.si_signo)
        && is_in_foreground()
}

/// What tells a socket from all others, for as long as it is open.
pub fn socket_id(socket: BorrowedFd<'_>) -> io::Result<u64> {
    let id = process_table::socket_id(getpid().as_raw_pid(), socket.as_raw_fd());
    id.ok_or(rustix::io::Errno::NOTSUP.into())
}

pub fn further_signals() -> impl Iterator<Item = Signal> {
    std::iter::empty()
}

pub fn further_signal_names() -> impl Iterator<Item = (String, Signal)> {
    std::iter::empty()
}

/// Waits for input or for a time on the clock that runs while the machine sleeps.
pub struct Alarm;

impl Alarm {
    /// `poll` does not count sleep, so this bounds how late we are after it.
    const LONGEST_WAIT: Duration = Duration::from_millis(250);

    pub fn new() -> io::Result<Self> {
        Ok(Self)
    }

    /// Returns when a source can be read or `until` has come, and sometimes sooner.
    pub fn wait(&self, sources: [Option<BorrowedFd<'_>>; 2], until: Option<Duration>) {
        let until = until.into_iter().chain(orphans::next_look()).min();
        let timeout = until.map(|time| {
            time.saturating_sub(SystemClock.elapsed())
                .min(Self::LONGEST_WAIT)
        });
        let mut polled: Vec<_> = sources
            .iter()
            .flatten()
            .map(|fd| PollFd::new(fd, PollFlags::IN))
            .collect();
        // EINTR is a signal, which the caller is about to look for.
        let _ = poll(
            &mut polled,
            timeout.and_then(|timeout| timeout.try_into().ok()).as_ref(),
        );
    }
}

/// This process's descendants, with the orphans among them as its children.
pub(super) struct Listing {
    by_parent: ByParent,
    pub(super) missed_some: bool,
}

impl Listing {
    /// This process's listed id, and the listing.
    pub(super) fn open() -> Option<(i32, Self)> {
        let mut by_parent = ByParent::new();
        for entry in orphans::descendants() {
            let children = by_parent.entry(entry.parent).or_default();
            children.extend(process(entry));
        }
        let listing = Self {
            by_parent,
            missed_some: false,
        };
        Some((getpid().as_raw_pid(), listing))
    }

    pub(super) fn children(&mut self, parent: i32, found: impl FnMut(Process)) {
        let children = self.by_parent.remove(&parent).unwrap_or_default();
        children.into_iter().for_each(found);
    }

    pub(super) fn search_hidden(&mut self) -> bool {
        false
    }
}

fn process(entry: Entry) -> Option<Process> {
    Some(Process {
        pid: Pid::from_raw(entry.pid)?,
        listed_as: entry.pid,
        parent: None,
        // Nothing tells whether it sleeps.
        busy: entry.state == State::Alive,
        stopped: entry.state == State::Stopped,
        dead: entry.state == State::Exited,
        hidden: false,
        name: entry.name,
    })
}

pub fn threads(_: &Process) -> Vec<Process> {
    Vec::new()
}

/// Whether a listed process is seen to ignore a signal.
pub fn ignores(process: &Process, signal: Signal) -> bool {
    process_table::of(process.listed_as).is_some_and(|it| is_among(it.ignored, signal))
}

pub(super) fn is_among(signals: u32, signal: Signal) -> bool {
    let shifted = signals.checked_shr((signal - 1).cast_unsigned());
    shifted.is_some_and(|signals| signals & 1 == 1)
}

/// What a listed process shows of its program.
pub fn running(process: &Process) -> Running {
    let started = process_table::invocation(process.listed_as);
    Running {
        name: process.name.clone(),
        executable: started.executable,
        arguments: started.arguments,
    }
}

/// The name with which a child has ended, before it is reaped.
pub fn last_name(child: Pid) -> Option<String> {
    process_table::of(child.as_raw_pid()).map(|child| child.name)
}

/// Whether a signal has stopped this process's parent.
pub fn parent_is_stopped() -> bool {
    let parent = getppid().and_then(|parent| process_table::of(parent.as_raw_pid()));
    parent.is_some_and(|parent| parent.state == State::Stopped)
}

pub fn pin(_: Pid) -> bool {
    false
}

pub fn unpin(_: Pid) -> bool {
    true
}

pub fn unique_id(_: Pid) -> Option<u64> {
    None
}

pub(super) fn thread_count() -> Option<i64> {
    None
}

pub fn run_before_others() -> Option<i32> {
    None
}
