//! The store that is a directory.
//!
//! Everything is published by a *guarded rename*. An entrant stages the new content as one file in a
//! directory of its own, and renames that directory onto the guard, which fails while the guard has
//! a file in it. Inside, it reads the record again, and then renames its file to the destination.
//! An eviction removes that same file, so the kernel lets only one of the two happen.

mod access;
mod aside_directory;
mod attempt;
mod copy;
mod documents;
mod epoch_notes;
mod evidence;
mod file_age;
mod guard;
mod held;
mod hidden;
mod mount;
mod names;
pub(crate) mod neo_drain;
mod paths;
mod presence;
mod read;
mod removal;
mod role_files;
mod set_aside;
mod smb;
mod smb_replace;
mod staged_file;
mod staged_record;
mod stop_request;
mod sweep;
mod tickets;
mod write;

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::error::{Context, Error};
use crate::record::key::{Part, Stem};
use crate::record::role::Role;
use crate::store::backend::{Backend, Listed, Pace, RoleHandle};
use crate::sys::environment::Environment;
use mount::Mount;
pub(crate) use mount::Sharing;
pub(crate) use paths::ROLE_PREFIX;
use paths::RecordPaths;
use role_files::{LockFile, RecordFile, RoleFiles};

#[derive(Debug)]
pub(crate) struct Directory(Arc<Mount>);

impl Directory {
    pub(crate) fn open(environment: Environment, path: &Path) -> Result<Self, Error> {
        Mount::inspect(environment, path).map(|mount| Self(Arc::new(mount)))
    }

    /// The record of a lock that ends with its process, and so need not survive a power cut.
    pub(crate) fn lock_file(&self, role: &Role, name: &OsStr) -> Arc<dyn RoleHandle> {
        Arc::new(LockFile(Arc::new(RecordFile(Arc::new(RecordPaths {
            durable: false,
            ..RecordPaths::at(&self.0, role, self.0.path.join(name))
        })))))
    }
}

impl Backend for Directory {
    fn location(&self) -> &OsStr {
        self.0.path.as_os_str()
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.0.path)
    }

    fn pace(&self) -> Pace {
        match self.0.sharing {
            // Each look is a dozen round trips, so a live standby needs longer to show itself.
            Sharing::Smb => Pace {
                poll: 8 * Pace::DIRECTORY.poll,
                ..Pace::DIRECTORY
            },
            _ => Pace::DIRECTORY,
        }
    }

    fn role(&self, stem: &Stem, role: &Role) -> Arc<dyn RoleHandle> {
        Arc::new(RoleFiles {
            mount: self.0.clone(),
            stem: stem.clone(),
            role: role.clone(),
        })
    }

    fn list(&self, wanted: Option<&Stem>) -> Result<Vec<Listed>, Error> {
        let Mount { path, .. } = &*self.0;
        let names = self
            .0
            .despite_races(|| self.0.fs().list(path).context("list the store", path))?;
        let parts = names.iter().filter_map(|name| part_named(name, wanted));
        Ok(parts
            .map(|(stem, part)| Listed {
                stem,
                part,
                reading: None,
            })
            .collect())
    }

    fn watch(&self, wanted: Option<&Stem>, limit: Duration, tell: &mut dyn FnMut() -> bool) {
        // A share tells only of this machine's changes.
        if self.0.local {
            let part = |name: &OsStr| part_named(name, wanted).map(|(_, part)| part);
            let is_queue = |name: &OsStr| part(name) == Some(Part::Queue);
            let mut filter =
                |name: Option<&OsStr>| name.is_some_and(|it| part(it).is_none()) || tell();
            self.0
                .fs()
                .watch(&self.0.path, &is_queue, limit, &mut filter);
        }
    }
}

fn part_named(name: &OsStr, wanted: Option<&Stem>) -> Option<(Stem, Part)> {
    let found = Stem::split(name.to_str()?.strip_prefix(ROLE_PREFIX)?);
    found.filter(|(stem, _)| wanted.is_none_or(|wanted| wanted == stem))
}
