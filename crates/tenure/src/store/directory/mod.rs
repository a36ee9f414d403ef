//! The store that is a directory.
//!
//! Everything is published by a *guarded rename*. An entrant stages the new content as one file in a
//! directory of its own, and renames that directory onto the guard, which fails while the guard has
//! a file in it. Inside, it reads the record again, and then renames its file to the destination.
//! An eviction removes that same file, so the kernel lets only one of the two happen.
//!
//! On a local disk, most claims are made [in place](in_place) instead.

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
mod in_place;
mod lock_file;
mod mount;
mod mount_kind;
mod names;
pub(crate) mod neo_drain;
mod paths;
mod presence;
mod read;
mod record_file;
mod removal;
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
use crate::store::Store;
use crate::store::backend::{About, Backend, Document, Listed, RoleName, Tickets};
use crate::store::interface::RecordHandle;
use crate::sys::environment::Environment;
use mount::Mount;
pub(crate) use mount_kind::MountKind;
pub(crate) use paths::ROLE_PREFIX;
use paths::RecordPaths;
use record_file::RecordFile;
use tickets::TicketFiles;

/// Opens one that runs on the given clock, tokens, processes and file system.
pub fn open(environment: Environment, path: &Path) -> Result<Store, Error> {
    open_as(environment, path, |mount| Arc::new(Directory(mount)))
}

/// A store whose one record is the file `name`, for a lock that ends with its process.
pub(crate) fn open_lock(
    environment: Environment,
    path: &Path,
    name: &OsStr,
) -> Result<Store, Error> {
    open_as(environment, path, |mount| {
        Arc::new(lock_file::LockFile(mount, name.into()))
    })
}

fn open_as(
    environment: Environment,
    path: &Path,
    backend: impl FnOnce(Arc<Mount>) -> Arc<dyn Backend>,
) -> Result<Store, Error> {
    let mount = Mount::inspect(environment.clone(), path)?;
    let about = About {
        location: mount.path.clone().into(),
        is_directory: true,
        success_function: None,
        variables: Default::default(),
        pace: mount.kind.pace(),
    };
    Ok(Store::over(environment, about, backend(Arc::new(mount))))
}

/// Each part of a role is a file beside its record.
#[derive(Debug)]
struct Directory(Arc<Mount>);

impl Directory {
    fn paths(&self, name: RoleName<'_>, part: Part) -> Arc<RecordPaths> {
        let file = format!("{ROLE_PREFIX}{}", name.stem.key(part));
        Arc::new(RecordPaths::at(&self.0, name.role, self.0.path.join(file)))
    }
}

impl Backend for Directory {
    fn record(&self, name: RoleName<'_>, slot: u16) -> Arc<dyn RecordHandle> {
        Arc::new(RecordFile::new(self.paths(name, Part::Record(slot))))
    }

    fn tickets(&self, name: RoleName<'_>) -> Option<Box<dyn Tickets>> {
        Some(Box::new(TicketFiles::new(self.paths(name, Part::Queue))))
    }

    fn get(&self, name: RoleName<'_>, part: Part) -> Result<Option<Document>, Error> {
        documents::get(&self.paths(name, part))
    }

    fn replace(
        &self,
        name: RoleName<'_>,
        part: Part,
        seen: Option<&Document>,
        bytes: Option<&[u8]>,
    ) -> Result<bool, Error> {
        let paths = self.paths(name, part);
        match bytes {
            Some(bytes) => documents::put(&paths, bytes, seen),
            None => documents::remove(&paths, seen),
        }
    }

    fn append(&self, name: RoleName<'_>, line: &[u8], is_alone: bool) -> Option<u64> {
        documents::append(&self.paths(name, Part::History), line, is_alone)
    }

    fn erase(&self, name: RoleName<'_>, part: Part, word: Option<&str>) -> Result<(), Error> {
        documents::erase(&self.paths(name, part), word)
    }

    fn list(&self, name: Option<RoleName<'_>>) -> Result<Vec<Listed>, Error> {
        let wanted = name.map(|it| it.stem);
        let Mount { path, .. } = &*self.0;
        let names = self
            .0
            .despite_races(|| self.0.fs().list(path).context("list the store", path))?;
        let parts = names
            .into_iter()
            .filter_map(|name| part_named(&name, wanted));
        Ok(parts
            .map(|(stem, part)| Listed {
                stem,
                part,
                reading: None,
            })
            .collect())
    }

    fn sweep(&self) {
        // Only here does a lock tell the dead from the slow.
        if !self.0.kind.has_one_kernel {
            return;
        }
        let names = self.0.fs().list(&self.0.path).unwrap_or_default();
        let files = names.iter().filter_map(|it| paths::file_beside(it));
        for (stem, part) in files.filter_map(|it| part_named(it, None)) {
            let (stem, role) = (&stem, &stem.role(None));
            removal::sweep_if_gone(&self.paths(RoleName { stem, role }, part));
        }
    }

    fn watch(&self, wanted: Option<&Stem>, limit: Duration, tell: &mut dyn FnMut() -> bool) {
        // A share tells only of this machine's changes.
        if self.0.kind.has_one_kernel {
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
