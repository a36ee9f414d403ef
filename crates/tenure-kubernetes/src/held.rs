//! A holder's side. Each write names the version of the last, so none can touch a successor, and no
//! rival that missed a pulse can claim.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use tenure::Error;
use tenure::internals::{HeldRecord, Record, Renewal, Report};

use crate::client::PATIENCE;
use crate::handle::LeaseRecord;
use crate::object;

const MIN_PATIENCE: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(crate) struct HeldLease {
    handle: Arc<LeaseRecord>,
    record: Record,
    /// Unknown after a write that went unanswered.
    version: Option<String>,
}

impl HeldLease {
    pub(crate) fn new(handle: &Arc<LeaseRecord>, record: Record, lease: &Lease) -> Self {
        Self {
            handle: handle.clone(),
            record,
            version: lease.resource_version(),
        }
    }

    fn write(&mut self, now: Timestamp, patience: Duration) -> Result<Lease, Error> {
        (self.record.last_pulse, self.record.beat) = (now, self.record.beat.wrapping_add(1));
        let (token, changes) = (&self.record.token, object::stating(&self.record));
        let lease = self
            .handle
            .amend(token, self.version.take(), &changes, patience)?;
        self.version = lease.resource_version();
        Ok(lease)
    }
}

impl HeldRecord for HeldLease {
    fn record(&self) -> &Record {
        &self.record
    }

    fn pulse(&mut self, now: Timestamp, _after_gap: bool) -> Result<Renewal, Error> {
        // Short enough to try again, on a new connection, well within the TTL.
        let patience = (self.record.liveness.pace().ttl() / 4).clamp(MIN_PATIENCE, PATIENCE);
        let lease = self.write(now, patience)?;
        Ok(Renewal {
            asked_to_stop: object::asks_to_stop(&lease, &self.record.token),
        })
    }

    fn release(&mut self, now: Timestamp, report: Report) -> Result<(), Error> {
        (self.record.released, self.record.report) = (true, report);
        self.write(now, PATIENCE).map(drop)
    }
}
