//! One record as the library uses it, with an operator's writes.

use std::sync::Arc;

use tenure::Error;
use tenure::internals::{
    Care, ClaimAttempt, Clock, HeldRecord, Reading, Record, RecordHandle, SystemClock,
};

use crate::attempt::EtcdAttempt;
use crate::gateway::{as_read, delete, holds, put};
use crate::held::HeldKeys;
use crate::keys::Version;
use crate::record::EtcdRecord;

impl RecordHandle for EtcdRecord {
    fn describe(&self) -> String {
        self.keys.record.clone()
    }

    fn look(&self, _: Care<'_>) -> Result<Reading, Error> {
        self.read()
    }

    fn last_release(&self) -> Option<Reading> {
        let released = self.gateway.spares.records.take(&self.keys.record)?;
        Some(self.keys.pick(&[released]).reading())
    }

    fn attempt(self: Arc<Self>, _take_witness: bool) -> Box<dyn ClaimAttempt> {
        Box::new(EtcdAttempt::new(self))
    }

    fn adopt(self: Arc<Self>, token: &str) -> Result<Box<dyn HeldRecord>, Error> {
        let (now, (found, header)) = (SystemClock.elapsed(), self.find(&self.gateway)?);
        let seen = found.reading();
        let record = seen.current(&self.role, token)?;
        let live = found
            .live
            .ok_or_else(|| Error::lost(&self.role, "it has run out"))?;
        Ok(Box::new(HeldKeys::new(
            &self,
            record,
            (live.lease, now),
            header.revision,
        )))
    }

    fn request_stop(&self, tenure: &Record) -> Result<(), Error> {
        let (found, _) = self.find(&self.gateway)?;
        found.reading().current(&self.role, &tenure.token)?;
        // If the record has changed since, that tenure is over.
        self.gateway.transact(
            &[holds(&self.keys.record, found.stored())],
            &[put(&self.keys.stop, tenure.token.as_bytes(), 0)],
        )?;
        Ok(())
    }

    fn remove(&self, seen: &Reading) -> Result<bool, Error> {
        let keys = &self.keys;
        let conditions = as_read(&keys.record, Version::of(seen).record.as_ref());
        let steps = [&keys.record, &keys.live, &keys.stop, &keys.term].map(|key| delete(key));
        Ok(self.gateway.transact(&conditions, &steps)?.is_some())
    }

    fn keep_copy(&self, seen: &Reading) -> Result<String, Error> {
        let damaged = Version::of(seen).record.unwrap_or_default();
        let key = format!("{}damaged-{}", self.keys.stem, damaged.mod_revision);
        let copied = self.gateway.transact(
            &as_read(&self.keys.record, Some(&damaged)),
            &[put(&key, &damaged.value, 0)],
        )?;
        let changed = || Error::unverified("the record changed while it was being copied");
        copied.map(|_| format!("the key {key}")).ok_or_else(changed)
    }
}
