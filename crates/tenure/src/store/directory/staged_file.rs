//! A staged file on its way through the guard.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::guard::{GuardMonitor, is_in_use};
use super::paths::RecordPaths;
use super::{aside_directory, read};
use crate::error::Error;
use crate::sys::fs::{File, Metadata, Open, is_unsupported};

/// The staging directory comes and goes with those who use it, so making something in it can race.
const STAGING_ATTEMPTS: u32 = 32;

/// Dropping it removes its file, wherever that is, unless it was published.
#[derive(Debug)]
pub(super) struct StagedFile {
    paths: Arc<RecordPaths>,
    name: String,
    /// On NFS and SMB, it is closed before it enters the guard.
    file: Option<Arc<dyn File>>,
    has_aside: bool,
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
    /// The guard stayed occupied. It may try again.
    Busy,
    /// Somebody took its owner for dead and removed it.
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
                        file: Some(file.into()),
                        has_aside: false,
                        stage: Stage::Staged,
                        hurried: false,
                    });
                }
                Err(cause) => cause,
            };
            unstage(paths, name.as_ref());
            paths.remove_staging();
            match cause.kind() {
                ErrorKind::PermissionDenied if attempts < STAGING_ATTEMPTS => {}
                kind if kind == ErrorKind::NotFound || paths.mount.is_race(kind) => {
                    if attempts == STAGING_ATTEMPTS {
                        return Err(Error::unverified("the store is contended"));
                    }
                    if paths.mount.kind.may_lag {
                        // SMB remembers for a second that a name was missing.
                        paths
                            .mount
                            .clock()
                            .sleep(Duration::from_millis(attempts.into()) * 3);
                    }
                }
                _ if paths.fs().stat(&paths.staging).is_ok() => {
                    return Err(Error::io("write to", &paths.staging, cause));
                }
                _ => return Err(Error::io("write to the store", &paths.mount.path, cause)),
            }
        }
    }

    /// The open file. On NFS and SMB there is none once it has tried to enter the guard.
    pub(super) fn file(&self) -> io::Result<&Arc<dyn File>> {
        self.file
            .as_ref()
            .ok_or_else(|| io::Error::other("it was closed"))
    }

    /// Takes an empty directory along into the guard, for [`aside_directory`].
    pub(super) fn add_aside(&mut self) -> io::Result<()> {
        let store = self.paths.fs().stat(&self.paths.mount.path)?;
        self.has_aside = true;
        let directory = aside_directory::of(&self.staged_path());
        self.paths.make_dir(&directory, &store)
    }

    /// Where the file is until it enters the guard.
    pub(super) fn staged_path(&self) -> PathBuf {
        self.paths.staging.join(&self.name).join(&self.name)
    }

    pub(super) fn guarded_path(&self) -> PathBuf {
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
        if paths.mount.kind.sets_aside {
            // SMB renames no directory with an open file, and NFS keeps one that is unlinked.
            self.file = None;
        }
        let entry = guard.persist(limit, None, || {
            match paths.fs().rename(&directory, &paths.guard) {
                Ok(()) => Ok(Some(Entry::Inside)),
                Err(error)
                    if error.kind() == ErrorKind::DirectoryNotEmpty
                        && paths.mount.kind.has_one_kernel =>
                {
                    Ok(None)
                }
                Err(_) if self.is_inside() => Ok(Some(Entry::Inside)),
                Err(error) if RecordPaths::is_gone(&error) => Ok(Some(Entry::Swept)),
                Err(error) if is_in_use(paths, &error) => {
                    if paths.mount.kind.goes_by_path {
                        // Not every server replaces an empty directory.
                        let _ = paths.fs().remove_dir(&paths.guard);
                    }
                    Ok(None)
                }
                Err(error) => Err(paths.cannot_replace(&paths.guard, error)),
            }
        })?;
        if entry == Some(Entry::Inside) {
            self.stage = Stage::Inside;
            paths.mount.despite_races(|| paths.forget_cached_name())?;
        }
        Ok(entry.unwrap_or(Entry::Busy))
    }

    /// Whether a rename out of the guard is known to have been made.
    pub(super) fn is_published(&self) -> bool {
        self.stage == Stage::Published
    }

    fn is_inside(&self) -> bool {
        self.paths.fs().stat(&self.guarded_path()).is_ok()
    }

    /// Asks a share's server, and not its cache.
    pub(super) fn is_evicted(&self) -> bool {
        let opened = read::open(&self.paths, &self.guarded_path());
        opened.is_err_and(|error| RecordPaths::is_gone(&error))
    }

    /// Renames the file out of the guard onto `destination`. False means that it was evicted first.
    ///
    /// A share can report failure for a rename that it made, so `has_landed` is asked then.
    pub(super) fn publish(
        &mut self,
        destination: &Path,
        has_landed: impl FnOnce() -> bool,
    ) -> Result<bool, Error> {
        // Some shares move an open destination aside before they find that the source is gone.
        if self.paths.mount.kind.may_lag && self.is_evicted() {
            return Ok(false);
        }
        match self.paths.fs().rename(&self.guarded_path(), destination) {
            Ok(()) => {}
            Err(_) if has_landed() => {}
            Err(error) if RecordPaths::is_gone(&error) && self.has_directory(destination) => {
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

    /// Gives the file the name `destination` unless that is taken or the file was evicted. True if that
    /// is known to have worked.
    pub(super) fn publish_new(&mut self, destination: &Path) -> Result<bool, Error> {
        let (fs, source) = (self.paths.fs(), self.guarded_path());
        let created = match fs.rename_new(&source, destination) {
            Err(error) if is_unsupported(&error) => fs.link(&source, destination),
            renamed => renamed.map(|()| self.stage = Stage::Published),
        };
        let cause = match created {
            Ok(()) => return Ok(true),
            Err(error) if is_unsupported(&error) => io::Error::new(
                ErrorKind::Unsupported,
                "its file system has neither hard links nor a rename that never replaces. \
                 Choose another store",
            ),
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::AlreadyExists => return Ok(false),
                _ if is_in_use(&self.paths, &error) => return Ok(false),
                _ if fs.stat(destination).is_ok() => return Ok(false),
                _ => error,
            },
        };
        Err(Error::io("create", destination, cause))
    }
}

impl Drop for StagedFile {
    fn drop(&mut self) {
        let paths = &*self.paths;
        self.file = None;
        if matches!(self.stage, Stage::Staged | Stage::Entering) {
            unstage(paths, self.name.as_ref());
        }
        if matches!(self.stage, Stage::Entering | Stage::Inside) {
            let _ = paths.discard(&self.guarded_path());
        }
        if self.has_aside && self.stage != Stage::Staged {
            let aside = aside_directory::of(&self.guarded_path());
            let _ = aside_directory::remove(paths, &aside);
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

/// Removes a staged file that has not entered the guard.
pub(super) fn unstage(paths: &RecordPaths, name: &Path) {
    let (fs, directory) = (paths.fs(), paths.staging.join(name));
    let file = directory.join(name);
    let _ = paths.discard(&file);
    if fs
        .remove_dir(&directory)
        .is_err_and(|error| !RecordPaths::is_gone(&error))
    {
        let _ = aside_directory::remove(paths, &aside_directory::of(&file));
        let _ = fs
            .remove_dir(&directory)
            .or_else(|_| fs.remove_file(&directory));
    }
}
