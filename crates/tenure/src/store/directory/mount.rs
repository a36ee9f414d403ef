//! A store's directory, and what its file system can be trusted with.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::error::{Context, Error};
use crate::sys::clock::Clock;
use crate::sys::environment::Environment;
use crate::sys::fs::{FileKind, FileSystem, Metadata, Open, is_unsupported};

/// File systems that one kernel mounts at a time. Any other is taken to be shared.
const LOCAL: [&str; 14] = [
    "apfs", "bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "hfs", "jfs", "overlay", "ramfs",
    "tmpfs", "xfs", "zfs",
];

/// Here a lock on the record would keep others from reading it.
const MANDATORY_LOCKS: [&str; 3] = ["cifs", "smb3", "smbfs"];

/// Whether all who use a file system of this type share one kernel's caches and locks.
pub fn is_local(type_name: &str) -> bool {
    LOCAL.contains(&type_name)
}

/// Whether a record can be locked on a file system of this type.
pub fn may_lock(type_name: &str) -> bool {
    !MANDATORY_LOCKS.contains(&type_name)
}

#[derive(Debug)]
pub(super) struct Mount {
    pub(super) environment: Environment,
    pub(super) path: PathBuf,
    /// Whether every process that uses it shares our caches and locks.
    pub(super) local: bool,
    pub(super) may_lock: bool,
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
        Ok(Self {
            local: is_local(&type_name),
            may_lock: may_lock(&type_name),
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

    /// The directory as it is now. An unmounted volume leaves an empty one behind, which is no store.
    pub(super) fn metadata(&self) -> Result<Metadata, Error> {
        let metadata = self.fs().stat(&self.path).and_then(|metadata| {
            let why = "another file system is there now. Mount the store again, and restart";
            let same = metadata.device == self.device;
            same.then_some(metadata).ok_or(io::Error::other(why))
        });
        metadata.map_err(|cause| unusable(&self.path, cause))
    }

    /// Makes a rename into `directory` survive a power cut.
    pub(super) fn sync_directory(&self, directory: &Path) -> Result<(), Error> {
        let opened = self.fs().open(directory, Open::Directory);
        match opened.and_then(|directory| directory.sync()) {
            // Some shares cannot, and leave it to their server.
            Err(error) if is_unsupported(&error) => Ok(()),
            synced => synced.context("sync", directory),
        }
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
