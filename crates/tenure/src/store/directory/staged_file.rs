//! A staged file on its way through the guard.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::guard::{GuardMonitor, is_occupied};
use super::paths::RecordPaths;
use crate::error::Error;
use crate::sys::fs::{File, Metadata, Open, is_unsupported};

/// The staging directory comes and goes with those who use it, so making something in it can race.
const STAGING_ATTEMPTS: u32 = 32;

/// Dropping it removes its file, wherever that is, unless it was published.
#[derive(Debug)]
pub(super) struct StagedFile {
    paths: Arc<RecordPaths>,
    name: String,
    pub(super) file: Arc<dyn File>,
    stage: Stage,
    /// Leave the empty directories for the holder to remove.
    pub(super) hurried: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Staged,
    /// A rename onto the guard was tried, and even one that failed may have landed.
    Entering,
    Inside,
    Published,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Entry {
    Inside,
    /// The guard stayed occupied. The entrant may try again.
    Busy,
    /// Somebody took the entrant for dead and removed it.
    Swept,
}

impl StagedFile {
    /// Stages an empty file.
    pub(super) fn stage(paths: &Arc<RecordPaths>, name: String, mode: u32) -> Result<Self, Error> {
        let store = paths.mount.metadata()?;
        let mut attempts = 0;
        loop {
            attempts += 1;
            let cause = match create(paths, &store, name.as_ref(), mode) {
                Ok(file) => {
                    return Ok(Self {
                        paths: paths.clone(),
                        name,
                        file: file.into(),
                        stage: Stage::Staged,
                        hurried: false,
                    });
                }
                Err(cause) => cause,
            };
            unstage(paths, name.as_ref());
            paths.remove_staging();
            match cause.kind() {
                ErrorKind::NotFound | ErrorKind::PermissionDenied
                    if attempts < STAGING_ATTEMPTS => {}
                ErrorKind::NotFound => return Err(Error::unverified("the store is contended")),
                _ if paths.fs().stat(&paths.staging).is_ok() => {
                    return Err(Error::io("write to", &paths.staging, cause));
                }
                _ => return Err(Error::io("write to the store", &paths.mount.path, cause)),
            }
        }
    }

    /// Where the file is until it enters the guard.
    pub(super) fn staged_path(&self) -> PathBuf {
        self.paths.staging.join(&self.name).join(&self.name)
    }

    fn guarded_path(&self) -> PathBuf {
        self.paths.guard.join(&self.name)
    }

    /// Tries to enter the guard for about `limit`.
    pub(super) fn enter(
        &mut self,
        guard: &mut GuardMonitor,
        limit: Duration,
    ) -> Result<Entry, Error> {
        let paths = &*self.paths;
        let directory = paths.staging.join(&self.name);
        self.stage = Stage::Entering;
        let entry = guard.persist(limit, None, || {
            match paths.fs().rename(&directory, &paths.guard) {
                Ok(()) => Ok(Some(Entry::Inside)),
                Err(error) if is_occupied(&error) => Ok(None),
                Err(_) if paths.fs().stat(&self.guarded_path()).is_ok() => Ok(Some(Entry::Inside)),
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(Some(Entry::Swept)),
                Err(error) => Err(paths.cannot_replace(&paths.guard, error)),
            }
        })?;
        if entry == Some(Entry::Inside) {
            self.stage = Stage::Inside;
        }
        Ok(entry.unwrap_or(Entry::Busy))
    }

    /// Renames the file out of the guard onto `destination`. False means that it was evicted first.
    ///
    /// A share can report failure for a rename that it made, so `has_landed` is asked then.
    pub(super) fn publish(
        &mut self,
        destination: &Path,
        has_landed: impl FnOnce() -> bool,
    ) -> Result<bool, Error> {
        let (fs, source) = (self.paths.fs(), self.guarded_path());
        let is_missing = |error: &io::Error| error.kind() == ErrorKind::NotFound;
        // Some shares move an open destination aside before they find that the source is gone.
        if !self.paths.mount.local && fs.open(&source, Open::Read).is_err_and(|e| is_missing(&e)) {
            return Ok(false);
        }
        match fs.rename(&source, destination) {
            Ok(()) => {}
            Err(_) if has_landed() => {}
            Err(error) if is_missing(&error) && self.has_directory(destination) => {
                return Ok(false);
            }
            Err(error) => return Err(self.paths.cannot_replace(destination, error)),
        }
        self.stage = Stage::Published;
        Ok(true)
    }

    fn has_directory(&self, path: &Path) -> bool {
        let exists = |parent| self.paths.fs().stat(parent).is_ok();
        path.parent().is_some_and(exists)
    }

    /// Gives the file the name `destination` unless that is taken or the file was evicted.
    pub(super) fn publish_new(&mut self, destination: &Path) -> Result<(), Error> {
        let (fs, source) = (self.paths.fs(), self.guarded_path());
        let created = match fs.rename_new(&source, destination) {
            Err(error) if is_unsupported(&error) => fs.link(&source, destination),
            renamed => renamed,
        };
        let cause = match created {
            Ok(()) => return Ok(()),
            Err(error) if is_unsupported(&error) => io::Error::new(
                ErrorKind::Unsupported,
                "its file system has neither hard links nor a rename that never replaces. \
                 Choose another store",
            ),
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::AlreadyExists => return Ok(()),
                _ if fs.stat(destination).is_ok() => return Ok(()),
                _ => error,
            },
        };
        Err(Error::io("create", destination, cause))
    }
}

impl Drop for StagedFile {
    fn drop(&mut self) {
        let paths = &*self.paths;
        if matches!(self.stage, Stage::Staged | Stage::Entering) {
            unstage(paths, self.name.as_ref());
        }
        if matches!(self.stage, Stage::Entering | Stage::Inside) {
            let _ = paths.discard(&self.guarded_path());
        }
        if !self.hurried {
            if self.stage != Stage::Staged {
                let _ = paths.fs().remove_dir(&paths.guard);
            }
            paths.remove_staging();
        }
    }
}

fn create(
    paths: &RecordPaths,
    store: &Metadata,
    name: &Path,
    mode: u32,
) -> io::Result<Box<dyn File>> {
    let directory = paths.staging.join(name);
    paths.make_staging(store)?;
    paths.make_dir(&directory, store)?;
    paths.fs().open(&directory.join(name), Open::Create(mode))
}

/// Removes an entrant that has not entered the guard.
pub(super) fn unstage(paths: &RecordPaths, name: &Path) {
    let directory = paths.staging.join(name);
    let _ = paths.discard(&directory.join(name));
    let _ = paths.fs().remove_dir(&directory);
}
