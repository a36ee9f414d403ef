//! The file system calls of the directory store, about one method to a system call.

pub(crate) mod attributes;
pub(crate) mod byte_lock;
mod changes;
mod insistent_open;
mod lock_wait;
mod real;
mod wake_socket;

use std::ffi::{OsStr, OsString};
use std::fmt::Debug;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;

use crate::sys::wakeup::Wakeup;
pub use attributes::Attributes;
pub use real::RealFileSystem;

/// An open file, as the kernel knows it.
pub type Descriptor<'a> = std::os::fd::BorrowedFd<'a>;

/// Calls on paths. Only `resolve` follows a symbolic link in the last component.
pub trait FileSystem: Debug + Send + Sync {
    /// The absolute path without symbolic links.
    fn resolve(&self, path: &Path) -> io::Result<PathBuf>;
    /// The mount table's name for the file system of a directory, such as `ext4`.
    fn type_name(&self, directory: &Path) -> Option<String>;
    /// `lstat`.
    fn stat(&self, path: &Path) -> io::Result<Metadata>;
    /// The ACLs and security labels of a path.
    fn attributes(&self, path: &Path) -> io::Result<Attributes>;
    /// The names in a directory.
    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>>;
    /// `open`. It never blocks on a FIFO.
    fn open(&self, path: &Path, how: Open) -> io::Result<Box<dyn File>>;
    /// As `open`, for an existing file on SMB, whose server may leave a request unanswered.
    fn open_insistently(&self, path: &Path, how: Open) -> io::Result<Box<dyn File>> {
        self.open(path, how)
    }
    /// `mkdir`.
    fn make_dir(&self, path: &Path) -> io::Result<()>;
    /// `rmdir`.
    fn remove_dir(&self, path: &Path) -> io::Result<()>;
    /// `unlink`.
    fn remove_file(&self, path: &Path) -> io::Result<()>;
    /// `rename`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// A rename that fails where `to` exists. Some file systems lack it.
    fn rename_new(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// `link`. Some file systems lack it.
    fn link(&self, from: &Path, to: &Path) -> io::Result<()>;

    // The rest only saves time, and may be left out.

    /// Adds to the end of a file that exists, in one step, and gives its new length.
    fn append(&self, _path: &Path, _bytes: &[u8]) -> io::Result<u64> {
        Err(io::ErrorKind::Unsupported.into())
    }
    /// Triggers the wakeup for each [`FileSystem::wake`] on this path, until the result is dropped.
    fn listen(&self, _path: &Path, _wakeup: &Wakeup) -> io::Result<Box<dyn Debug + Send>> {
        Err(io::ErrorKind::Unsupported.into())
    }
    /// Wakes whoever listens on this path.
    fn wake(&self, _path: &Path) {}
    /// Calls `tell` without a name once it is listening, and then with each name that changes in
    /// `directory`, and without one for a change in a subdirectory that `is_followed`. It returns when
    /// that answers `false`, or nothing has changed for `limit`.
    fn watch(
        &self,
        _directory: &Path,
        _is_followed: &dyn Fn(&OsStr) -> bool,
        _limit: Duration,
        _tell: &mut dyn FnMut(Option<&OsStr>) -> bool,
    ) {
    }
}

/// Calls on an open file or directory. Dropping it closes it.
pub trait File: Debug + Send + Sync {
    /// `fstat`.
    fn metadata(&self) -> io::Result<Metadata>;
    /// The dates of `fstat`.
    fn times(&self) -> io::Result<Times>;
    /// `pread`.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    /// `pwrite`, until all is written.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    /// `fsync`.
    fn sync(&self) -> io::Result<()>;
    /// Asks a file system that copies on write to overwrite this file, still empty, in place.
    fn overwrite_in_place(&self) -> io::Result<()> {
        Ok(())
    }
    /// `fchmod`.
    fn set_mode(&self, mode: u32) -> io::Result<()>;
    /// `fchown`.
    fn set_owner(&self, user: Option<u32>, group: u32) -> io::Result<()>;
    /// Its ACLs and security labels.
    fn attributes(&self) -> io::Result<Attributes>;
    /// Sets one of those, or removes it.
    fn set_attribute(&self, name: &str, value: Option<&[u8]>) -> io::Result<()>;
    /// `flock` without blocking: false where another's lock is in the way.
    fn try_lock(&self, lock: Lock) -> io::Result<bool>;
    /// Drops the lock, also for the processes that inherited this descriptor.
    fn unlock(&self) -> io::Result<()>;
    /// Takes or drops a shared lock on one byte. It belongs to the open file, as one of `flock` does.
    fn lock_byte(&self, offset: u64, is_locked: bool) -> io::Result<()>;
    /// Whether another open file has such a lock.
    fn is_byte_locked(&self, offset: u64) -> io::Result<bool>;
    /// Triggers the wakeup once the file has no exclusive lock.
    fn wake_when_unlocked(self: Box<Self>, wakeup: &Wakeup) -> io::Result<()>;
    /// The descriptor, where there is a real one.
    fn descriptor(&self) -> Option<Descriptor<'_>>;
}

/// How to open a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Open {
    /// For reading.
    Read,
    /// For reading past the caches of a shared mount, from offsets that are multiples of 4096.
    ReadFresh,
    /// As `ReadFresh`, and for writing too.
    Rewrite,
    /// For reading and writing.
    Update,
    /// A directory.
    Directory,
    /// A new file, for reading and writing, with this mode less the umask.
    Create(u32),
    /// As `Create`, but without a name, in this directory. Some file systems lack it.
    Unnamed(u32),
}

/// A kind of `flock`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// Excludes only an exclusive lock.
    Shared,
    /// Excludes every other.
    Exclusive,
}

/// What a path names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// A regular file.
    Regular,
    /// A directory.
    Directory,
    /// A symbolic link.
    Symlink,
    /// A FIFO, a socket or a device.
    Special,
}

impl FileKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Regular => "a regular file",
            Self::Directory => "a directory",
            Self::Symlink => "a symbolic link",
            Self::Special => "a FIFO, socket or device",
        }
    }
}

/// The part of `stat` that the store uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Metadata {
    /// What it is.
    pub kind: FileKind,
    /// The file system's number.
    pub device: u64,
    /// The file's number on it.
    pub inode: u64,
    /// The twelve permission bits.
    pub mode: u32,
    /// The owner.
    pub user: u32,
    /// The group.
    pub group: u32,
}

/// A file's dates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Times {
    /// Of the last write, unless a program has set it.
    pub modified: Timestamp,
    /// Of the last change of any kind. No program can set it.
    pub changed: Timestamp,
}

impl Metadata {
    pub(crate) fn is_same_file(&self, other: &Self) -> bool {
        (self.device, self.inode) == (other.device, other.inode)
    }
}

/// Reads a file from its start, stopping once it is longer than `limit`.
pub(crate) fn read_beyond(file: &dyn File, limit: usize) -> io::Result<Vec<u8>> {
    let mut chunk = [0; 4096];
    let mut bytes = Vec::new();
    loop {
        let count = file.read_at(&mut chunk, bytes.len() as u64)?;
        bytes.extend_from_slice(&chunk[..count]);
        if count < chunk.len() || bytes.len() > limit {
            return Ok(bytes);
        }
    }
}

/// Gives a file the owner and group of `model` as far as we may, and `mode` whatever the umask.
pub(crate) fn imitate(file: &dyn File, model: &Metadata, mode: u32) -> io::Result<()> {
    let now = file.metadata()?;
    let differs = (now.user, now.group) != (model.user, model.group);
    if differs {
        set_owner_if_able(file, model);
    }
    if differs || now.mode != mode {
        set_mode_if_able(file, mode)?;
    }
    Ok(())
}

/// Only root gives files away; others may still choose among their own groups.
pub(crate) fn set_owner_if_able(file: &dyn File, model: &Metadata) {
    if file.set_owner(Some(model.user), model.group).is_err() {
        let _ = file.set_owner(None, model.group);
    }
}

/// Some shares have one fixed mode for all their files.
pub(crate) fn set_mode_if_able(file: &dyn File, mode: u32) -> io::Result<()> {
    match file.set_mode(mode) {
        Err(error) if is_unsupported(&error) => Ok(()),
        other => other,
    }
}

/// Whether this is one of the ways in which file systems say that they lack an operation.
pub(crate) fn is_unsupported(error: &io::Error) -> bool {
    use rustix::io::Errno;
    let ways = [
        Errno::INVAL,
        Errno::NOSYS,
        Errno::NOTSUP,
        Errno::OPNOTSUPP,
        Errno::PERM,
    ];
    error.kind() == io::ErrorKind::Unsupported
        || Errno::from_io_error(error).is_some_and(|errno| ways.contains(&errno))
}
