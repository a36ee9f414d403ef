//! What supervision needs of the operating system.

pub mod activation;
pub mod channel;
#[cfg(all(target_os = "linux", not(tenure_portable)))]
mod linux;
#[cfg(all(target_os = "linux", not(tenure_portable)))]
mod linux_listing;
pub mod meanings;
#[cfg(any(target_os = "macos", tenure_portable))]
mod members;
#[cfg(any(target_os = "macos", tenure_portable))]
mod orphans;
#[cfg(any(target_os = "macos", tenure_portable))]
mod portable;
mod process;
#[allow(unsafe_code)]
mod raw;
pub mod signals;
pub mod stop_signal;
pub mod tree_socket;

pub use process::*;
pub use raw::*;
#[cfg(all(target_os = "linux", not(tenure_portable)))]
pub use {linux::*, linux_listing::*};
#[cfg(any(target_os = "macos", tenure_portable))]
pub use {orphans::*, portable::*};

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
pub use rustix::process::Pid;
use rustix::process::{WaitOptions, wait, waitpid};

/// A signal's number. Real-time signals have no names, so this is not an enum.
pub type Signal = libc::c_int;

/// A process or thread, as it was when it was listed.
#[derive(Clone, Debug)]
pub struct Process {
    /// The id by which this process signals it.
    pub pid: Pid,
    /// The id by which it is listed. It differs where `/proc` belongs to an outer pid namespace.
    pub listed_as: i32,
    /// Nothing for a child of this process. [`walk`] fills it in.
    pub parent: Option<Pid>,
    /// It runs, or waits for the processor or a disk.
    pub busy: bool,
    pub stopped: bool,
    /// It has ended, but is not reaped yet.
    pub dead: bool,
    /// Only its id is known.
    pub hidden: bool,
    pub name: String,
}

impl Process {
    /// A process of which only the id is known.
    pub fn unlisted(pid: Pid) -> Self {
        Self {
            pid,
            listed_as: pid.as_raw_pid(),
            parent: None,
            busy: false,
            stopped: false,
            dead: false,
            hidden: true,
            name: String::new(),
        }
    }
}

/// How to find the children of a hidden process.
#[derive(Clone, Copy, PartialEq)]
pub enum BelowHidden {
    /// They come to light when their parent dies.
    Skip,
    /// This can take a second.
    Search,
}

/// What [`walk`] found.
#[derive(Default)]
pub struct Descendants {
    /// Parents before their children.
    pub processes: Vec<Process>,
    /// There may be more, below a hidden process.
    pub incomplete: bool,
    /// There are more, which cannot be signalled.
    pub missed_some: bool,
}

/// Finds every process below this one, without the `spared` and theirs. Each is shown to `visit`
/// before its children are looked for.
pub fn walk(
    spared: impl Fn(Pid) -> bool,
    below: BelowHidden,
    mut visit: impl FnMut(&Process),
) -> Descendants {
    let Some((own_id, mut listing)) = Listing::open() else {
        return Descendants::default();
    };
    let (mut processes, mut seen) = (Vec::<Process>::new(), HashSet::new());
    let mut descend = |listing: &mut Listing, processes: &mut Vec<Process>| {
        let (mut next, mut visited) = (Some((own_id, None)), 0);
        while let Some((id, parent)) = next {
            listing.children(id, |child| {
                if !spared(child.pid) && seen.insert(child.pid) {
                    visit(&child);
                    processes.push(Process { parent, ..child });
                }
            });
            next = processes
                .get(visited)
                .map(|it| (it.listed_as, Some(it.pid)));
            visited += 1;
        }
    };
    descend(&mut listing, &mut processes);
    let mut incomplete = processes.iter().any(|process| process.hidden);
    if incomplete && below == BelowHidden::Search && listing.search_hidden() {
        descend(&mut listing, &mut processes);
        incomplete = false;
    }
    Descendants {
        processes,
        incomplete: incomplete || listing.missed_some,
        missed_some: listing.missed_some,
    }
}

/// The ids of this process's descendants. Having none, the usual case, is quick to find out.
pub fn present_descendants() -> HashSet<Pid> {
    match reap() {
        Reaped::NoChildren => HashSet::new(),
        Reaped::Child(..) | Reaped::NoChange => walk(|_| false, BelowHidden::Skip, |_| ())
            .processes
            .iter()
            .map(|process| process.pid)
            .collect(),
    }
}

/// All processes of the machine by the id of their parent, where children cannot be asked for.
type ByParent = HashMap<i32, Vec<Process>>;

/// What [`reap`] found.
pub enum Reaped {
    /// This child ended, stopped or continued.
    Child(Pid, ExitStatus),
    NoChange,
    NoChildren,
}

/// Collects one change of a child's state, without waiting.
pub fn reap() -> Reaped {
    reaped(wait(ANY_CHANGE))
}

/// As [`reap`], but first shows the child to `look`, while it is still listed.
pub fn reap_after(look: impl FnOnce(Pid)) -> Reaped {
    reaped(
        changed_child().and_then(|child| match child.inspect(|child| look(*child)) {
            Some(child) => waitpid(Some(child), ANY_CHANGE),
            None => Ok(None),
        }),
    )
}

const ANY_CHANGE: WaitOptions = WaitOptions::NOHANG
    .union(WaitOptions::UNTRACED)
    .union(WaitOptions::CONTINUED);

fn reaped(waited: Result<Option<(Pid, rustix::process::WaitStatus)>, Errno>) -> Reaped {
    match waited {
        Ok(Some((pid, status))) => Reaped::Child(pid, ExitStatus::from_raw(status.as_raw())),
        Err(Errno::CHILD) => with_orphans(Reaped::NoChildren),
        Ok(None) | Err(_) => with_orphans(Reaped::NoChange),
    }
}

/// Leaves stdin and stdout to the command, so that a pipeline sees it when the command closes them.
pub fn give_up_stdio() {
    // Without /dev/null they close when tenure exits, which is only later.
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = rustix::stdio::dup2_stdin(&null);
        let _ = rustix::stdio::dup2_stdout(&null);
    }
}

/// Whether a message to stderr would have to wait, as on a pipe that nobody reads.
pub fn stderr_is_full() -> bool {
    let mut stderr = [PollFd::from_borrowed_fd(
        rustix::stdio::stderr(),
        PollFlags::OUT,
    )];
    poll(&mut stderr, Some(&Timespec::default())) == Ok(0)
}
