//! macOS, and Linux where it stands in for that.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{CWD, OFlags, RenameFlags};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

#[cfg(target_os = "linux")]
pub(crate) use super::linux::{CLOCK_COUNTING_SUSPEND, boot_id, file_system_type};
use crate::sys::fs::is_unsupported;
use crate::sys::process_table::{self, Entry, State};

/// There is only one.
const NAMESPACE: &str = "host";

/// On macOS this one runs during sleep.
#[cfg(target_os = "macos")]
pub(crate) const CLOCK_COUNTING_SUSPEND: rustix::time::ClockId = rustix::time::ClockId::Monotonic;

#[cfg(target_os = "macos")]
pub(crate) fn boot_id() -> Option<String> {
    use sysctl::{Ctl, Sysctl};
    Ctl::new("kern.bootsessionuuid").ok()?.value_string().ok()
}

#[cfg(target_os = "macos")]
pub(crate) fn file_system_type(directory: &File) -> Option<String> {
    let name = rustix::fs::fstatfs(directory).ok()?.f_fstypename;
    let name = name.map(i8::cast_unsigned);
    let name = std::ffi::CStr::from_bytes_until_nul(&name).ok()?;
    Some(name.to_string_lossy().into())
}

pub(crate) fn pid_namespace() -> Option<String> {
    Some(NAMESPACE.into())
}

fn entry(pid: u32) -> Option<Entry> {
    process_table::of(pid.try_into().ok()?)
}

pub(crate) fn own_start_time() -> Option<u64> {
    start_time(std::process::id())
}

pub(crate) fn start_time(pid: u32) -> Option<u64> {
    entry(pid).map(|process| process.start_time)
}

pub(crate) fn has_exited(pid: u32) -> bool {
    entry(pid).is_some_and(|process| process.state == State::Exited)
}

fn self_and_ancestors() -> impl Iterator<Item = Entry> {
    // The kernel is process 0, and its own parent.
    let parent = |of: &Entry| (of.parent > 0).then(|| process_table::of(of.parent))?;
    std::iter::successors(entry(std::process::id()), parent)
}

/// This process, and then its ancestors.
pub(crate) fn lineage() -> impl Iterator<Item = i32> {
    self_and_ancestors().map(|process| process.pid)
}

pub(crate) fn has_ancestor(pid: u32, started: u64, namespace: &str) -> bool {
    let is_it = |it: Entry| (it.pid.cast_unsigned(), it.start_time) == (pid, started);
    namespace == NAMESPACE && self_and_ancestors().skip(1).any(is_it)
}

/// Whether this process has the socket with this [id](process_table::socket_id) open.
pub(crate) fn has_socket(id: u64) -> bool {
    process_table::has_socket(std::process::id().cast_signed(), id)
}

/// Pids are given out in turn, so none passes to another process between the proof and the signal.
pub(crate) fn kill_if_started_at(pid: u32, started: u64) -> io::Result<bool> {
    let lives = || entry(pid).filter(|it| it.start_time == started && it.state != State::Exited);
    let Some(target) = lives().and_then(|process| Pid::from_raw(process.pid)) else {
        return Ok(false);
    };
    match kill_process(target, Signal::KILL) {
        Err(Errno::SRCH) => return Ok(false),
        sent => sent?,
    }
    // It runs no further instruction, but may still have a port or a file that its successor needs.
    let began = Instant::now();
    while lives().is_some() && began.elapsed() < Duration::from_secs(1) {
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(true)
}

/// Opens a file so that its name and its reads go to the server, in each way that the mount allows.
pub(crate) fn open_uncached(
    path: &Path,
    revalidates: bool,
    open: impl Fn(OFlags) -> io::Result<File>,
) -> io::Result<File> {
    if let Some(directory) = path.parent().filter(|_| revalidates) {
        revalidate(directory);
    }
    let file = open(OFlags::empty())?;
    #[cfg(target_os = "macos")]
    let _ = rustix::fs::fcntl_nocache(&file, true);
    Ok(file)
}

/// NFS asks the server about a directory that is opened, and drops its names if it has changed.
fn revalidate(directory: &Path) {
    let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
    let _ = rustix::fs::open(directory, flags, rustix::fs::Mode::empty());
}

/// A link of a directory into itself is only made so that a share looks the new name up. macOS
/// refuses that before it looks. It does look for a move into itself, which cannot succeed either.
pub(crate) fn link(from: &Path, to: &Path) -> io::Result<()> {
    if !to.starts_with(from) {
        return std::fs::hard_link(from, to);
    }
    revalidate(from);
    match rustix::fs::rename(from, to) {
        Err(Errno::STALE) => Err(Errno::STALE.into()),
        _ => Err(Errno::PERM.into()),
    }
}

pub(crate) fn overwrite_in_place(_file: &File) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// With `RENAME_EXCL`, which SMB needs because it has no hard links there.
pub(crate) fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE).map_err(Into::into)
}

/// `sync_all` is `F_FULLFSYNC`, which most shares refuse.
pub(crate) fn sync(file: &File) -> io::Result<()> {
    match file.sync_all() {
        Err(error) if is_unsupported(&error) || error.raw_os_error() == Some(libc::ENOTTY) => {
            Ok(rustix::io::retry_on_intr(|| rustix::fs::fsync(file))?)
        }
        synced => synced,
    }
}
