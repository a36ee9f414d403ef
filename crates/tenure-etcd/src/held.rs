//! A holder's side. No rival can claim while its lease lives.
//!
//! A pulse is a keep-alive and a read of the keys, which [confirms](crate::gateway::Kept) it.
//! Every write is conditional on the record's bytes, which hold the token, and not on a revision:
//! a cluster that was restored from a snapshot uses revisions again.

use std::sync::Arc;

use std::time::Duration;

use jiff::Timestamp;
use tenure::Error;
use tenure::internals::{Environment, HeldRecord, Record, Renewal, Report, Wakeup, WatchThread};

use crate::failover::in_background;
use crate::failure::Failure;
use crate::gateway::{Entry, Gateway, Header, Kept, LeaseId, Revision, delete, holds, put};
use crate::history::HistoryKeys;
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
    /// The answer from which its first TTL counts.
    pub(crate) claimed_with: Option<Kept>,
    /// The revision at which the keys were last known to be ours.
    revision: Revision,
    watch_thread: WatchThread,
    /// What the watch triggers, once somebody waits for it.
    wakeup: Option<Wakeup>,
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
            claimed_with: None,
            revision,
            watch_thread: WatchThread::default(),
            wakeup: None,
        }
    }

    fn ttl(&self) -> Duration {
        self.record.liveness.pace().ttl()
    }

    fn watch(&self) {
        if let Some(wakeup) = &self.wakeup {
            let watch = self.handle.watch_after(self.revision);
            self.watch_thread
                .post(&Environment::default(), wakeup, || watch().is_some());
        }
    }

    /// Keeps the lease alive and reads the keys. Both at once, or a slow server would cost twice its delay.
    fn keep_alive_and_find(&self) -> Result<(Option<Kept>, (Found, Header)), Error> {
        let find = || self.handle.find(&self.gateway);
        let mut found = None;
        let kept = self
            .gateway
            .keep_alive_beside(self.lease, || found = Some(find()));
        let found = found.unwrap_or_else(find)?;
        Ok((kept?, found))
    }

    /// Checks the keys and, if our time ran out and nobody claimed, takes the tenure up again.
    fn verify(&mut self, lease_lives: bool, found: &Found) -> Result<(), Error> {
        let (keys, token) = (&self.handle.keys, &self.record.token);
        let liveness = found.reading().current(&self.handle.role, token)?.liveness;
        if self.record.is_turn && liveness != self.record.liveness {
            return Err(Error::unverified("the turn has just been made longer"));
        }
        self.stored = found.stored().into();
        if !lease_lives {
            self.lease = self.gateway.grant(self.ttl())?.lease;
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

    /// Releases the role. Gives the history's length if it has added the `line` to that.
    fn end(
        &mut self,
        now: Timestamp,
        report: Report,
        line: Option<&[u8]>,
    ) -> Result<Option<u64>, Error> {
        self.record.report = report;
        (self.record.released, self.record.last_pulse) = (true, now);
        let (keys, released) = (&self.handle.keys, self.record.encode_compactly());
        let is_ours = [holds(&keys.record, &self.stored)];
        let steps = [
            put(&keys.record, released.as_bytes(), 0),
            delete(&keys.live),
            delete(&keys.term),
            delete(&keys.stop),
        ];
        let written = match line {
            Some(line) => HistoryKeys::new(&self.gateway, self.handle.history_key.clone())
                .append(line, &is_ours, &steps),
            None => self
                .gateway
                .transact(&is_ours, &steps)
                .map(|it| it.map(|header| (header, 0))),
        };
        // A full database takes no write, but lets a lease go, which frees the role too.
        if matches!(written, Ok(None) | Err(Failure::Full))
            || (written.is_ok() && self.ttl() > LEFT_TO_EXPIRE)
        {
            self.gateway.revoke(self.lease);
        } else if let Some(kept) = self
            .claimed_with
            .filter(|it| written.is_ok() && it.lease == self.lease)
        {
            self.gateway
                .spares
                .keep_lease(self.ttl(), (kept, self.counted_since));
        }
        match written? {
            Some((header, length)) => {
                if line.is_some() && self.record.bound == Some(1) {
                    let entry = Entry {
                        key: keys.record.clone().into(),
                        value: released.into(),
                        mod_revision: header.revision,
                        lease: 0,
                    };
                    self.gateway.spares.records.note(&keys.record, entry);
                }
                Ok(line.map(|_| length))
            }
            None if self.is_released(&released) => Ok(None),
            None => Err(Error::lost(&self.handle.role, "its record was replaced")),
        }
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

    fn pulse(&mut self, _now: Timestamp, _after_gap: bool) -> Result<Renewal, Error> {
        let (mut kept, (found, quorum)) = self.keep_alive_and_find()?;
        let is_in_doubt = |kept: Option<Kept>| kept.is_some_and(|it| !it.is_confirmed_by(quorum));
        if is_in_doubt(kept) {
            // This goes first to the member that has answered the read.
            kept = self.gateway.keep_alive(self.lease)?;
        }
        self.verify(kept.is_some(), &found)?;
        if is_in_doubt(kept) {
            return Err(Error::unverified(
                "only a deposed leader of etcd has answered",
            ));
        }
        self.revision = quorum.revision;
        self.watch();
        let token = self.record.token.as_bytes();
        Ok(Renewal {
            asked_to_stop: found.stop.is_some_and(|stop| stop.value == token),
        })
    }

    fn wake_on_stop(&mut self, wakeup: &Wakeup) {
        if self.wakeup.as_ref() != Some(wakeup) {
            (self.wakeup, self.watch_thread) = (Some(wakeup.clone()), WatchThread::default());
            self.watch();
        }
    }

    fn release(&mut self, now: Timestamp, report: Report) -> Result<(), Error> {
        self.end(now, report, None).map(drop)
    }

    fn release_with_history(
        &mut self,
        now: Timestamp,
        report: Report,
        line: &[u8],
    ) -> Result<Option<u64>, Error> {
        self.end(now, report, Some(line))
    }
}
