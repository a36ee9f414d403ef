use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Advice, AtFlags, CWD, OFlags, RenameFlags, StatxFlags};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use rustix::time::ClockId;

pub(crate) const CLOCK_COUNTING_SUSPEND: ClockId = ClockId::Boottime;

pub(crate) fn boot_id() -> Option<String> {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(id.trim().to_owned()).filter(|id| !id.is_empty())
}

/// Includes the time namespace, which shifts the start times that a process sees.
pub(crate) fn pid_namespace() -> Option<String> {
    let pids = fs::read_link("/proc/self/ns/pid").ok()?;
    let time = fs::read_link("/proc/self/ns/time").unwrap_or_default();
    Some(format!("{}{}", pids.display(), time.display()))
}

pub(crate) fn own_start_time() -> Option<u64> {
    ProcessStat::read("self").map(|stat| stat.start_time)
}

pub(crate) fn start_time(pid: u32) -> Option<u64> {
    ProcessStat::of_neighbour(pid).map(|stat| stat.start_time)
}

pub(crate) fn has_exited(pid: u32) -> bool {
    ProcessStat::of_neighbour(pid).is_some_and(|stat| stat.exited)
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

struct ProcessStat {
    exited: bool,
    start_time: u64,
}

impl ProcessStat {
    fn of_neighbour(pid: u32) -> Option<Self> {
        // A /proc mounted for another pid namespace describes other processes under these numbers.
        let ours = fs::read_link("/proc/self").ok()? == Path::new(&std::process::id().to_string());
        ours.then(|| Self::read(&pid.to_string()))?
    }

    fn read(entry: &str) -> Option<Self> {
        let line = fs::read(format!("/proc/{entry}/stat")).ok()?;
        let line = String::from_utf8_lossy(&line);
        // The program's name may hold anything, so count from its end: field 3 comes first.
        let fields: Vec<&str> = line.rsplit_once(')')?.1.split_whitespace().collect();
        let (state, threads) = (*fields.first()?, *fields.get(17)?);
        Some(Self {
            // A main thread that has returned is a zombie while the other threads work on.
            exited: state == "Z" && threads == "1",
            start_time: fields.get(19)?.parse().ok()?,
        })
    }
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
pub(crate) fn open_uncached(
    path: &Path,
    open: impl Fn(OFlags) -> io::Result<File>,
) -> io::Result<File> {
    let ask_server = AtFlags::EMPTY_PATH | AtFlags::STATX_FORCE_SYNC;
    if let Some(directory) = path.parent() {
        // NFS believes the names that it has cached until it sees their directory change.
        let _ = rustix::fs::statx(CWD, directory, ask_server, StatxFlags::BASIC_STATS);
    }
    // SMB honours this flag only at the open.
    let file = match open(OFlags::DIRECT) {
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => open(OFlags::empty()),
        opened => opened,
    }?;
    let _ = rustix::fs::statx(&file, "", ask_server, StatxFlags::BASIC_STATS);
    let _ = rustix::fs::fadvise(&file, 0, None, Advice::DontNeed);
    // SMB puts a close off, and gives the handle to the next open of that path even if the file has
    // been replaced. Any call about locks turns that off, and this one changes nothing.
    let _ = rustix::fs::fcntl_lock(&file, rustix::fs::FlockOperation::NonBlockingUnlock);
    Ok(file)
}

pub(crate) fn overwrite_in_place(file: &File, length: u64) -> io::Result<()> {
    use rustix::fs::{FallocateFlags, IFlags, fallocate, ioctl_getflags, ioctl_setflags};
    let inherited = ioctl_getflags(file)? - IFlags::COMPRESSED;
    ioctl_setflags(file, inherited | IFlags::NOCOW)?;
    // Without a block of its own, a small file is kept among the metadata, which is always copied.
    Ok(fallocate(file, FallocateFlags::KEEP_SIZE, 0, length)?)
}

pub(crate) fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE).map_err(Into::into)
}
