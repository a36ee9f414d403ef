//! A claimant's side: one transaction, and a watch while it stands by.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tenure::Error;
use tenure::internals::{Bid, Grip, Lookout, Reading, Record, Standby, Wake};

use crate::failure::Failure;
use crate::gateway::{LeaseId, delete, put, unchanged};
use crate::grip::EtcdGrip;
use crate::keys::Version;
use crate::slot::EtcdSlot;

pub(crate) struct EtcdBid {
    slot: Arc<EtcdSlot>,
    /// A standby has its lease granted early, which takes one write out of the takeover.
    lease: Option<LeaseId>,
    lookout: Lookout,
}

impl EtcdBid {
    pub(crate) fn new(slot: Arc<EtcdSlot>) -> Self {
        Self {
            slot,
            lease: None,
            lookout: Lookout::default(),
        }
    }

    /// A lease whose TTL begins after this call does, as the holder's deadline assumes.
    fn fresh_lease(&mut self, ttl: Duration) -> Result<LeaseId, Failure> {
        let gateway = &self.slot.gateway;
        match self.lease {
            Some(lease) if gateway.keep_alive(lease)?.is_some() => Ok(lease),
            _ => Ok(*self.lease.insert(gateway.grant(ttl)?)),
        }
    }
}

impl Bid for EtcdBid {
    fn replace(&mut self, seen: &Reading, record: &Record) -> Result<Option<Box<dyn Grip>>, Error> {
        let lease = self.fresh_lease(record.liveness.pace().ttl())?;
        let (keys, version) = (&self.slot.keys, Version::of(seen));
        let claimed = self.slot.gateway.transact(
            &[
                unchanged(&keys.record, version.record),
                unchanged(&keys.live, version.live),
            ],
            &[
                put(&keys.record, record.encode_compactly().as_bytes(), 0),
                put(&keys.live, record.token.as_bytes(), lease),
                delete(&keys.stop),
            ],
        );
        match claimed {
            Ok(Some(revision)) => {
                self.lease = None;
                let grip = EtcdGrip::new(&self.slot, record, lease, revision);
                Ok(Some(Box::new(grip)))
            }
            // If it landed unanswered, the next read shows our own token.
            Ok(None) | Err(Failure::Away(_) | Failure::LeaseGone) => Ok(None),
            Err(failure) => Err(failure.into()),
        }
    }

    fn stand_by(&mut self, standby: &Standby<'_>) -> Wake {
        let read_at = self.slot.read_at.load(Relaxed);
        self.lookout
            .post(standby.bell, self.slot.watch_after(read_at));
        if let Some(record) = standby.record {
            // A failure shows again, and is reported, when the claim is made.
            let _ = self.fresh_lease(record.liveness.pace().ttl());
        }
        Wake::Rung
    }
}

/// This also takes back a claim that landed without our learning of it.
impl Drop for EtcdBid {
    fn drop(&mut self) {
        if let Some(lease) = self.lease {
            self.slot.gateway.within(Duration::ZERO).revoke(lease);
        }
    }
}
