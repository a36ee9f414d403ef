//! Answers from `/proc` as macOS would, so that the code above can be tested on Linux.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use super::{Entry, State};
use crate::sys::procfs;

/// Every process, of whatever user.
pub fn all() -> Vec<Entry> {
    // macOS answers in one call. Here a process can start a child and be gone before it is read.
    let (mut listed, mut found) = (HashSet::new(), Vec::new());
    loop {
        let new = procfs::numbered_entries("/proc").filter(|pid| listed.insert(*pid));
        let read = Vec::from_iter(new.map(of));
        let is_whole = read.iter().all(Option::is_some);
        found.extend(read.into_iter().flatten());
        if is_whole {
            return found;
        }
    }
}

/// Nothing once the process has been reaped.
pub fn of(pid: i32) -> Option<Entry> {
    let stat = procfs::stat(pid)?;
    Some(Entry {
        pid,
        parent: stat.ppid,
        name: stat.comm,
        state: match stat.state {
            'Z' | 'X' if stat.num_threads <= 1 => State::Exited,
            'T' => State::Stopped,
            _ => State::Alive,
        },
        start_time: stat.starttime,
        ignored: stat.sigignore as u32,
        caught: stat.sigcatch as u32,
    })
}

pub(super) fn invocation(pid: i32) -> Vec<u8> {
    let read = |name| fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default();
    let executable = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
    let (executable, line) = (executable.as_os_str().as_encoded_bytes(), read("cmdline"));
    let count = line.iter().filter(|byte| **byte == 0).count() as u32;
    let head = [&count.to_ne_bytes()[..], executable, &[0; 3]].concat();
    [head, line, read("environ")].concat()
}

pub(super) fn descriptors(pid: i32) -> Vec<i32> {
    let path = format!("/proc/{pid}/fd");
    // Only the link is read, since the file behind it may be on a mount that hangs.
    let is_socket = |number: &i32| {
        let target = fs::read_link(format!("{path}/{number}")).unwrap_or_default();
        target.to_string_lossy().starts_with("socket:")
    };
    procfs::numbered_entries(&path).filter(is_socket).collect()
}

/// What tells the socket behind a process's descriptor from all others, for as long as it is open.
pub fn socket_id(pid: i32, descriptor: i32) -> Option<u64> {
    let found = fs::metadata(format!("/proc/{pid}/fd/{descriptor}")).ok()?;
    found.file_type().is_socket().then(|| found.ino())
}
