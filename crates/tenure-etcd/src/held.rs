//! A holder's side. A pulse is one keep-alive: no rival can claim while the lease lives.
//!
//! The keys are read as well only when they may have changed, as by `tenure stop` or a deletion.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenure::Error;
use tenure::internals::{
    Clock, HeldRecord, Record, Renewal, Report, SystemClock, Wakeup, WatchThread,
};

use crate::gateway::{Gateway, LeaseId, Revision, delete, put, unchanged};
use crate::handle::EtcdRecord;

/// Revoking an empty lease is one more write in the successor's way, so a short one is left to run out.
const LEFT_TO_EXPIRE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(crate) struct HeldKeys {
    handle: Arc<EtcdRecord>,
    gateway: Gateway,
    record: Record,
    record_revision: Revision,
    lease: LeaseId,
    counted_since: Duration,
    /// When the keys were last known to be ours, unless there is cause to look.
    verified_at: Option<Revision>,
    watch_thread: WatchThread,
    /// The endpoint on which the watch_thread watches, and when the keys were last read.
    watching: (usize, Duration),
}

impl HeldKeys {
    pub(crate) fn new(
        handle: &Arc<EtcdRecord>,
        record: &Record,
        (lease, counted_since): (LeaseId, Duration),
        at: Revision,
    ) -> Self {
        Self {
            handle: handle.clone(),
            gateway: handle.gateway.within(record.liveness.pace().ttl()),
            record: record.clone(),
            record_revision: at,
            lease,
            counted_since,
            verified_at: Some(at),
            watch_thread: WatchThread::default(),
            watching: (0, counted_since),
        }
    }

    /// A connection can die in silence, so a watch is believed for only half a TTL at a time.
    fn watch_is_quiet(&self) -> bool {
        let (endpoint, since) = self.watching;
        self.watch_thread.is_running()
            && endpoint == self.gateway.endpoint()
            && SystemClock.elapsed() < since + self.record.liveness.pace().ttl() / 2
    }

    /// Reads the keys and, if our time ran out and nobody claimed, takes the tenure up again.
    fn verify(&mut self, lease_lives: bool) -> Result<Renewal, Error> {
        let (found, revision) = self.handle.find(&self.gateway)?;
        let (keys, token) = (&self.handle.keys, self.record.token.as_bytes());
        found
            .reading()
            .current(&self.handle.role, &self.record.token)?;
        self.record_revision = found.version().record;
        if !lease_lives {
            self.lease = self.gateway.grant(self.record.liveness.pace().ttl())?;
        }
        if found.live.is_none_or(|live| live.lease != self.lease) {
            let revived = self.gateway.transact(
                &[unchanged(&keys.record, self.record_revision)],
                &[put(&keys.live, token, self.lease)],
            )?;
            revived.ok_or_else(|| Error::unverified("a rival is claiming the role"))?;
        }
        self.verified_at = Some(revision);
        // Where other keys keep changing, a watch spares the next pulses their read.
        if self.watching.0 != self.gateway.endpoint() {
            self.watch_thread = WatchThread::default();
        }
        self.watching = (self.gateway.endpoint(), SystemClock.elapsed());
        let watch = self.handle.watch_after(revision);
        self.watch_thread
            .post(&Wakeup::default(), || watch().is_some());
        Ok(Renewal {
            asked_to_stop: found.stop.is_some_and(|stop| stop.value == token),
        })
    }
}

impl HeldRecord for HeldKeys {
    fn record(&self) -> &Record {
        &self.record
    }

    fn counted_since(&self) -> Option<Duration> {
        Some(self.counted_since)
    }

    fn pulse(&mut self, _now: Timestamp, after_gap: bool) -> Result<Renewal, Error> {
        let verified_at = self.verified_at.take().filter(|_| !after_gap);
        let revision = self.gateway.keep_alive(self.lease)?;
        match verified_at.zip(revision) {
            Some((then, now)) if then == now || self.watch_is_quiet() => {
                self.verified_at = Some(then);
                Ok(Renewal {
                    asked_to_stop: false,
                })
            }
            _ => self.verify(revision.is_some()),
        }
    }

    fn release(&mut self, now: Timestamp, report: Report) -> Result<(), Error> {
        self.record.report = report;
        (self.record.released, self.record.last_pulse) = (true, now);
        let (gateway, keys) = (&self.gateway, &self.handle.keys);
        let released = gateway.transact(
            &[unchanged(&keys.record, self.record_revision)],
            &[
                put(&keys.record, self.record.encode_compactly().as_bytes(), 0),
                delete(&keys.live),
                delete(&keys.stop),
            ],
        )?;
        if released.is_none() || self.record.liveness.pace().ttl() > LEFT_TO_EXPIRE {
            gateway.revoke(self.lease);
        }
        let lost = || Error::lost(&self.handle.role, "its record was replaced");
        released.map(drop).ok_or_else(lost)
    }
}
