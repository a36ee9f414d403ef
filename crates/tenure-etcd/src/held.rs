//! A holder's side. A pulse is one keep-alive: no rival can claim while the lease lives.
//!
//! The keys are read as well only when they may have changed, as by `tenure stop` or a deletion.
//! Every write is conditional on the record's bytes, which hold the token, and not on a revision:
//! a cluster that was restored from a snapshot uses revisions again.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use tenure::Error;
use tenure::internals::{
    Clock, HeldRecord, Record, Renewal, Report, SystemClock, Wakeup, WatchThread,
};

use crate::failover::in_background;
use crate::failure::Failure;
use crate::gateway::{Gateway, LeaseId, Revision, delete, holds, put};
use crate::keys::Found;
use crate::record::EtcdRecord;

/// Revoking an empty lease is one more write in the successor's way, so a short one is left to run out.
const LEFT_TO_EXPIRE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(crate) struct HeldKeys {
    handle: Arc<EtcdRecord>,
    gateway: Gateway,
    record: Record,
    /// The record as it is in the store.
    stored: Vec<u8>,
    lease: LeaseId,
    counted_since: Duration,
    /// The revision at which the keys were last known to be ours.
    revision: Revision,
    /// `None` if there is cause to read the keys.
    verified: Option<Verified>,
    watch_thread: WatchThread,
    /// What the watch triggers.
    wakeup: Wakeup,
}

/// The circumstances of the last read, since which a watch has run.
#[derive(Clone, Copy, Debug)]
struct Verified {
    at: Duration,
    endpoint: usize,
    term: u64,
}

impl HeldKeys {
    pub(crate) fn new(
        handle: &Arc<EtcdRecord>,
        record: &Record,
        (lease, counted_since): (LeaseId, Duration),
        revision: Revision,
    ) -> Self {
        Self {
            handle: handle.clone(),
            gateway: handle.gateway.within(record.liveness.pace().ttl()),
            record: record.clone(),
            stored: record.encode_compactly().into(),
            lease,
            counted_since,
            revision,
            verified: None,
            watch_thread: WatchThread::default(),
            wakeup: Wakeup::default(),
        }
    }

    fn ttl(&self) -> Duration {
        self.record.liveness.pace().ttl()
    }

    fn is_same_server(&self, then: Verified) -> bool {
        (then.endpoint, then.term) == (self.gateway.endpoint(), self.gateway.term())
    }

    /// A connection can die in silence, so a watch is believed for only half a TTL at a time.
    fn watch_is_quiet(&self, since: Verified) -> bool {
        self.watch_thread.is_running()
            && self.is_same_server(since)
            && SystemClock.elapsed() < since.at + self.ttl() / 2
    }

    fn watch(&self) {
        let watch = self.handle.watch_after(self.revision);
        self.watch_thread.post(&self.wakeup, || watch().is_some());
    }

    /// Keeps the lease alive and reads the keys. Both at once, or a slow server would cost twice its delay.
    fn keep_alive_and_find(&self) -> Result<(bool, (Found, Revision)), Error> {
        let find = || self.handle.find(&self.gateway);
        thread::scope(|scope| {
            let finding = thread::Builder::new().spawn_scoped(scope, find);
            let lease_lives = self.gateway.keep_alive(self.lease)?.is_some();
            let found = finding.ok().and_then(|thread| thread.join().ok());
            Ok((lease_lives, found.unwrap_or_else(find)?))
        })
    }

    /// Checks the keys and, if our time ran out and nobody claimed, takes the tenure up again.
    fn verify(&mut self, lease_lives: bool, found: &Found) -> Result<(), Error> {
        let (keys, token) = (&self.handle.keys, &self.record.token);
        found.reading().current(&self.handle.role, token)?;
        self.stored = found.stored().into();
        if !lease_lives {
            self.lease = self.gateway.grant(self.ttl())?;
        }
        let (is_ours, term) = ([holds(&keys.record, &self.stored)], self.gateway.term());
        let note_term = put(&keys.term, term.to_string().as_bytes(), self.lease);
        if found.live.as_ref().is_none_or(|it| it.lease != self.lease) {
            let revive = put(&keys.live, token.as_bytes(), self.lease);
            let revived = self.gateway.transact(&is_ours, &[revive, note_term])?;
            revived.ok_or_else(|| Error::unverified("a rival is claiming the role"))?;
        } else if found.has_missed(term) {
            // Only `status` needs it, so the pulse neither waits for it nor fails with it.
            let gateway = self.gateway.clone();
            in_background(move || drop(gateway.transact(&is_ours, &[note_term])));
        }
        Ok(())
    }

    /// Whether an earlier request for this release landed, and only its answer was lost.
    fn is_released(&self, released: &str) -> bool {
        let found = self.handle.find(&self.gateway);
        found.is_ok_and(|(found, _)| found.stored() == released.as_bytes())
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
        let verified = self.verified.take().filter(|_| !after_gap);
        let (lease_lives, (found, revision)) = match verified {
            Some(since) if self.watch_is_quiet(since) => {
                let revision = self.gateway.keep_alive(self.lease)?;
                if revision.is_some_and(|it| it >= self.revision) && self.watch_is_quiet(since) {
                    self.verified = verified;
                    return Ok(Renewal {
                        asked_to_stop: false,
                    });
                }
                (revision.is_some(), self.handle.find(&self.gateway)?)
            }
            _ => self.keep_alive_and_find()?,
        };
        self.verify(lease_lives, &found)?;
        if revision < self.revision || !verified.is_some_and(|then| self.is_same_server(then)) {
            self.watch_thread = WatchThread::default();
        }
        self.revision = revision;
        self.verified = Some(Verified {
            at: SystemClock.elapsed(),
            endpoint: self.gateway.endpoint(),
            term: self.gateway.term(),
        });
        self.watch();
        let token = self.record.token.as_bytes();
        Ok(Renewal {
            asked_to_stop: found.stop.is_some_and(|stop| stop.value == token),
        })
    }

    fn wake_on_stop(&mut self, wakeup: &Wakeup) {
        if self.wakeup != *wakeup {
            (self.wakeup, self.watch_thread) = (wakeup.clone(), WatchThread::default());
            self.verified = None;
            self.watch();
        }
    }

    fn release(&mut self, now: Timestamp, report: Report) -> Result<(), Error> {
        self.record.report = report;
        (self.record.released, self.record.last_pulse) = (true, now);
        let (keys, released) = (&self.handle.keys, self.record.encode_compactly());
        let written = self.gateway.transact(
            &[holds(&keys.record, &self.stored)],
            &[
                put(&keys.record, released.as_bytes(), 0),
                delete(&keys.live),
                delete(&keys.term),
                delete(&keys.stop),
            ],
        );
        // A full database takes no write, but lets a lease go, which frees the role too.
        if matches!(written, Ok(None) | Err(Failure::Full))
            || (written.is_ok() && self.ttl() > LEFT_TO_EXPIRE)
        {
            self.gateway.revoke(self.lease);
        }
        match written?.is_some() || self.is_released(&released) {
            true => Ok(()),
            false => Err(Error::lost(&self.handle.role, "its record was replaced")),
        }
    }
}
