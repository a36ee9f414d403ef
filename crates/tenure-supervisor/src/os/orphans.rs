//! Stands in for a subreaper on macOS: it looks at all processes again and again, and shows the
//! orphans among this one's descendants as its children.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use libc::{SIGCHLD, SIGCONT, SIGINT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
use rustix::process::getpid;
use tenure::internals::process_table::{self, Entry, State};
use tenure::internals::{Clock, SystemClock, TOKEN, TreeMark};

use super::members::{Evidence, Members};
use super::{Pid, Reaped, Signal, is_among, socket_id};

/// Whether a process stays among our descendants when its parent dies, whatever it does.
pub const ADOPTS_ORPHANS: bool = false;

/// The time between two looks grows from the first to the second while nothing happens.
const SHORTEST_REST: Duration = Duration::from_millis(10);
const LONGEST_REST: Duration = Duration::from_millis(250);
/// A look is repeated while processes come and go, which on a busy machine they always do.
const MOST_PASSES: usize = 12;
/// Each takes a descriptor, of which a process starts with 256.
const MOST_MARKS: usize = 64;
/// The wait statuses of a process that was stopped, and of one that was continued.
const STOPPED: i32 = SIGSTOP << 8 | 0x7f;
const CONTINUED: i32 = if cfg!(target_os = "macos") {
    SIGCONT << 8 | 0x7f
} else {
    0xffff
};

thread_local! {
    /// As the attribute that it stands in for, it belongs to the process. Only the main thread supervises.
    static TRACKER: RefCell<Option<Tracker>> = const { RefCell::new(None) };
}

struct Tracker {
    members: Members,
    job: Job,
    is_watchdog: bool,
    /// The orphans as they were last reported.
    orphans: HashMap<i32, Orphan>,
    changes: VecDeque<(i32, i32)>,
    last_event: Duration,
    /// Nothing before the launch.
    next_look: Option<Duration>,
}

struct Orphan {
    is_stopped: bool,
    /// A signal that we have sent, and that it must die of.
    fatal: Option<Signal>,
    mark: Option<OwnedFd>,
}

/// What the processes of the job have in common.
struct Job {
    group: i32,
    socket: u64,
    /// So that its id cannot become another's.
    _kept_open: OwnedFd,
    token: String,
}

impl Evidence for Job {
    fn session(&self, pid: i32) -> i32 {
        Pid::from_raw(pid).map_or(-1, super::session)
    }

    fn is_in_job_group(&self, pid: i32) -> bool {
        Pid::from_raw(pid).map(super::process_group) == Some(self.group)
    }

    fn has_socket(&self, pid: i32) -> bool {
        process_table::has_socket(pid, self.socket)
    }

    fn has_token(&self, pid: i32) -> bool {
        let wanted = format!("{TOKEN}={}", self.token);
        !self.token.is_empty() && process_table::invocation(pid).variables.contains(&wanted)
    }
}

/// Begins to keep track of the processes that this one starts from now on, which inherit the socket.
pub fn adopt_orphans(wrapper: Pid, tree_socket: BorrowedFd<'_>) -> io::Result<()> {
    let (own, all, socket) = (getpid(), process_table::all(), socket_id(tree_socket)?);
    // What is found gets killed, so a system that answers otherwise than expected is refused.
    let is_listed = |it: &Entry| it.pid == wrapper.as_raw_pid();
    if !all.iter().any(is_listed) || socket == socket_id(UnixDatagram::unbound()?.as_fd())? {
        return Err(rustix::io::Errno::NOTSUP.into());
    }
    TRACKER.set(Some(Tracker {
        members: Members::new(
            own.as_raw_pid(),
            wrapper.as_raw_pid(),
            super::session(own),
            &all,
        ),
        job: Job {
            group: super::process_group(own),
            socket,
            _kept_open: tree_socket.try_clone_to_owned()?,
            token: String::new(),
        },
        is_watchdog: own != wrapper,
        orphans: HashMap::new(),
        changes: VecDeque::new(),
        last_event: Duration::ZERO,
        next_look: None,
    }));
    Ok(())
}

fn with_tracker<T>(act: impl FnOnce(&mut Tracker) -> T) -> Option<T> {
    TRACKER.with_borrow_mut(|tracker| tracker.as_mut().map(act))
}

/// Starts the regular looks, since the command of the tenure with this token is about to run.
pub fn follow_orphans(token: &str) {
    with_tracker(|tracker| {
        tracker.job.token = token.into();
        tracker.last_event = SystemClock.elapsed();
        tracker.next_look = Some(tracker.last_event);
    });
}

pub(super) fn next_look() -> Option<Duration> {
    with_tracker(|tracker| tracker.next_look)?
}

/// Looks now, before a signal makes orphans.
pub fn note_descendants() {
    with_tracker(|tracker| {
        tracker.last_event = SystemClock.elapsed();
        tracker.look(1);
    });
}

/// Only a parent learns how a process has ended, so this notes what a signal will do to an orphan.
pub fn before_signal(pid: Pid, signal: Signal) {
    let spare = [
        SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH,
    ];
    with_tracker(|tracker| {
        tracker.last_event = SystemClock.elapsed();
        tracker.next_look = tracker
            .next_look
            .and(Some(tracker.last_event + SHORTEST_REST));
        let handled = tracker
            .members
            .by_pid
            .get(&pid.as_raw_pid())
            .map(|it| it.ignored | it.caught);
        if let Some(orphan) = tracker.orphans.get_mut(&pid.as_raw_pid())
            && !spare.contains(&signal)
            && handled.is_some_and(|handled| !is_among(handled, signal))
        {
            orphan.fatal.get_or_insert(signal);
        }
    });
}

/// At least all descendants, with this process as the parent of the orphans.
pub(super) fn descendants() -> Vec<Entry> {
    let tracked = with_tracker(|tracker| {
        tracker.look(MOST_PASSES);
        let members = &tracker.members;
        Vec::from_iter(members.by_pid.values().map(|member| Entry {
            parent: if members.is_orphan(member) {
                getpid().as_raw_pid()
            } else {
                member.parent
            },
            ..member.clone()
        }))
    });
    let mut found = tracked.unwrap_or_else(process_table::all);
    found.sort_by_key(|process| (process.start_time, process.pid));
    found
}

/// Adds the orphans to what a wait for children has found, when that was no change.
pub(super) fn with_orphans(of_children: Reaped) -> Reaped {
    let has_children = !matches!(of_children, Reaped::NoChildren);
    let found = with_tracker(|tracker| {
        let is_due = tracker.next_look? <= SystemClock.elapsed();
        if tracker.changes.is_empty() && (is_due || !has_children) {
            tracker.look(1);
            if !has_children && tracker.members.by_pid.is_empty() {
                tracker.look(MOST_PASSES);
            }
        }
        match tracker.changes.pop_front() {
            Some((pid, status)) => Some(Reaped::Child(
                Pid::from_raw(pid)?,
                ExitStatus::from_raw(status),
            )),
            None => (!tracker.members.by_pid.is_empty()).then_some(Reaped::NoChange),
        }
    });
    found.flatten().unwrap_or(of_children)
}

impl Tracker {
    fn look(&mut self, most_passes: usize) {
        let began = SystemClock.elapsed();
        for _ in 0..most_passes {
            let all = process_table::all();
            // A listing that has failed does not mean that all are gone.
            if !all.is_empty() && self.members.look(all, &self.job) {
                break;
            }
        }
        let changes_before = self.changes.len();
        self.note_changes();
        let now = SystemClock.elapsed();
        if self.changes.len() > changes_before {
            self.last_event = now;
        }
        // Looks take no more than about a tenth of the time.
        let rest = (now.saturating_sub(self.last_event) / 4).max((now - began) * 10);
        self.next_look = self
            .next_look
            .and(Some(now + rest.clamp(SHORTEST_REST, LONGEST_REST)));
    }

    fn note_changes(&mut self) {
        let members = &self.members;
        for (pid, orphan) in self
            .orphans
            .extract_if(|pid, _| !members.by_pid.contains_key(pid))
        {
            // Ctrl-C reaches it without us. The wrapper heeds this only if there was one.
            self.changes
                .push_back((pid, orphan.fatal.unwrap_or(SIGINT)));
        }
        let mut marks = self.orphans.values().filter(|it| it.mark.is_some()).count();
        for member in members.by_pid.values().filter(|it| members.is_orphan(it)) {
            let orphan = self.orphans.entry(member.pid).or_insert(Orphan {
                is_stopped: false,
                fatal: None,
                mark: None,
            });
            if self.is_watchdog && orphan.mark.is_none() && marks < MOST_MARKS {
                orphan.mark = TreeMark::Orphan.set(&self.job.token, member.pid);
                marks += 1;
            }
            let is_stopped = member.state == State::Stopped;
            if std::mem::replace(&mut orphan.is_stopped, is_stopped) != is_stopped {
                let status = if is_stopped { STOPPED } else { CONTINUED };
                self.changes.push_back((member.pid, status));
            }
        }
    }
}
