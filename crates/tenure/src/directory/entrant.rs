//! A staged file on its way through the guard.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::guard::{Doorman, is_occupied};
use super::site::Site;
use crate::Error;
use crate::fs::{File, Metadata, Open, is_unsupported};

/// The staging directory comes and goes with those who use it, so making something in it can race.
const STAGING_ATTEMPTS: u32 = 32;

/// Dropping it removes its file, wherever that is, unless it was published.
#[derive(Debug)]
pub(super) struct Entrant {
    site: Arc<Site>,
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
    Knocked,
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

impl Entrant {
    /// Stages an empty file.
    pub(super) fn stage(site: &Arc<Site>, name: String, mode: u32) -> Result<Self, Error> {
        let store = site.mount.metadata()?;
        let mut attempts = 0;
        loop {
            attempts += 1;
            let cause = match create(site, &store, name.as_ref(), mode) {
                Ok(file) => {
                    return Ok(Self {
                        site: site.clone(),
                        name,
                        file: file.into(),
                        stage: Stage::Staged,
                        hurried: false,
                    });
                }
                Err(cause) => cause,
            };
            unstage(site, name.as_ref());
            site.remove_staging();
            match cause.kind() {
                ErrorKind::NotFound | ErrorKind::PermissionDenied
                    if attempts < STAGING_ATTEMPTS => {}
                ErrorKind::NotFound => return Err(Error::unverified("the store is contended")),
                _ if site.fs().stat(&site.staging).is_ok() => {
                    return Err(Error::io("write to", &site.staging, cause));
                }
                _ => return Err(Error::io("write to the store", &site.mount.path, cause)),
            }
        }
    }

    /// Where the file is until it enters the guard.
    pub(super) fn staged_path(&self) -> PathBuf {
        self.site.staging.join(&self.name).join(&self.name)
    }

    fn guarded_path(&self) -> PathBuf {
        self.site.guard.join(&self.name)
    }

    /// Tries to enter the guard for about `limit`.
    pub(super) fn enter(&mut self, doorman: &mut Doorman, limit: Duration) -> Result<Entry, Error> {
        let site = &*self.site;
        let directory = site.staging.join(&self.name);
        self.stage = Stage::Knocked;
        let entry = doorman.persist(limit, None, || {
            match site.fs().rename(&directory, &site.guard) {
                Ok(()) => Ok(Some(Entry::Inside)),
                Err(error) if is_occupied(&error) => Ok(None),
                Err(_) if site.fs().stat(&self.guarded_path()).is_ok() => Ok(Some(Entry::Inside)),
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(Some(Entry::Swept)),
                Err(error) => Err(site.cannot_replace(&site.guard, error)),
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
        let (fs, source) = (self.site.fs(), self.guarded_path());
        let is_missing = |error: &io::Error| error.kind() == ErrorKind::NotFound;
        // Some shares move an open destination aside before they find that the source is gone.
        if !self.site.mount.local && fs.open(&source, Open::Read).is_err_and(|e| is_missing(&e)) {
            return Ok(false);
        }
        match fs.rename(&source, destination) {
            Ok(()) => {}
            Err(_) if has_landed() => {}
            Err(error) if is_missing(&error) && self.has_directory(destination) => {
                return Ok(false);
            }
            Err(error) => return Err(self.site.cannot_replace(destination, error)),
        }
        self.stage = Stage::Published;
        Ok(true)
    }

    fn has_directory(&self, path: &Path) -> bool {
        let exists = |parent| self.site.fs().stat(parent).is_ok();
        path.parent().is_some_and(exists)
    }

    /// Gives the file the name `destination` unless that is taken or the file was evicted.
    pub(super) fn publish_new(&mut self, destination: &Path) -> Result<(), Error> {
        let (fs, source) = (self.site.fs(), self.guarded_path());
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

impl Drop for Entrant {
    fn drop(&mut self) {
        let site = &*self.site;
        if matches!(self.stage, Stage::Staged | Stage::Knocked) {
            unstage(site, self.name.as_ref());
        }
        if matches!(self.stage, Stage::Knocked | Stage::Inside) {
            let _ = site.discard(&self.guarded_path());
        }
        if !self.hurried {
            if self.stage != Stage::Staged {
                let _ = site.fs().remove_dir(&site.guard);
            }
            site.remove_staging();
        }
    }
}

fn create(site: &Site, store: &Metadata, name: &Path, mode: u32) -> io::Result<Box<dyn File>> {
    let directory = site.staging.join(name);
    site.make_staging(store)?;
    site.make_dir(&directory, store)?;
    site.fs().open(&directory.join(name), Open::Create(mode))
}

/// Removes an entrant that has not entered the guard.
pub(super) fn unstage(site: &Site, name: &Path) {
    let directory = site.staging.join(name);
    let _ = site.discard(&directory.join(name));
    let _ = site.fs().remove_dir(&directory);
}
