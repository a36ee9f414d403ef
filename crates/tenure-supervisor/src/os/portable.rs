//! Any other Unix: `ps` lists the tree, and a process whose parent dies leaves it.

use std::io;
use std::os::fd::BorrowedFd;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::getpid;
use tenure::internals::{Clock, SystemClock};

use super::{ByParent, OneThread, Pid, Process, Signal};
use crate::program::Running;

/// Whether a process stays among our descendants when its parent dies.
pub const ADOPTS_ORPHANS: bool = false;

pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub fn die_with_parent() {}

/// Whether the kernel sent this signal (for a terminal, say), and not a process.
pub fn sent_by_kernel(info: &libc::siginfo_t) -> bool {
    // The sender's pid does not tell, so the signals that a terminal sends are taken to be its own.
    [libc::SIGINT, libc::SIGQUIT, libc::SIGTSTP, libc::SIGWINCH].contains(&info.si_signo)
        && rustix::termios::tcgetpgrp(io::stderr()) == Ok(rustix::process::getpgrp())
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

/// The processes that `ps` shows.
pub(super) struct Listing {
    by_parent: ByParent,
    pub(super) missed_some: bool,
}

impl Listing {
    /// This process's listed id, and the listing.
    pub(super) fn open() -> Option<(i32, Self)> {
        let columns = [
            "-A", "-o", "pid=", "-o", "ppid=", "-o", "stat=", "-o", "comm=",
        ];
        let ps = Command::new("/bin/ps")
            .args(columns)
            .stdout(Stdio::piped())
            .spawn()
            .ok()?;
        let lister = Pid::from_child(&ps);
        let mut by_parent = ByParent::new();
        for line in String::from_utf8_lossy(&ps.wait_with_output().ok()?.stdout).lines() {
            if let Some((parent, process)) =
                parse(line).filter(|(_, process)| process.pid != lister)
            {
                by_parent.entry(parent).or_default().push(process);
            }
        }
        Some((
            getpid().as_raw_pid(),
            Self {
                by_parent,
                missed_some: false,
            },
        ))
    }

    pub(super) fn children(&mut self, parent: i32, found: impl FnMut(Process)) {
        let children = self.by_parent.remove(&parent).unwrap_or_default();
        children.into_iter().for_each(found);
    }

    pub(super) fn search_hidden(&mut self) -> bool {
        false
    }
}

fn parse(line: &str) -> Option<(i32, Process)> {
    let mut words = line.split_whitespace();
    let (listed_as, parent) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
    let (pid, state) = (Pid::from_raw(listed_as)?, words.next()?);
    Some((
        parent,
        Process {
            pid,
            listed_as,
            parent: None,
            busy: state.starts_with('R'),
            stopped: state.starts_with('T'),
            dead: state.starts_with('Z'),
            hidden: false,
            name: Vec::from_iter(words).join(" "),
        },
    ))
}

pub fn threads(_: &Process) -> Vec<Process> {
    Vec::new()
}

pub fn ignores(_: &Process, _: Signal) -> bool {
    false
}

pub fn running(process: &Process) -> Running {
    Running {
        executable: process.name.clone(),
        ..Running::default()
    }
}

pub fn last_name(_: Pid) -> Option<String> {
    None
}

pub fn rename(_: &OneThread, _: &std::ffi::CStr) {}

pub fn parent_is_stopped() -> bool {
    false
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
