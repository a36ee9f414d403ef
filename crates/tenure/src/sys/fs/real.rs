use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rustix::fs::{Dir, FlockOperation, OFlags, flock};
use rustix::io::Errno;

use super::attributes::{self, Attributes};
use super::{
    File, FileKind, FileSystem, Lock, Metadata, Open, Times, byte_lock, insistent_open, lock_wait,
};
use crate::sys::platform;
use crate::sys::wakeup::Wakeup;

/// The kernel's file systems.
#[derive(Clone, Copy, Debug)]
pub struct RealFileSystem;

impl FileSystem for RealFileSystem {
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        path.canonicalize()
    }

    fn type_name(&self, directory: &Path) -> Option<String> {
        platform::file_system_type(&open(directory, Open::Directory).ok()?)
    }

    fn stat(&self, path: &Path) -> io::Result<Metadata> {
        path.symlink_metadata().map(describe)
    }

    fn attributes(&self, path: &Path) -> io::Result<Attributes> {
        attributes::of_path(path)
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in Dir::new(open(directory, Open::Directory)?)? {
            match entry?.file_name().to_bytes() {
                b"." | b".." => {}
                name => names.push(OsStr::from_bytes(name).to_owned()),
            }
        }
        Ok(names)
    }

    fn open(&self, path: &Path, how: Open) -> io::Result<Box<dyn File>> {
        let file = RealFile::open(path, how, true)?;
        Ok(Box::new(file))
    }

    fn open_insistently(&self, path: &Path, how: Open) -> io::Result<Box<dyn File>> {
        let file = insistent_open::open(path, move |path| RealFile::open(path, how, false))?;
        Ok(Box::new(file))
    }

    fn make_dir(&self, path: &Path) -> io::Result<()> {
        std::fs::create_dir(path)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        std::fs::remove_dir(path)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        std::fs::remove_file(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        std::fs::rename(from, to)
    }

    fn rename_new(&self, from: &Path, to: &Path) -> io::Result<()> {
        platform::rename_new(from, to)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        platform::link(from, to)
    }

    fn append(&self, path: &Path, bytes: &[u8]) -> io::Result<u64> {
        let flags = (OFlags::NOFOLLOW | OFlags::NOCTTY | OFlags::NONBLOCK)
            .bits()
            .cast_signed();
        let mut file = std::fs::File::options()
            .append(true)
            .custom_flags(flags)
            .open(path)?;
        io::Write::write_all(&mut file, bytes)?;
        io::Seek::stream_position(&mut file)
    }

    fn listen(&self, path: &Path, wakeup: &Wakeup) -> io::Result<Box<dyn std::fmt::Debug + Send>> {
        Ok(Box::new(super::wake_socket::listen(path, wakeup)?))
    }

    fn wake(&self, path: &Path) {
        let _ = super::wake_socket::wake(path);
    }

    fn watch(
        &self,
        directory: &Path,
        is_followed: &dyn Fn(&OsStr) -> bool,
        limit: std::time::Duration,
        tell: &mut dyn FnMut(Option<&OsStr>) -> bool,
    ) {
        let _ = super::changes::watch(directory, is_followed, limit, tell);
    }
}

fn open(path: &Path, how: Open) -> io::Result<std::fs::File> {
    open_with(path, how, OFlags::empty())
}

fn open_with(path: &Path, how: Open, mut flags: OFlags) -> io::Result<std::fs::File> {
    let mut options = std::fs::File::options();
    flags |= OFlags::NOFOLLOW | OFlags::NOCTTY;
    match how {
        Open::Read | Open::ReadFresh => flags |= OFlags::NONBLOCK,
        Open::Rewrite => _ = options.write(true),
        Open::Update => {
            options.write(true);
            flags |= OFlags::NONBLOCK;
        }
        Open::Directory => flags |= OFlags::DIRECTORY,
        Open::Create(mode) => _ = options.write(true).create_new(true).mode(mode),
        #[cfg(target_os = "linux")]
        Open::Unnamed(mode) => {
            options.write(true).mode(mode);
            flags |= OFlags::TMPFILE;
        }
        #[cfg(not(target_os = "linux"))]
        Open::Unnamed(_) => return Err(io::ErrorKind::Unsupported.into()),
    }
    let flags = flags.bits().cast_signed();
    options.read(true).custom_flags(flags).open(path)
}

fn describe(metadata: std::fs::Metadata) -> Metadata {
    let kind = match metadata.file_type() {
        kind if kind.is_file() => FileKind::Regular,
        kind if kind.is_dir() => FileKind::Directory,
        kind if kind.is_symlink() => FileKind::Symlink,
        _ => FileKind::Special,
    };
    Metadata {
        kind,
        device: metadata.dev(),
        inode: metadata.ino(),
        mode: metadata.mode() & 0o7777,
        user: metadata.uid(),
        group: metadata.gid(),
    }
}

#[derive(Debug)]
struct RealFile {
    file: std::fs::File,
    uncached: bool,
}

/// A read that bypasses the page cache needs an aligned buffer.
#[repr(align(4096))]
struct Page([u8; 4096]);

impl RealFile {
    fn open(path: &Path, how: Open, revalidates: bool) -> io::Result<Self> {
        let uncached = matches!(how, Open::ReadFresh | Open::Rewrite);
        let with_flags = |flags| open_with(path, how, flags);
        let file = match uncached {
            true => platform::open_uncached(path, revalidates, with_flags)?,
            false => open(path, how)?,
        };
        Ok(Self { file, uncached })
    }

    /// Some file systems accept a direct open, and then refuse direct I/O.
    fn direct_if_able<T>(&self, mut transfer: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        match transfer() {
            Err(error) if self.uncached && error.kind() == io::ErrorKind::InvalidInput => {
                rustix::fs::fcntl_setfl(&self.file, OFlags::empty())?;
                transfer()
            }
            transferred => transferred,
        }
    }
}

impl File for RealFile {
    fn metadata(&self) -> io::Result<Metadata> {
        self.file.metadata().map(describe)
    }

    fn times(&self) -> io::Result<Times> {
        let found = self.file.metadata()?;
        let at = |second, nanos| Timestamp::new(second, nanos as i32).map_err(io::Error::other);
        Ok(Times {
            modified: at(found.mtime(), found.mtime_nsec())?,
            changed: at(found.ctime(), found.ctime_nsec())?,
        })
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if !self.uncached {
            return self.file.read_at(buffer, offset);
        }
        let mut page = Page([0; 4096]);
        let count = self.direct_if_able(|| self.file.read_at(&mut page.0, offset))?;
        let count = count.min(buffer.len());
        buffer[..count].copy_from_slice(&page.0[..count]);
        Ok(count)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.direct_if_able(|| self.file.write_all_at(bytes, offset))
    }

    fn sync(&self) -> io::Result<()> {
        platform::sync(&self.file)
    }

    fn overwrite_in_place(&self) -> io::Result<()> {
        platform::overwrite_in_place(&self.file)
    }

    fn set_mode(&self, mode: u32) -> io::Result<()> {
        self.file.set_permissions(PermissionsExt::from_mode(mode))
    }

    fn set_owner(&self, user: Option<u32>, group: u32) -> io::Result<()> {
        std::os::unix::fs::fchown(&self.file, user, Some(group))
    }

    fn attributes(&self) -> io::Result<Attributes> {
        attributes::of_file(&self.file)
    }

    fn set_attribute(&self, name: &str, value: Option<&[u8]>) -> io::Result<()> {
        attributes::set(&self.file, name, value)
    }

    fn try_lock(&self, lock: Lock) -> io::Result<bool> {
        let operation = match lock {
            Lock::Shared => FlockOperation::NonBlockingLockShared,
            Lock::Exclusive => FlockOperation::NonBlockingLockExclusive,
        };
        match flock(&self.file, operation) {
            Ok(()) => Ok(true),
            Err(Errno::WOULDBLOCK) => Ok(false),
            Err(errno) => Err(errno.into()),
        }
    }

    fn unlock(&self) -> io::Result<()> {
        self.file.unlock()
    }

    fn lock_byte(&self, offset: u64, is_locked: bool) -> io::Result<()> {
        byte_lock::set(&self.file, offset, is_locked)
    }

    fn is_byte_locked(&self, offset: u64) -> io::Result<bool> {
        byte_lock::is_set(&self.file, offset)
    }

    fn wake_when_unlocked(self: Box<Self>, wakeup: &Wakeup) -> io::Result<()> {
        lock_wait::wake_when_unlocked(self.file, wakeup)
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.file.as_fd())
    }
}
