//! Each part of a role as a file beside its record.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::attempt::FileAttempt;
use super::guard::GuardMonitor;
use super::mount::Mount;
use super::paths::{ROLE_PREFIX, RecordPaths};
use super::tickets::TicketFiles;
use super::{copy, documents, file_age, presence, read, removal, stop_request, write};
use crate::error::Error;
use crate::record::Record;
use crate::record::key::{Part, Stem};
use crate::record::role::Role;
use crate::store::backend::{Document, RoleHandle, Tickets};
use crate::store::interface::{ClaimAttempt, Reading, RecordHandle};

#[derive(Debug)]
pub(super) struct RoleFiles {
    pub(super) mount: Arc<Mount>,
    pub(super) stem: Stem,
    pub(super) role: Role,
}

impl RoleFiles {
    fn paths(&self, part: Part) -> Arc<RecordPaths> {
        let name = format!("{ROLE_PREFIX}{}", self.stem.key(part));
        Arc::new(RecordPaths::at(
            &self.mount,
            &self.role,
            self.mount.path.join(name),
        ))
    }
}

impl RoleHandle for RoleFiles {
    fn record(&self, slot: u16) -> Arc<dyn RecordHandle> {
        Arc::new(RecordFile(self.paths(Part::Record(slot))))
    }

    fn get(&self, part: Part) -> Result<Option<Document>, Error> {
        documents::get(&self.paths(part))
    }

    fn put(&self, part: Part, bytes: &[u8], seen: Option<&Document>) -> Result<bool, Error> {
        documents::put(&self.paths(part), bytes, seen)
    }

    fn append(&self, part: Part, bytes: &[u8], is_alone: bool) -> Option<u64> {
        documents::append(&self.paths(part), bytes, is_alone)
    }

    fn remove(&self, part: Part, seen: &Document) -> Result<bool, Error> {
        documents::remove(&self.paths(part), seen)
    }

    fn erase(&self, part: Part, word: Option<&str>) -> Result<(), Error> {
        documents::erase(&self.paths(part), word)
    }

    fn remove_record(&self, slot: u16, seen: &Reading) -> Result<bool, Error> {
        let paths = self.paths(Part::Record(slot));
        removal::remove_if(&paths, seen.record().map_or(0, |it| it.epoch), || {
            // The next claim would wait for a replaced holder that is still frozen.
            Ok(read::patiently(&paths)?.version == seen.version && !presence::is_shown(&paths)?)
        })
    }

    fn remove_debris(&self) {
        let _ = self.mount.fs().remove_dir(&self.paths(Part::Queue).record);
    }

    fn tickets(&self) -> Option<Box<dyn Tickets>> {
        Some(Box::new(TicketFiles::new(self.paths(Part::Queue))))
    }
}

/// A lock is a record with nothing beside it: no queue, pause or history.
#[derive(Debug)]
pub(super) struct LockFile(pub(super) Arc<RecordFile>);

impl RoleHandle for LockFile {
    fn record(&self, _: u16) -> Arc<dyn RecordHandle> {
        self.0.clone()
    }

    fn get(&self, _: Part) -> Result<Option<Document>, Error> {
        Ok(None)
    }

    fn put(&self, _: Part, _: &[u8], _: Option<&Document>) -> Result<bool, Error> {
        Err(Error::unsupported("a lock keeps nothing beside its record"))
    }

    fn remove(&self, _: Part, _: &Document) -> Result<bool, Error> {
        Ok(false)
    }

    fn remove_record(&self, _: u16, _: &Reading) -> Result<bool, Error> {
        Ok(false)
    }

    fn tickets(&self) -> Option<Box<dyn Tickets>> {
        None
    }
}

#[derive(Debug)]
pub(super) struct RecordFile(pub(super) Arc<RecordPaths>);

impl RecordHandle for RecordFile {
    fn describe(&self) -> String {
        self.0.record.display().to_string()
    }

    fn read(&self) -> Result<Reading, Error> {
        read::with_presence(&self.0)
    }

    fn read_fresh(&self) -> Result<Reading, Error> {
        self.0.mount.despite_races(|| self.0.forget_cached_name())?;
        self.read()
    }

    fn read_settled(&self, tenure: &Record) -> Result<Reading, Error> {
        GuardMonitor::new(&self.0, tenure).await_no_rival(false)?;
        self.read()
    }

    fn age(&self, seen: &Reading) -> Result<Option<Duration>, Error> {
        file_age::of_record(&self.0, seen)
    }

    fn attempt(self: Arc<Self>, take_witness: bool) -> Box<dyn ClaimAttempt> {
        Box::new(FileAttempt::new(self.0.clone(), take_witness))
    }

    fn request_stop(&self, tenure: &Record) -> Result<(), Error> {
        stop_request::leave(&self.0, tenure)
    }

    fn keep_copy(&self, _: &Reading) -> Result<String, Error> {
        copy::keep(&self.0).map(|path| path.display().to_string())
    }

    fn write(&self, tenure: &Record, target: &Path, content: &mut dyn Read) -> Result<(), Error> {
        write::fenced(&self.0, tenure, target, content)
    }
}
