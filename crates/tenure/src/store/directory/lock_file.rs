//! A lock is a record with nothing beside it: no queue, pause or history.

use std::ffi::OsString;
use std::sync::Arc;

use super::mount::Mount;
use super::paths::RecordPaths;
use super::record_file::RecordFile;
use crate::error::Error;
use crate::record::key::Part;
use crate::store::backend::{Backend, Document, Listed, RoleName, Tickets};
use crate::store::interface::RecordHandle;

#[derive(Debug)]
pub(super) struct LockFile(pub(super) Arc<Mount>, pub(super) OsString);

impl Backend for LockFile {
    fn record(&self, name: RoleName<'_>, _: u16) -> Arc<dyn RecordHandle> {
        Arc::new(RecordFile::new(Arc::new(RecordPaths {
            durable: false,
            ..RecordPaths::at(&self.0, name.role, self.0.path.join(&self.1))
        })))
    }

    fn tickets(&self, _: RoleName<'_>) -> Option<Box<dyn Tickets>> {
        None
    }

    fn get(&self, _: RoleName<'_>, _: Part) -> Result<Option<Document>, Error> {
        Ok(None)
    }

    fn replace(
        &self,
        _: RoleName<'_>,
        _: Part,
        _: Option<&Document>,
        _: Option<&[u8]>,
    ) -> Result<bool, Error> {
        Err(Error::unsupported("a lock keeps nothing beside its record"))
    }

    fn list(&self, _: Option<RoleName<'_>>) -> Result<Vec<Listed>, Error> {
        Ok(Vec::new())
    }
}
