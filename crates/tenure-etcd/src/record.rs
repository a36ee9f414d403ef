//! Reads and watches the keys of one record.

use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use tenure::internals::{
    Clock, Content, Liveness, Reading, Record, SystemClock, WatchThread, locked,
};
use tenure::{Error, Role, Timing};

use crate::early_end::EarlyEnd;
use crate::gateway::{Entry, Gateway, Header, Revision};
use crate::keys::{Found, Keys};
use crate::rollback::RollbackGuard;

#[derive(Debug)]
pub(crate) struct EtcdRecord {
    pub(crate) gateway: Gateway,
    pub(crate) role: Role,
    pub(crate) keys: Keys,
    pub(crate) pause_key: String,
    pub(crate) history_key: String,
    pub(crate) queue_prefix: String,
    /// The revision of the last read, from which a standby watches.
    pub(crate) read_at: AtomicI64,
    pub(crate) rollback: Mutex<RollbackGuard>,
    pub(crate) early_end: Mutex<EarlyEnd>,
}

impl EtcdRecord {
    pub(crate) fn find(&self, gateway: &Gateway) -> Result<(Found, Header), Error> {
        let (entries, header) = gateway.range(&self.keys.stem)?;
        Ok((self.keys.pick(&entries), header))
    }

    pub(crate) fn read(&self) -> Result<Reading, Error> {
        let (found, Header { revision, .. }) = self.find(&self.gateway)?;
        let is_repeated = self.read_at.swap(revision, Relaxed) != 0;
        let mut reading = found.reading();
        // The server counts in whole seconds, so of a new tenure it could tell a standby nothing more.
        let is_new = |it: &Record| it.last_pulse.duration_until(SystemClock.wall()).as_secs() == 0;
        match reading.record() {
            record if found.live.is_none() => {
                locked(&self.early_end).saw_none(record, SystemClock.elapsed());
            }
            Some(record) if is_repeated && is_new(record) => {
                // A standby may have kept its lease alive a pulse before it claimed.
                let timing = record.liveness.pace();
                let spent = timing.pulse() + Duration::from_secs(1);
                let due = SystemClock.elapsed() + timing.ttl().saturating_sub(spent);
                locked(&self.early_end).saw_lease(record, due);
            }
            _ => reading = self.dated(&found)?,
        }
        locked(&self.rollback).observe(reading.record(), revision, SystemClock.awake());
        Ok(reading)
    }

    /// A watch for the next change to the role's keys.
    pub(crate) fn watch_after(
        &self,
        revision: Revision,
    ) -> impl FnOnce() -> Option<Vec<Entry>> + use<> {
        let (gateway, stem) = (self.gateway.clone(), self.keys.stem.clone());
        move || gateway.await_change(&stem, revision, WatchThread::LONGEST)
    }

    /// Completes the record with what only the server knows: the TTL that it granted, and a time
    /// at or after which the holder has pulsed. A pulse does not rewrite the record.
    pub(crate) fn dated(&self, found: &Found) -> Result<Reading, Error> {
        let (mut reading, asked_at) = (found.reading(), SystemClock.wall());
        let (Content::Record(record), Some(live)) = (&mut reading.content, &found.live) else {
            return Ok(reading);
        };
        let now = SystemClock.elapsed();
        let Some(time) = self.gateway.time_of(live.lease)? else {
            return Ok(reading);
        };
        locked(&self.early_end).saw_lease(record, now + time.left.min(time.granted));
        if let Ok(timing) = Timing::new(time.granted, record.liveness.pace().pulse()) {
            record.liveness = Liveness::Pulse(timing);
        }
        // An election gives every lease its whole TTL and more, whether or not its holder lives.
        if time.left < time.granted
            && !found.has_missed(self.gateway.term())
            && let Ok(pulsed) = asked_at.checked_sub(time.granted - time.left)
        {
            record.last_pulse = pulsed.max(record.last_pulse);
        }
        Ok(reading)
    }
}
