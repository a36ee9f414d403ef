//! Linux: orphans come back to us, and timers run while the machine sleeps.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{
    PidfdFlags, getpid, pidfd_open, set_child_subreaper, set_parent_process_death_signal,
};
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};

use tenure::internals::procfs::Entry;

use super::{Pid, Reaped, Signal};

/// Whether a process stays among our descendants when its parent dies.
pub const ADOPTS_ORPHANS: bool = true;

/// Whether [`pin`](super::pin) can work.
pub const CAN_PIN: bool = true;

/// Makes this process the parent of every orphan below it.
pub fn adopt_orphans(_wrapper: Pid, _tree_socket: BorrowedFd<'_>) -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

// The kernel keeps track of the orphans, so these have nothing to do.
pub fn follow_orphans(_token: &str) {}
pub fn before_signal(_: Pid, _: Signal) {}
pub fn note_descendants() {}
pub(super) fn with_orphans(of_children: Reaped) -> Reaped {
    of_children
}

/// What tells a socket from all others.
pub fn socket_id(socket: BorrowedFd<'_>) -> io::Result<u64> {
    Ok(rustix::fs::fstat(socket)?.st_ino)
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

/// The names of [`further_signals`], without `SIG`.
pub fn further_signal_names() -> impl Iterator<Item = (String, Signal)> {
    let first = libc::SIGRTMIN();
    let real_time = (first..=libc::SIGRTMAX()).map(move |it| (format!("RTMIN+{}", it - first), it));
    real_time.chain([("RTMIN".into(), first), ("PWR".into(), libc::SIGPWR)])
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

/// What tells a process from all others of this boot, as systemd's `LISTEN_PIDFDID` gives it.
pub fn unique_id(pid: Pid) -> Option<u64> {
    let process = pidfd_open(pid, PidfdFlags::empty()).ok()?;
    Some(rustix::fs::fstat(process).ok()?.st_ino)
}

/// Whether a signal has stopped this process's parent.
pub fn parent_is_stopped() -> bool {
    let parent = Entry::own().and_then(|own| Entry::of(own.parent));
    parent.is_some_and(|parent| parent.state == 'T')
}

/// Nothing where it cannot be told.
pub(super) fn thread_count() -> Option<i64> {
    Entry::own().map(|own| own.threads)
}
