//! Linux: orphans come back to us, `/proc` lists the tree, and timers run while the machine sleeps.

use std::fs;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{getpid, set_child_subreaper, set_parent_process_death_signal};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};

use super::{ByParent, Pid, Process, Signal};

/// Whether a process stays among our descendants when its parent dies.
pub const ADOPTS_ORPHANS: bool = true;

/// Makes this process the parent of every orphan below it.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// Has the kernel kill this process when its parent dies.
pub fn die_with_parent() {
    // The last resort only: the watchdog and the wrapper each end the tree when the other dies.
    let _ = set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
}

/// Whether the kernel sent this signal (for a terminal, say), and not a process.
pub fn sent_by_kernel(info: &libc::siginfo_t) -> bool {
    info.si_code == libc::SI_KERNEL
}

/// The signals that a command may have a use for, beyond those of every Unix.
pub fn further_signals() -> impl Iterator<Item = Signal> {
    (libc::SIGRTMIN()..=libc::SIGRTMAX()).chain([libc::SIGPWR])
}

/// Waits for input or for a time on the boot-time clock.
pub struct Alarm(OwnedFd);

impl Alarm {
    pub fn new() -> io::Result<Self> {
        Ok(Self(timerfd_create(
            TimerfdClockId::Boottime,
            TimerfdFlags::CLOEXEC,
        )?))
    }

    /// Returns when a source can be read or `until` has come, and sometimes sooner.
    pub fn wait(&self, sources: [Option<BorrowedFd<'_>>; 2], until: Option<Duration>) {
        // A time of zero disarms the timer.
        let never = Timespec::default();
        let it_value = until
            .and_then(|time| time.max(Duration::from_nanos(1)).try_into().ok())
            .unwrap_or(never);
        let armed = timerfd_settime(
            &self.0,
            TimerfdTimerFlags::ABSTIME,
            &Itimerspec {
                it_interval: never,
                it_value,
            },
        );
        let sources = sources.into_iter().flatten().chain([self.0.as_fd()]);
        let mut polled: Vec<_> = sources
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        let without_timer = Timespec {
            tv_sec: 0,
            tv_nsec: 10_000_000,
        };
        // EINTR is a signal, which the caller is about to look for.
        let _ = poll(&mut polled, armed.is_err().then_some(&without_timer));
    }
}

/// The processes that `/proc` shows.
pub(super) struct Listing {
    /// How many pid namespaces ours lies below that of `/proc`.
    depth: usize,
    /// Filled where the kernel was built without the `children` files.
    by_parent: Option<ByParent>,
}

impl Listing {
    /// This process's listed id, and the listing. Nothing where `/proc` does not show this process.
    pub(super) fn open() -> Option<(i32, Self)> {
        let own = Status::read("/proc/self")?;
        let mut listing = Self {
            depth: own.depth(),
            by_parent: None,
        };
        if !Path::new("/proc/thread-self/children").exists() {
            listing.by_parent = Some(listing.scan());
        }
        Some((*own.ids.first()?, listing))
    }

    pub(super) fn children(&self, parent: i32) -> Vec<Process> {
        if let Some(by_parent) = &self.by_parent {
            return by_parent.get(&parent).cloned().unwrap_or_default();
        }
        let mut children = Vec::new();
        for thread in numbered_entries(&format!("/proc/{parent}/task")) {
            let ids = fs::read_to_string(format!("/proc/{parent}/task/{thread}/children"))
                .unwrap_or_default();
            let statuses = ids
                .split_whitespace()
                .filter_map(|id| Status::read(&format!("/proc/{id}")));
            children.extend(statuses.filter_map(|status| status.process(self.depth)));
        }
        children
    }

    fn scan(&self) -> ByParent {
        let mut by_parent = ByParent::new();
        for status in
            numbered_entries("/proc").filter_map(|id| Status::read(&format!("/proc/{id}")))
        {
            by_parent
                .entry(status.parent)
                .or_default()
                .extend(status.process(self.depth));
        }
        by_parent
    }
}

/// The threads of a listed process.
pub fn threads(process: &Process) -> Vec<Process> {
    let depth = Status::read("/proc/self").map_or(0, |own| own.depth());
    let tasks = format!("/proc/{}/task", process.listed_as);
    numbered_entries(&tasks)
        .filter_map(|id| Status::read(&format!("{tasks}/{id}"))?.process(depth))
        .collect()
}

/// Whether a signal has stopped this process's parent.
pub fn parent_is_stopped() -> bool {
    let parent =
        Status::read("/proc/self").and_then(|own| Status::read(&format!("/proc/{}", own.parent)));
    parent.is_some_and(|parent| parent.state == 'T')
}

fn numbered_entries(directory: &str) -> impl Iterator<Item = i32> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// What we need of `/proc/ID/status`.
#[derive(Debug, PartialEq)]
struct Status {
    /// Its id in each pid namespace, from that of `/proc` inwards.
    ids: Vec<i32>,
    parent: i32,
    state: char,
}

impl Status {
    fn read(directory: &str) -> Option<Self> {
        // A process's name may be any bytes.
        Self::parse(&String::from_utf8_lossy(
            &fs::read(format!("{directory}/status")).ok()?,
        ))
    }

    fn parse(text: &str) -> Option<Self> {
        let field = |name| {
            text.lines()
                .find_map(|line| line.strip_prefix(name))
                .map(str::trim)
        };
        let ids = field("NSpid:").or_else(|| field("Pid:"))?;
        Some(Self {
            ids: ids
                .split_whitespace()
                .map(|id| id.parse().ok())
                .collect::<Option<_>>()?,
            parent: field("PPid:")?.parse().ok()?,
            state: field("State:")?.chars().next()?,
        })
    }

    fn depth(&self) -> usize {
        self.ids.len().saturating_sub(1)
    }

    fn process(&self, depth: usize) -> Option<Process> {
        let pid = Pid::from_raw(*self.ids.get(depth).filter(|id| id.is_positive())?)?;
        Some(Process {
            pid,
            listed_as: *self.ids.first()?,
            stopped: self.state == 'T',
            dead: self.state == 'Z',
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_signalled_by_its_id_in_our_namespace() {
        let status = Status::parse(
            "Name:\tPPid: 9\nState:\tT (stopped)\nPid:\t812\nPPid:\t800\nNSpid:\t812\t5\t1\n",
        );
        assert_eq!(
            status,
            Some(Status {
                ids: vec![812, 5, 1],
                parent: 800,
                state: 'T'
            })
        );
        let pid_at = |depth| Some(status.as_ref()?.process(depth)?.pid.as_raw_pid());
        assert_eq!(
            [pid_at(0), pid_at(1), pid_at(3)],
            [Some(812), Some(5), None]
        );
    }

    #[test]
    fn a_scan_of_all_processes_finds_a_child_too() {
        let mut child = std::process::Command::new("sleep")
            .arg("60")
            .spawn()
            .unwrap();
        let (own_id, mut listing) = Listing::open().unwrap();
        listing.by_parent = Some(listing.scan());
        let found = listing
            .children(own_id)
            .iter()
            .any(|process| process.pid == Pid::from_child(&child));
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(found);
    }
}
