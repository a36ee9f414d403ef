//! This process, its children, and how they ended.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use rustix::process::{self, WaitOptions};

use super::{Pid, Signal, SignalSet, die_with_parent};

/// An open file that can be passed to another process.
pub type Descriptor = OwnedFd;

/// The error number of a program that does not exist, and that of an error which has none.
pub const NOT_FOUND: i32 = libc::ENOENT;
const UNNUMBERED: i32 = libc::EINVAL;

pub fn lend(descriptor: &Descriptor) -> BorrowedFd<'_> {
    descriptor.as_fd()
}

pub fn number_of(error: &io::Error) -> i32 {
    error.raw_os_error().unwrap_or(UNNUMBERED)
}

pub fn own_pid() -> Pid {
    process::getpid()
}

pub fn parent() -> Option<Pid> {
    process::getppid()
}

pub fn begin_session() -> io::Result<()> {
    Ok(process::setsid().map(drop)?)
}

/// Makes a child, or this process, lead a group. It may have done so already.
pub fn begin_group(leader: Option<Pid>) {
    let _ = process::setpgid(leader, leader);
}

/// There may be nobody left in it.
pub fn kill_group(leader: Pid) {
    let _ = process::kill_process_group(leader, process::Signal::KILL);
}

/// Gives a forked child a group of its own, all signals, this nice value, and its parent's lifetime.
pub fn become_helper(nice: Option<i32>) {
    if let Some(nice) = nice {
        let _ = process::setpriority_process(None, nice);
    }
    begin_group(None);
    die_with_parent();
    SignalSet::none().block_only();
}

pub fn await_end(child: Option<Pid>) {
    let _ = process::waitpid(child, WaitOptions::empty());
}

pub fn died_of(status: ExitStatus) -> Option<Signal> {
    status.signal()
}

pub fn stopped_by(status: ExitStatus) -> Option<Signal> {
    status.stopped_signal()
}

pub fn is_program(path: &Path) -> bool {
    let found = path.metadata();
    found.is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
