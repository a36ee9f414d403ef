//! A store's directory.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::mount_kind::MountKind;
use super::presence::OpenDirectories;
use crate::error::{Context, Error};
use crate::sys::clock::Clock;
use crate::sys::environment::Environment;
use crate::sys::fs::{FileKind, FileSystem, Metadata, Open, is_unsupported};

/// Between the tries of a call that another machine's change has overtaken.
const PAUSES_AFTER_RACES_MS: [u64; 8] = [0, 1, 2, 5, 10, 20, 50, 100];

#[derive(Debug)]
pub(super) struct Mount {
    pub(super) environment: Environment,
    pub(super) path: PathBuf,
    pub(super) kind: MountKind,
    pub(super) boot_id: Option<String>,
    pub(super) device: u64,
    pub(super) open_directories: OpenDirectories,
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
        Ok(Self {
            kind: MountKind::of(&fs.type_name(&path).unwrap_or_default()),
            boot_id: environment.processes.boot_id(),
            device: metadata.device,
            open_directories: OpenDirectories::default(),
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
        self.kind.races.contains(&kind)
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
