//! What supervision needs of the operating system.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;
#[allow(unsafe_code)]
mod raw;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(not(target_os = "linux"))]
pub use portable::*;
pub use raw::*;

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::io::Errno;
pub use rustix::process::Pid;
use rustix::process::{WaitOptions, wait};

/// A signal's number. Real-time signals have no names, so this is not an enum.
pub type Signal = libc::c_int;

/// A process or thread, as it was when it was listed.
#[derive(Clone, Copy, Debug)]
pub struct Process {
    /// The id by which this process signals it.
    pub pid: Pid,
    /// The id by which it is listed. It differs where `/proc` belongs to an outer pid namespace.
    listed_as: i32,
    pub stopped: bool,
    /// It has ended, but is not reaped yet.
    pub dead: bool,
}

impl Process {
    /// A process of which only the id is known.
    pub fn unlisted(pid: Pid) -> Self {
        Self {
            pid,
            listed_as: 0,
            stopped: false,
            dead: false,
        }
    }
}

/// Every process below this one, parents before their children, without the `spared` and theirs.
pub fn descendants(spared: &[Pid]) -> Vec<Process> {
    let Some((own_id, listing)) = Listing::open() else {
        return Vec::new();
    };
    let mut found = Vec::<Process>::new();
    let (mut parent, mut visited) = (own_id, 0);
    loop {
        found.extend(
            listing
                .children(parent)
                .into_iter()
                .filter(|child| !spared.contains(&child.pid)),
        );
        let Some(next) = found.get(visited) else {
            return found;
        };
        (parent, visited) = (next.listed_as, visited + 1);
    }
}

/// The ids of [`descendants`]. Having none, the usual case, is quick to find out.
pub fn present_descendants() -> Vec<Pid> {
    match reap() {
        Reaped::NoChildren => Vec::new(),
        Reaped::Child(..) | Reaped::NoChange => {
            descendants(&[]).iter().map(|process| process.pid).collect()
        }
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
    match wait(WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED) {
        Ok(Some((pid, status))) => Reaped::Child(pid, ExitStatus::from_raw(status.as_raw())),
        Err(Errno::CHILD) => Reaped::NoChildren,
        Ok(None) | Err(_) => Reaped::NoChange,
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
