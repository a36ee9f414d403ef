//! A claimant's side: one transaction, and a watch while it stands by.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use tenure::internals::{
    ClaimAttempt, Clock, Conditions, Environment, HeldRecord, Reading, Record, Standby,
    SystemClock, Wake, WatchThread, locked,
};
use tenure::{Error, Timing};

use crate::failure::Failure;
use crate::gateway::{Entry, Kept, as_read, delete, none_newer, put, unchanged};
use crate::held::HeldKeys;
use crate::keys::Version;
use crate::record::EtcdRecord;

pub(crate) struct EtcdAttempt {
    handle: Arc<EtcdRecord>,
    /// A standby keeps a lease alive, which takes a request out of the takeover. With when its TTL began.
    lease: Option<(Kept, Duration)>,
    watch_thread: WatchThread,
    /// What the watch saw being written.
    overheard: (Sender<Vec<Entry>>, Receiver<Vec<Entry>>),
}

impl EtcdAttempt {
    pub(crate) fn new(handle: Arc<EtcdRecord>) -> Self {
        Self {
            handle,
            lease: None,
            watch_thread: WatchThread::default(),
            overheard: mpsc::channel(),
        }
    }

    /// A lease that was granted or kept alive within the last `max_age`.
    fn lease(&mut self, timing: Timing, max_age: Duration) -> Result<(Kept, Duration), Failure> {
        let (gateway, now) = (&self.handle.gateway, SystemClock.elapsed());
        self.lease = self
            .lease
            .or_else(|| gateway.spares.take_lease(timing.ttl()));
        let kept = match self.lease {
            Some((kept, since)) if now < since + max_age => return Ok((kept, since)),
            Some((kept, _)) => gateway.keep_alive(kept.lease)?,
            None => None,
        };
        let kept = kept.map_or_else(|| gateway.grant(timing.ttl()), Ok)?;
        Ok(*self.lease.insert((kept, now)))
    }
}

impl ClaimAttempt for EtcdAttempt {
    fn replace(
        &mut self,
        seen: &Reading,
        record: &Record,
        required: Conditions<'_>,
    ) -> Result<Option<Box<dyn HeldRecord>>, Error> {
        let rollback = *locked(&self.handle.rollback);
        if rollback.bars_claim(SystemClock.awake()) {
            return Err(Error::unverified(
                "etcd has gone back to an earlier state, and the holder that it forgot gets its TTL to stop",
            ));
        }
        if locked(&self.handle.early_end).bars_claim(SystemClock.elapsed()) {
            return Err(Error::unverified(
                "etcd has ended the holder's lease early, and that holder gets its TTL to stop",
            ));
        }
        // A turn that is made longer stays the same tenure.
        let is_same = |it: &Record| (&it.token, it.epoch) == (&record.token, record.epoch);
        let lowest = if seen.record().is_some_and(is_same) {
            0
        } else {
            rollback.next_epoch()
        };
        let record = &Record {
            epoch: record.epoch.max(lowest),
            ..record.clone()
        };
        let timing = record.liveness.pace();
        let (kept, since) = self.lease(timing, timing.pulse())?;
        let (keys, version) = (&self.handle.keys, Version::of(seen));
        let term = self.handle.gateway.term().to_string();
        let mut conditions = as_read(&keys.record, version.record.as_ref());
        conditions.extend(as_read(&keys.live, version.live.as_ref()));
        // No key has a negative revision, so a version that is none of ours fails. 0 is no key.
        let revision = |version: Option<&str>| version.map_or(0, |it| it.parse().unwrap_or(-1));
        let pause = required.pause.map(revision);
        conditions.extend(pause.map(|it| unchanged(&self.handle.pause_key, it)));
        let mut steps = vec![
            put(&keys.record, record.encode_compactly().as_bytes(), 0),
            put(&keys.live, record.token.as_bytes(), kept.lease),
            put(&keys.term, term.as_bytes(), kept.lease),
            delete(&keys.stop),
        ];
        if let Some(name) = required.first_ticket {
            let ticket = &format!("{}{name}", self.handle.queue_prefix);
            let ahead = self.handle.queue_prefix.clone().into()..ticket.clone().into();
            conditions.push(none_newer(&ahead, 0));
            steps.push(delete(ticket));
        }
        let claimed = self.handle.gateway.transact(&conditions, &steps);
        match claimed {
            // The next read shows our own token, and the claim is made again.
            Ok(Some(header)) if !kept.is_confirmed_by(header) => {
                self.lease(timing, Duration::ZERO)?;
                Ok(None)
            }
            Ok(Some(header)) => {
                self.lease = None;
                let mut held =
                    HeldKeys::new(&self.handle, record, (kept.lease, since), header.revision);
                held.claimed_with = Some(kept);
                Ok(Some(Box::new(held)))
            }
            Ok(None) => Ok(None),
            Err(Failure::LeaseGone) => {
                self.lease = None;
                Ok(None)
            }
            Err(failure) => Err(failure.into()),
        }
    }

    fn stand_by(&mut self, standby: &Standby<'_>) -> Wake {
        let watch = self.handle.watch_after(self.handle.read_at.load(Relaxed));
        let sender = self.overheard.0.clone();
        let tell = move |written| sender.send(written).is_ok();
        self.watch_thread
            .post(&Environment::default(), standby.wakeup, || {
                watch().is_some_and(tell)
            });
        let Some(timing) = standby.record.map(|record| record.liveness.pace()) else {
            return Wake::Woken;
        };
        // A failure shows again, and is reported, when the claim is made.
        let _ = self.lease(timing, Duration::ZERO);
        // Only who has lately seen how long the holder's lease has left can tell that it ends early.
        let theirs = standby
            .seen
            .record()
            .map_or(timing, |it| it.liveness.pace());
        Wake::Within(timing.pulse().min(theirs.ttl() / 3))
    }

    /// A release writes the record, and deletes the other keys.
    fn overheard(&mut self) -> Option<Reading> {
        let written = self.overheard.1.try_iter().last()?;
        Some(self.handle.keys.pick(&written).reading()).filter(Reading::is_released)
    }
}

/// This also takes back a claim that landed without our learning of it.
impl Drop for EtcdAttempt {
    fn drop(&mut self) {
        if let Some((kept, _)) = self.lease {
            self.handle
                .gateway
                .within(Duration::ZERO)
                .revoke(kept.lease);
        }
    }
}
