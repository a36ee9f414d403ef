//! The claim algorithm, the same for every store: read, judge, then replace, wait or refuse.

use std::time::Duration;

use jiff::Timestamp;

use crate::claim::builder::Claim;
use crate::claim::judge::OnCorrupt;
use crate::claim::judge::{Reason, Verdict, Watch, judge};
use crate::error::Error;
use crate::error::refusal::Life;
use crate::error::refusal::{Refusal, Requester};
use crate::lease::held::{Lease, Pulse};
use crate::record::Record;
use crate::record::holder::Holder;
use crate::store::interface::{
    ClaimAttempt, Content, Damage, Evidence, Reading, RecordHandle, Standby, Wake,
};
use crate::sys::clock::{Clock, system_time};
use crate::sys::wakeup::Wakeup;

/// A claimant that only ever loses races gives up after this many, and after this long. That
/// outlasts the wait for a Neo.mjs process that died inside the guard.
const MAX_RACES: u32 = 8;
const MAX_RACING: Duration = Duration::from_secs(15);
const AFTER_MANY_RACES: Duration = Duration::from_millis(20);

/// How soon a standby tries an unreachable store again, at the latest.
const RETRY_UNREACHABLE: Duration = Duration::from_secs(1);

/// Reads a handle as part of a watch, and gives the time of day by which to judge the reading.
pub(crate) fn look(
    handle: &dyn RecordHandle,
    clock: &dyn Clock,
    watch: &mut Watch,
) -> Result<(Reading, Timestamp), Error> {
    let (began, before) = (clock.awake(), clock.wall());
    let seen = handle.read()?;
    watch.observe(&seen, began, clock.awake());
    let now = seen.moment(before, clock.wall());
    Ok((seen, now))
}

pub(crate) struct Claimant<'a> {
    claim: &'a Claim,
    clock: &'a dyn Clock,
    draft: Record,
    attempt: Box<dyn ClaimAttempt>,
    wakeup: Wakeup,
    watch: Watch,
    began: Duration,
    /// How many races were lost in a row, and since when.
    races: Option<(u32, Duration)>,
    announced: Option<Obstacle>,
}

/// What a claimant waits for, to tell the observer of each only once.
#[derive(PartialEq)]
enum Obstacle {
    Tenure(String),
    Damage,
    Store,
}

impl<'a> Claimant<'a> {
    pub(crate) fn new(claim: &'a Claim, draft: Record) -> Self {
        let clock = &*claim.store.environment.clock;
        Self {
            claim,
            clock,
            draft,
            attempt: claim.handle.clone().attempt(claim.take_witness),
            wakeup: claim.stop.wakeup(),
            watch: Watch::default(),
            began: clock.awake(),
            races: None,
            announced: None,
        }
    }

    pub(crate) fn acquire(mut self) -> Result<Lease, Error> {
        while !self.claim.stop.is_requested() {
            match self.take_turn() {
                Ok(Some(lease)) => return Ok(lease),
                Ok(None) => {}
                Err(error @ Error::Unverified { .. }) if !self.wait_left().is_zero() => {
                    self.announce(Obstacle::Store, &error);
                    let pause = RETRY_UNREACHABLE.min(self.draft.liveness.pace().pulse());
                    self.clock.wait(&self.wakeup, pause.min(self.wait_left()));
                }
                Err(error) => return Err(error),
            }
        }
        Err(Error::Stopped)
    }

    /// Reads once and acts on the verdict. `None` means "look again".
    fn take_turn(&mut self) -> Result<Option<Lease>, Error> {
        let is_released = |seen: &Reading| seen.record().is_some_and(|record| record.released);
        if let Some(released) = self.attempt.overheard().filter(is_released) {
            return self.replace(&released);
        }
        let (seen, now) = look(&*self.claim.handle, self.clock, &mut self.watch)?;
        let token = Some(self.draft.token.as_str());
        match judge(&seen, &self.watch, self.claim.policy, token, now) {
            Verdict::Claim(_) => return self.replace(&seen),
            Verdict::Watch(reason, left) => {
                // A watch ends by itself, so no wait limit cuts it short.
                self.report(&seen, reason, Some(left), now);
                self.stand_by(&seen, left);
            }
            Verdict::Refuse(reason, frees_in) => {
                let wait_left = self.wait_left();
                if wait_left.is_zero() || self.is_hopeless(&seen) {
                    return Err(self.refusal(&seen, reason, frees_in, now));
                }
                self.report(&seen, reason, frees_in, now);
                self.stand_by(&seen, frees_in.unwrap_or(Duration::MAX).min(wait_left));
            }
        }
        self.races = None;
        Ok(None)
    }

    fn replace(&mut self, seen: &Reading) -> Result<Option<Lease>, Error> {
        // The tenure counts from before its record was dated; the date is from after `seen`.
        let began = self.clock.elapsed();
        let record = self.successor_of(seen)?;
        if let Some(mut held) = self.attempt.replace(seen, &record)? {
            if !self.claim.is_hurried {
                held.tidy();
            }
            let began = held.counted_since().map_or(began, |since| since.min(began));
            let mut lease = Lease::new(self.claim, held, began, seen.record().cloned());
            // After a slow claim, part of the TTL is already spent.
            if !lease.until_next_pulse().is_zero() || matches!(lease.pulse(), Pulse::Held) {
                return Ok(Some(lease));
            }
            // Dropping the lease ends that tenure, and no later one may answer to its token.
            self.draft.token = self.claim.store.environment.tokens.draw();
        }
        let now = self.clock.awake();
        let (lost, since) = self.races.get_or_insert((0, now));
        *lost = lost.saturating_add(1);
        if *lost >= MAX_RACES && now.saturating_sub(*since) >= MAX_RACING {
            let record = self.claim.handle.describe();
            return Err(Error::unverified(format!(
                "no claim on {record} could be completed: the store is contended, or too slow for the TTL"
            )));
        }
        if *lost >= MAX_RACES {
            self.clock.wait(&self.wakeup, AFTER_MANY_RACES);
        }
        Ok(None)
    }

    fn successor_of(&self, seen: &Reading) -> Result<Record, Error> {
        let previous = seen.record().map_or(0, |record| record.epoch);
        let record = self.draft.succeeding(previous, self.clock.wall());
        record.ok_or_else(|| {
            Damage::untouchable("its epoch cannot grow any further".into())
                .refusing(&*self.claim.handle)
        })
    }

    fn stand_by(&mut self, seen: &Reading, at_most: Duration) {
        let never_refused = self.claim.wait_limit.is_none();
        let record = never_refused.then(|| self.successor_of(seen).ok());
        let wake = self.attempt.stand_by(&Standby {
            seen,
            wakeup: &self.wakeup,
            record: record.flatten().as_ref(),
        });
        let pulse = seen.record().unwrap_or(&self.draft).liveness.pace().pulse();
        let poll = match wake {
            Wake::Woken => pulse,
            Wake::Within(limit) => limit.min(pulse),
        };
        self.clock.wait(&self.wakeup, poll.min(at_most));
    }

    fn wait_left(&self) -> Duration {
        let waited = self.clock.awake().saturating_sub(self.began);
        let limit = self.claim.wait_limit;
        limit.map_or(Duration::MAX, |limit| limit.saturating_sub(waited))
    }

    /// Whether only a person can free the role.
    fn is_hopeless(&self, seen: &Reading) -> bool {
        let reclaims = self.claim.policy.on_corrupt == OnCorrupt::Reclaim;
        matches!(&seen.content, Content::Unjudgeable(damage) if !(reclaims && damage.replaceable))
    }

    fn report(&mut self, seen: &Reading, reason: Reason, left: Option<Duration>, now: Timestamp) {
        let tenure = seen.record().map(|record| record.token.clone());
        let error = self.refusal(seen, reason, left, now);
        self.announce(tenure.map_or(Obstacle::Damage, Obstacle::Tenure), &error);
    }

    fn announce(&mut self, obstacle: Obstacle, error: &Error) {
        if self.announced.as_ref() != Some(&obstacle) {
            self.announced = Some(obstacle);
            tracing::debug!(role = %self.claim.role, "waiting: {error}");
            if let Some(observer) = &self.claim.on_wait {
                (observer.0)(error);
            }
        }
    }

    fn refusal(
        &self,
        seen: &Reading,
        reason: Reason,
        frees_in: Option<Duration>,
        now: Timestamp,
    ) -> Error {
        let record = match &seen.content {
            Content::Record(record) => record,
            Content::Unjudgeable(damage) => return damage.refusing(&*self.claim.handle),
            Content::Absent => {
                return Error::unverified(
                    "the record was deleted, and its holder has not let go yet",
                );
            }
        };
        Error::Held(Box::new(Refusal {
            role: self.claim.role.clone(),
            store: self.claim.store.location().display().to_string(),
            holder: Holder::of(record),
            requester: Requester {
                owner: self.draft.owner.clone(),
                pid: self.draft.pid,
                entrypoint: self.draft.entrypoint.clone().unwrap_or_default(),
            },
            frees_in,
            hint: self.draft.hint.clone(),
            life: match (reason, seen.evidence) {
                (Reason::OutOfSight, _) => Life::OutOfSight,
                (Reason::Pulsing, _) | (_, Evidence::Locked) => Life::Shown,
                _ if frees_in.is_none() => Life::Shown,
                _ => Life::Presumed,
            },
            at: system_time(now),
        }))
    }
}
