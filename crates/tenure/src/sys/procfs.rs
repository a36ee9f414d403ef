//! The one reader of what `/proc` says of processes.
//!
//! Ids are those under which `/proc` lists them. They are not this process's pids where `/proc`
//! was mounted for an outer pid namespace: see [`pids`].

use std::fmt::Display;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use procfs_core::FromRead;
use procfs_core::process::Stat;

/// The kernel's own bound on `pid_max`.
const PID_LIMIT: i32 = 1 << 22;

/// A process or a thread, as it was when it was read.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The id under which it is listed.
    pub id: i32,
    /// That of its parent, or 0 if `/proc` has none for it.
    pub parent: i32,
    /// Its program's name, as it chose it.
    pub name: String,
    /// The letter that `ps` shows.
    pub state: char,
    /// How many threads its process has.
    pub threads: i64,
    /// When it started, in the kernel's ticks.
    pub start_time: u64,
}

impl Entry {
    /// This process.
    pub fn own() -> Option<Self> {
        Self::read("self")
    }

    /// Nothing if the process is gone, or hidden by the mount option `hidepid`.
    pub fn of(id: i32) -> Option<Self> {
        Self::read(id)
    }

    /// The process that has this pid in our own namespace.
    pub(crate) fn of_neighbour(pid: u32) -> Option<Self> {
        // A /proc mounted for another pid namespace describes other processes under these numbers.
        let ours = fs::read_link("/proc/self").ok()? == Path::new(&std::process::id().to_string());
        ours.then(|| Self::read(pid))?
    }

    fn read(entry: impl Display) -> Option<Self> {
        let stat = stat(entry)?;
        Some(Self {
            id: stat.pid,
            parent: stat.ppid,
            name: stat.comm,
            state: stat.state,
            threads: stat.num_threads,
            start_time: stat.starttime,
        })
    }

    /// A main thread that has returned is a zombie while the other threads work on.
    pub fn has_exited(&self) -> bool {
        self.state == 'Z' && self.threads <= 1
    }
}

pub(super) fn stat(entry: impl Display) -> Option<Stat> {
    let file = File::open(format!("/proc/{entry}/stat")).ok()?;
    // Through `take`, which saves the two calls that would ask for a size.
    Stat::from_read(file.take(4096)).ok()
}

/// A process's pid in each namespace, from that of `/proc` inwards. `id` may be `"self"`.
pub fn pids(id: impl Display) -> Option<Vec<i32>> {
    // Not procfs-core's `Status`, which fails on a process whose name is not UTF-8.
    let status = fs::read(format!("/proc/{id}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let field = |name| status.lines().find_map(|line| line.strip_prefix(name));
    Some(numbers(field("NSpid:").or_else(|| field("Pid:"))?))
}

/// Includes the time namespace, which shifts the start times that a process sees.
pub(crate) fn namespace(id: impl Display) -> Option<String> {
    let pids = fs::read_link(format!("/proc/{id}/ns/pid")).ok()?;
    let time = fs::read_link(format!("/proc/{id}/ns/time")).unwrap_or_default();
    Some(format!("{}{}", pids.display(), time.display()))
}

/// The threads of a process.
pub fn threads(id: i32) -> Vec<Entry> {
    let threads = numbered_entries(&format!("/proc/{id}/task"));
    let threads = threads.filter_map(|thread| Entry::read(format_args!("{id}/task/{thread}")));
    threads.collect()
}

/// Whether the kernel was built with what [`children`] reads.
pub fn lists_children() -> bool {
    Path::new("/proc/thread-self/children").exists()
}

/// The children of a process, also those that are hidden.
pub fn children(id: i32) -> Vec<i32> {
    let of_thread = |thread| fs::read_to_string(format!("/proc/{id}/task/{thread}/children"));
    let threads = numbered_entries(&format!("/proc/{id}/task"));
    let lists = threads.filter_map(|thread| of_thread(thread).ok());
    lists.flat_map(|list| numbers(&list)).collect()
}

/// Every process that is not hidden.
pub fn all() -> impl Iterator<Item = Entry> {
    numbered_entries("/proc").filter_map(Entry::of)
}

/// A bound on the ids that are in use, hidden or not.
pub fn highest_id() -> i32 {
    let last_number = |path, prefix| {
        let text = fs::read_to_string(path).ok()?;
        let line = text.lines().find(|line| line.starts_with(prefix))?;
        line.split_whitespace().last()?.parse::<i32>().ok()
    };
    let limit = last_number("/proc/sys/kernel/pid_max", "").unwrap_or(PID_LIMIT);
    // Ids are given out in rising order until they reach the limit.
    last_number("/proc/stat", "processes ")
        .filter(|forks| *forks < limit / 2)
        .and_then(|_| last_number("/proc/loadavg", ""))
        .unwrap_or(limit)
}

/// The names of this process's open files, such as `socket:[4711]`.
pub(crate) fn open_files() -> impl Iterator<Item = std::path::PathBuf> {
    numbered_entries("/proc/self/fd")
        .filter_map(|number| fs::read_link(format!("/proc/self/fd/{number}")).ok())
}

fn numbers(text: &str) -> Vec<i32> {
    let words = text.split_whitespace();
    words.filter_map(|word| word.parse().ok()).collect()
}

pub(super) fn numbered_entries(directory: &str) -> impl Iterator<Item = i32> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}
