use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Advice, AtFlags, CWD, OFlags, RenameFlags, StatxFlags};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use rustix::time::ClockId;

use crate::sys::procfs::{self, Entry};

pub(crate) const CLOCK_COUNTING_SUSPEND: ClockId = ClockId::Boottime;

pub(crate) fn boot_id() -> Option<String> {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(id.trim().to_owned()).filter(|id| !id.is_empty())
}

pub(crate) fn pid_namespace() -> Option<String> {
    procfs::namespace("self")
}

pub(crate) fn own_start_time() -> Option<u64> {
    Entry::own().map(|process| process.start_time)
}

pub(crate) fn start_time(pid: u32) -> Option<u64> {
    Entry::of_neighbour(pid).map(|process| process.start_time)
}

pub(crate) fn has_exited(pid: u32) -> bool {
    Entry::of_neighbour(pid).is_some_and(|process| process.has_exited())
}

/// Whether an ancestor that `/proc` shows started then, and has `pid` in its own `namespace`.
pub(crate) fn has_ancestor(pid: u32, started: u64, namespace: &str) -> bool {
    let is_it = |process: &Entry| {
        let (theirs, ours) = (procfs::pids(process.id)?, procfs::pids("self")?);
        // Another user's namespace cannot be read, but an ancestor at our own depth shares ours.
        let found = procfs::namespace(process.id)
            .or_else(|| pid_namespace().filter(|_| theirs.len() == ours.len()));
        Some(theirs.last()?.cast_unsigned() == pid && found.is_none_or(|it| it == namespace))
    };
    std::iter::successors(Entry::own(), |process| Entry::of(process.parent))
        .skip(1)
        .any(|process| process.start_time == started && is_it(&process) == Some(true))
}

/// Whether this process has the socket with this inode number open.
pub(crate) fn has_socket(inode: u64) -> bool {
    let name = format!("socket:[{inode}]");
    procfs::open_files().any(|file| file == Path::new(&name))
}

/// The descriptor is opened before the proof is read, so the pid cannot pass to another in between.
pub(crate) fn kill_if_started_at(pid: u32, started: u64) -> io::Result<bool> {
    let Some(target) = i32::try_from(pid).ok().and_then(Pid::from_raw) else {
        return Ok(false);
    };
    let process = match pidfd_open(target, PidfdFlags::empty()) {
        Err(Errno::SRCH) => return Ok(false),
        opened => opened?,
    };
    if start_time(pid) != Some(started) || has_exited(pid) {
        return Ok(false);
    }
    pidfd_send_signal(&process, Signal::KILL)?;
    // It runs no further instruction, but may still have a port or a file that its successor needs.
    let a_second = Timespec {
        tv_sec: 1,
        tv_nsec: 0,
    };
    let _ = poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&a_second));
    Ok(true)
}

/// From the mount table, because `statfs` on a share can report the server's file system.
pub(crate) fn file_system_type(directory: &File) -> Option<String> {
    let info = fs::read_to_string(format!("/proc/self/fdinfo/{}", directory.as_raw_fd())).ok()?;
    let id = info.lines().find_map(|line| line.strip_prefix("mnt_id:"))?;
    let table = fs::read("/proc/self/mountinfo").ok()?;
    let table = String::from_utf8_lossy(&table);
    let is_ours = |line: &&str| line.split(' ').next() == Some(id.trim());
    let (_, source) = table.lines().find(is_ours)?.split_once(" - ")?;
    source.split(' ').next().map(str::to_owned)
}

/// Opens a file so that its name and its reads go to the server, in each way that the mount allows.
/// SMB asks at every open anyway, and so need not revalidate.
pub(crate) fn open_uncached(
    path: &Path,
    revalidates: bool,
    open: impl Fn(OFlags) -> io::Result<File>,
) -> io::Result<File> {
    let ask_server = AtFlags::EMPTY_PATH | AtFlags::STATX_FORCE_SYNC;
    if let Some(directory) = path.parent().filter(|_| revalidates) {
        // NFS believes the names that it has cached until it sees their directory change.
        let _ = rustix::fs::statx(CWD, directory, ask_server, StatxFlags::BASIC_STATS);
    }
    // SMB shares the newest handle that this machine has for a path with an open that has the same
    // flags, even if the file has been replaced. A frozen reader would so keep all others in the past.
    let _with_other_flags = (!revalidates).then(|| open(OFlags::empty())).transpose()?;
    // SMB honours this flag only at the open. It refuses that while it takes the name for a replaced
    // file, and an open without the flag could then get that file's handle.
    let file = match open(OFlags::DIRECT) {
        Err(error) if revalidates && error.kind() == io::ErrorKind::InvalidInput => {
            open(OFlags::empty())
        }
        opened => opened,
    }?;
    if revalidates {
        let _ = rustix::fs::statx(&file, "", ask_server, StatxFlags::BASIC_STATS);
    }
    let _ = rustix::fs::fadvise(&file, 0, None, Advice::DontNeed);
    // SMB puts a close off, and gives the handle to the next open of that path even if the file has
    // been replaced. Any call about locks turns that off, and this one changes nothing.
    let _ = rustix::fs::fcntl_lock(&file, rustix::fs::FlockOperation::NonBlockingUnlock);
    Ok(file)
}

pub(crate) fn overwrite_in_place(file: &File) -> io::Result<()> {
    use rustix::fs::{IFlags, ioctl_getflags, ioctl_setflags};
    let inherited = ioctl_getflags(file)? - IFlags::COMPRESSED;
    Ok(ioctl_setflags(file, inherited | IFlags::NOCOW)?)
}

pub(crate) fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE).map_err(Into::into)
}

pub(crate) fn sync(file: &File) -> io::Result<()> {
    file.sync_all()
}

/// This process, and then its ancestors, by the ids under which `/proc` lists them.
pub(crate) fn lineage() -> impl Iterator<Item = i32> {
    std::iter::successors(Entry::own(), |process| Entry::of(process.parent)).map(|it| it.id)
}

pub(crate) fn link(from: &Path, to: &Path) -> io::Result<()> {
    fs::hard_link(from, to)
}
