//! A record that is written, locked and synced, but not yet published.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use super::entrant::Entrant;
use super::site::Site;
use super::{evidence, names};
use crate::Error;
use crate::error::Context;
use crate::fs::{File, Lock, Metadata, Open, set_mode_if_able};
use crate::record::Record;

/// Whoever may enter the store must be able to judge its records, whatever the holder's umask.
pub(super) const READABLE_BY_ALL: u32 = 0o644;

#[derive(Debug)]
pub(super) struct StagedRecord {
    pub(super) entrant: Entrant,
    pub(super) record: Record,
    pub(super) metadata: Metadata,
    /// A second descriptor, read-only because it is lent to the holder's children.
    pub(super) lock: Option<Box<dyn File>>,
}

impl StagedRecord {
    /// `None` if it was swept away before it was locked.
    pub(super) fn new(
        site: &Arc<Site>,
        record: &Record,
        take_witness: bool,
    ) -> Result<Option<Self>, Error> {
        let entrant = Entrant::stage(site, names::for_claim(&site.mount), READABLE_BY_ALL)?;
        match Self::fill(site, entrant, record.clone(), take_witness) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::WouldBlock) => {
                Ok(None)
            }
            staged => staged
                .map(Some)
                .context("write to the store", &site.mount.path),
        }
    }

    fn fill(
        site: &Site,
        entrant: Entrant,
        mut record: Record,
        take_witness: bool,
    ) -> io::Result<Self> {
        let file = &*entrant.file;
        let metadata = file.metadata()?;
        if metadata.mode != READABLE_BY_ALL {
            set_mode_if_able(file, READABLE_BY_ALL)?;
        }
        let lock = lock(site, &entrant)?;
        if take_witness && lock.is_some() {
            record.witness = Some(evidence::witness_of(&site.mount, &metadata));
        }
        file.write_at(&record.encode(), 0)?;
        if site.durable || !site.mount.local {
            file.sync()?;
        }
        Ok(Self {
            entrant,
            record,
            metadata,
            lock,
        })
    }

    /// Gives it the times of `newer`. It keeps its own epoch, which is the one that was synced.
    pub(super) fn redate(&mut self, site: &Site, newer: &Record) -> Result<(), Error> {
        self.record.started_at = newer.started_at;
        self.record.last_pulse = newer.last_pulse;
        let file = &self.entrant.file;
        let mut written = file.write_at(&self.record.encode_head(), 0);
        if !site.mount.local {
            written = written.and_then(|()| file.sync());
        }
        written.context("write to the store", &site.mount.path)
    }
}

/// The lock is taken even where it is no witness: it still wakes standbys, and marks a live entrant.
fn lock(site: &Site, entrant: &Entrant) -> io::Result<Option<Box<dyn File>>> {
    if !site.mount.may_lock {
        return Ok(None);
    }
    let second = site.fs().open(&entrant.staged_path(), Open::Read)?;
    match second.try_lock(Lock::Exclusive) {
        Ok(true) => Ok(Some(second)),
        Ok(false) => Err(ErrorKind::WouldBlock.into()),
        Err(_) => {
            // NFS locks only a descriptor that can write.
            let _ = entrant.file.try_lock(Lock::Exclusive);
            Ok(None)
        }
    }
}
