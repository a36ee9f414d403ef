//! A store's directory, and what its file system can be trusted with.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{Context, Error};
use crate::sys::clock::Clock;
use crate::sys::environment::Environment;
use crate::sys::fs::{FileKind, FileSystem, Metadata, Open, is_unsupported};

/// File systems that one kernel mounts at a time. Any other is taken to be shared.
const LOCAL: [&str; 14] = [
    "apfs", "bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "hfs", "jfs", "overlay", "ramfs",
    "tmpfs", "xfs", "zfs",
];

/// Between the tries of a call that another machine's change has overtaken.
const PAUSES_AFTER_RACES_MS: [u64; 8] = [0, 1, 2, 5, 10, 20, 50, 100];

/// How a file system is shared, which decides what it can be trusted with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sharing {
    /// All who use it share one kernel's caches and locks.
    Local,
    Nfs,
    Smb,
    /// FUSE, 9p, or anything unknown.
    Other,
}

impl Sharing {
    /// By the mount table's name for the file system.
    pub(crate) fn of(type_name: &str) -> Self {
        match type_name {
            "nfs" | "nfs4" => Self::Nfs,
            "cifs" | "smb3" | "smbfs" => Self::Smb,
            _ if LOCAL.contains(&type_name) => Self::Local,
            _ => Self::Other,
        }
    }

    /// On NFS and SMB nothing is locked, no open file is published, and no record is renamed over.
    ///
    /// A lock on SMB keeps others from reading. One on NFS can be lost, which fails all I/O on its
    /// descriptor, and taking one blocks while a restarted server waits for its clients.
    pub(crate) fn has_file_server(self) -> bool {
        matches!(self, Self::Nfs | Self::Smb)
    }
}

#[derive(Debug)]
pub(super) struct Mount {
    pub(super) environment: Environment,
    pub(super) path: PathBuf,
    pub(super) sharing: Sharing,
    /// Whether every process that uses it shares our caches and locks.
    pub(super) local: bool,
    pub(super) may_lock: bool,
    /// Whether a write in place needs free space, unless the file is exempted.
    pub(super) copies_on_write: bool,
    pub(super) boot_id: Option<String>,
    pub(super) device: u64,
}

impl Mount {
    pub(super) fn inspect(environment: Environment, path: &Path) -> Result<Self, Error> {
        let fs = &*environment.fs;
        let path = fs.resolve(path).map_err(|cause| unusable(path, cause))?;
        let metadata = fs.stat(&path).map_err(|cause| unusable(&path, cause))?;
        if metadata.kind != FileKind::Directory {
            let why = format!("it is {}. Name a directory", metadata.kind.name());
            let cause = io::Error::new(ErrorKind::NotADirectory, why);
            return Err(unusable(&path, cause));
        }
        let type_name = fs.type_name(&path).unwrap_or_default();
        let sharing = Sharing::of(&type_name);
        Ok(Self {
            sharing,
            local: sharing == Sharing::Local,
            may_lock: !sharing.has_file_server(),
            copies_on_write: type_name == "btrfs",
            boot_id: environment.processes.boot_id(),
            device: metadata.device,
            path,
            environment,
        })
    }

    pub(super) fn fs(&self) -> &dyn FileSystem {
        &*self.environment.fs
    }

    pub(super) fn clock(&self) -> &dyn Clock {
        &*self.environment.clock
    }

    /// Whether a call failed only because another machine was changing what it named.
    pub(super) fn is_race(&self, kind: ErrorKind) -> bool {
        match kind {
            ErrorKind::StaleNetworkFileHandle => true,
            ErrorKind::ResourceBusy => self.sharing.has_file_server(),
            // SMB gives this for a directory that is being replaced.
            ErrorKind::NotADirectory => self.sharing == Sharing::Smb,
            _ => false,
        }
    }

    /// Repeats `work` for a moment while it fails by a race.
    pub(super) fn despite_races<T>(
        &self,
        mut work: impl FnMut() -> Result<T, Error>,
    ) -> Result<T, Error> {
        for pause in PAUSES_AFTER_RACES_MS {
            match work() {
                Err(error) if error.io_kind().is_some_and(|kind| self.is_race(kind)) => {}
                settled => return settled,
            }
            self.clock().sleep(Duration::from_millis(pause));
        }
        work()
    }

    /// The directory as it is now. An unmounted volume leaves an empty one behind, which is no store.
    pub(super) fn metadata(&self) -> Result<Metadata, Error> {
        let stat = || self.fs().stat(&self.path);
        let metadata = self.despite_races(|| stat().map_err(|it| unusable(&self.path, it)))?;
        if metadata.device != self.device {
            let why = "another file system is there now. Mount the store again, and restart";
            return Err(unusable(&self.path, io::Error::other(why)));
        }
        Ok(metadata)
    }

    /// Makes a rename into `directory` survive a power cut.
    pub(super) fn sync_directory(&self, directory: &Path) -> Result<(), Error> {
        self.despite_races(|| {
            let opened = self.fs().open(directory, Open::Directory);
            match opened.and_then(|directory| directory.sync()) {
                // Some shares cannot, and leave it to their server.
                Err(error) if is_unsupported(&error) => Ok(()),
                synced => synced.context("sync", directory),
            }
        })
    }
}

fn unusable(path: &Path, cause: io::Error) -> Error {
    let cause = match cause.kind() {
        ErrorKind::NotFound => io::Error::new(
            ErrorKind::NotFound,
            "it does not exist. Check the path and that its volume is mounted, or make the directory",
        ),
        _ => cause,
    };
    Error::io("use the store", path, cause)
}
