//! One record, as the library uses it.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use super::attempt::FileAttempt;
use super::guard::GuardMonitor;
use super::held::HeldFile;
use super::paths::RecordPaths;
use super::{copy, file_age, presence, read, removal, stop_request, write};
use crate::error::{Context, Error};
use crate::record::Record;
use crate::store::interface::{Care, ClaimAttempt, HeldRecord, Reading, RecordHandle};

#[derive(Debug)]
pub(super) struct RecordFile {
    paths: Arc<RecordPaths>,
    /// The epoch of the last tenure whose record this has synced.
    synced: AtomicU64,
}

impl RecordFile {
    pub(super) fn new(paths: Arc<RecordPaths>) -> Self {
        Self {
            paths,
            synced: AtomicU64::new(0),
        }
    }

    /// A power cut must not keep a tenure's write, and yet bring back the tenure before it.
    fn sync_once(&self, tenure: &Record) -> Result<(), Error> {
        if tenure.ceiling.is_some() && self.synced.load(Relaxed) != tenure.epoch {
            match read::open(&self.paths, &self.paths.record).and_then(|file| file.sync()) {
                Err(error) if RecordPaths::is_gone(&error) => {}
                synced => synced.context("sync", &self.paths.record)?,
            }
            self.synced.store(tenure.epoch, Relaxed);
        }
        Ok(())
    }
}

impl RecordHandle for RecordFile {
    fn describe(&self) -> String {
        self.paths.record.display().to_string()
    }

    fn look(&self, care: Care<'_>) -> Result<Reading, Error> {
        match care {
            Care::Usual => {}
            Care::Fresh => self
                .paths
                .mount
                .despite_races(|| self.paths.forget_cached_name())?,
            Care::Settled(tenure) => {
                GuardMonitor::new(&self.paths, tenure).await_no_rival(false)?
            }
        }
        read::with_presence(&self.paths)
    }

    fn age(&self, seen: &Reading) -> Result<Option<Duration>, Error> {
        file_age::of_record(&self.paths, seen)
    }

    fn attempt(self: Arc<Self>, take_witness: bool) -> Box<dyn ClaimAttempt> {
        Box::new(FileAttempt::new(self.paths.clone(), take_witness))
    }

    fn adopt(self: Arc<Self>, token: &str) -> Result<Box<dyn HeldRecord>, Error> {
        Ok(Box::new(HeldFile::adopt(&self.paths, token)?))
    }

    fn evict_writers(&self, ended: &Record) -> Result<(), Error> {
        GuardMonitor::new(&self.paths, ended).evict_own_writers()
    }

    fn request_stop(&self, tenure: &Record) -> Result<(), Error> {
        stop_request::leave(&self.paths, tenure)
    }

    fn keep_copy(&self, _: &Reading) -> Result<String, Error> {
        copy::keep(&self.paths).map(|path| path.display().to_string())
    }

    fn remove(&self, seen: &Reading) -> Result<bool, Error> {
        let paths = &self.paths;
        removal::remove_if(paths, seen.record().map_or(0, |it| it.epoch), || {
            // The next claim would wait for a replaced holder that is still frozen.
            Ok(read::patiently(paths)?.version == seen.version && !presence::is_shown(paths)?)
        })
    }

    fn write(&self, tenure: &Record, target: &Path, content: &mut dyn Read) -> Result<(), Error> {
        self.sync_once(tenure)?;
        write::fenced(&self.paths, tenure, target, content)
    }
}
