//! One record, as the library uses it.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::attempt::FileAttempt;
use super::guard::GuardMonitor;
use super::held::HeldFile;
use super::paths::RecordPaths;
use super::{copy, file_age, presence, read, removal, stop_request, write};
use crate::error::Error;
use crate::record::Record;
use crate::store::interface::{Care, ClaimAttempt, HeldRecord, Reading, RecordHandle};

#[derive(Debug)]
pub(super) struct RecordFile(pub(super) Arc<RecordPaths>);

impl RecordHandle for RecordFile {
    fn describe(&self) -> String {
        self.0.record.display().to_string()
    }

    fn look(&self, care: Care<'_>) -> Result<Reading, Error> {
        match care {
            Care::Usual => {}
            Care::Fresh => self.0.mount.despite_races(|| self.0.forget_cached_name())?,
            Care::Settled(tenure) => GuardMonitor::new(&self.0, tenure).await_no_rival(false)?,
        }
        read::with_presence(&self.0)
    }

    fn age(&self, seen: &Reading) -> Result<Option<Duration>, Error> {
        file_age::of_record(&self.0, seen)
    }

    fn attempt(self: Arc<Self>, take_witness: bool) -> Box<dyn ClaimAttempt> {
        Box::new(FileAttempt::new(self.0.clone(), take_witness))
    }

    fn adopt(self: Arc<Self>, token: &str) -> Result<Box<dyn HeldRecord>, Error> {
        Ok(Box::new(HeldFile::adopt(&self.0, token)?))
    }

    fn evict_writers(&self, ended: &Record) -> Result<(), Error> {
        GuardMonitor::new(&self.0, ended).evict_own_writers()
    }

    fn request_stop(&self, tenure: &Record) -> Result<(), Error> {
        stop_request::leave(&self.0, tenure)
    }

    fn keep_copy(&self, _: &Reading) -> Result<String, Error> {
        copy::keep(&self.0).map(|path| path.display().to_string())
    }

    fn remove(&self, seen: &Reading) -> Result<bool, Error> {
        let paths = &self.0;
        removal::remove_if(paths, seen.record().map_or(0, |it| it.epoch), || {
            // The next claim would wait for a replaced holder that is still frozen.
            Ok(read::patiently(paths)?.version == seen.version && !presence::is_shown(paths)?)
        })
    }

    fn write(&self, tenure: &Record, target: &Path, content: &mut dyn Read) -> Result<(), Error> {
        write::fenced(&self.0, tenure, target, content)
    }
}
