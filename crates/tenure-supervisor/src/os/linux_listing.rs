//! Finds the tree's processes on Linux, also those that the mount option `hidepid` hides.
//!
//! A hidden process still shows among its parent's children, but its own children do not.

use std::fs::{self, File};
use std::io::Read;

use rustix::io::Errno;
use rustix::process::{WaitId, WaitIdOptions, test_kill_process, waitid};
use tenure::internals::procfs::{self, Entry};

use super::{ByParent, Pid, Process, Signal, raw};
use crate::program::Running;

/// A program and its script are named within this many bytes of a command line.
const COMMAND_LINE_BYTES: u64 = 4096;

/// The processes that `/proc` shows.
pub(super) struct Listing {
    /// How many pid namespaces ours lies below that of `/proc`.
    depth: usize,
    /// Filled where the kernel does not list children, and by a search for hidden processes.
    by_parent: Option<ByParent>,
    /// A process was met that cannot be signalled, because its pid in our namespace is unknown.
    pub(super) missed_some: bool,
}

impl Listing {
    /// This process's listed id, and the listing. Nothing where `/proc` does not show this process.
    pub(super) fn open() -> Option<(i32, Self)> {
        let own = procfs::pids("self")?;
        let mut listing = Self {
            depth: own.len().saturating_sub(1),
            by_parent: None,
            missed_some: false,
        };
        if !procfs::lists_children() {
            listing.by_parent = Some(listing.scan());
        }
        Some((*own.first()?, listing))
    }

    /// Shows each child as soon as it is read, since a large tree takes a while.
    pub(super) fn children(&mut self, parent: i32, found: impl FnMut(Process)) {
        if let Some(by_parent) = &mut self.by_parent {
            let children = by_parent.remove(&parent).unwrap_or_default();
            return children.into_iter().for_each(found);
        }
        let children = procfs::children(parent).into_iter();
        children.filter_map(|id| self.child(id)).for_each(found);
    }

    fn child(&mut self, id: i32) -> Option<Process> {
        match Entry::of(id) {
            Some(entry) => process(entry, self.depth),
            None if self.depth == 0 => hidden(id),
            None => {
                self.missed_some = true;
                None
            }
        }
    }

    /// Asks the kernel about every possible pid, so that [`Self::children`] answers for hidden
    /// parents too. Returns whether the kernel could say, which takes Linux 6.13.
    pub(super) fn search_hidden(&mut self) -> bool {
        if raw::parent_of(rustix::process::getpid()).is_none() {
            return false;
        }
        let mut by_parent = ByParent::new();
        for unlisted in (1..=procfs::highest_id()).filter_map(hidden) {
            if let Some(parent) = raw::parent_of(unlisted.pid) {
                let listed = Entry::of(unlisted.listed_as).and_then(|entry| process(entry, 0));
                let children = by_parent.entry(parent).or_default();
                children.push(listed.unwrap_or(unlisted));
            }
        }
        self.by_parent = Some(by_parent);
        true
    }

    fn scan(&self) -> ByParent {
        let mut by_parent = ByParent::new();
        for entry in procfs::all() {
            let children = by_parent.entry(entry.parent).or_default();
            children.extend(process(entry, self.depth));
        }
        by_parent
    }
}

/// The threads of a listed process. A hidden one stands for its own.
pub fn threads(of: &Process) -> Vec<Process> {
    if of.hidden {
        return vec![of.clone()];
    }
    let depth = procfs::pids("self").map_or(0, |own| own.len().saturating_sub(1));
    let threads = procfs::threads(of.listed_as).into_iter();
    let thread = |entry: Entry| {
        let dead = entry.state == 'Z';
        process(entry, depth).map(|thread| Process { dead, ..thread })
    };
    threads.filter_map(thread).collect()
}

/// Whether a listed process is seen to ignore a signal.
pub fn ignores(process: &Process, signal: Signal) -> bool {
    let status = fs::read(format!("/proc/{}/status", process.listed_as)).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

/// What a listed process shows of its program. No file outside `/proc` is touched.
pub fn running(process: &Process) -> Running {
    let path = |name| format!("/proc/{}/{name}", process.listed_as);
    let mut line = Vec::new();
    // What cannot be read stays empty.
    let _ = File::open(path("cmdline"))
        .and_then(|it| it.take(COMMAND_LINE_BYTES).read_to_end(&mut line));
    let executable = fs::read_link(path("exe")).unwrap_or_default();
    let line = String::from_utf8_lossy(&line);
    Running {
        name: process.name.clone(),
        executable: executable.to_string_lossy().into(),
        arguments: Vec::from_iter(line.split_terminator('\0').map(String::from)),
    }
}

/// The name with which a child has ended, before it is reaped. Nothing if no other child lives,
/// which is the usual case and quick to find out.
pub fn last_name(child: Pid) -> Option<String> {
    // A wait for stops alone does not count children that have ended.
    let stops = WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    waitid(WaitId::All, stops).ok()?;
    let (own_id, mut listing) = Listing::open()?;
    let mut name = None;
    listing.children(own_id, |process| {
        if process.pid == child {
            name = Some(process.name);
        }
    });
    name
}

fn process(entry: Entry, depth: usize) -> Option<Process> {
    let pid = match depth {
        0 => entry.id,
        _ => *procfs::pids(entry.id)?.get(depth)?,
    };
    Some(Process {
        pid: Pid::from_raw(pid.max(0))?,
        listed_as: entry.id,
        parent: None,
        busy: matches!(entry.state, 'R' | 'D'),
        stopped: entry.state == 'T',
        dead: entry.has_exited(),
        hidden: false,
        name: entry.name,
    })
}

/// The process with this pid, if there is one, without a look at `/proc`.
fn hidden(id: i32) -> Option<Process> {
    let pid = Pid::from_raw(id.max(0))?;
    (test_kill_process(pid) != Err(Errno::SRCH)).then(|| Process::unlisted(pid))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_of_all_processes_finds_a_child_too() {
        let mut sleep = std::process::Command::new("sleep");
        let mut child = sleep.arg("60").spawn().unwrap();
        let (own_id, mut listing) = Listing::open().unwrap();
        listing.by_parent = Some(listing.scan());
        let mut found = Vec::new();
        listing.children(own_id, |process| found.push(process.pid));
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(found.contains(&Pid::from_child(&child)));
    }
}
