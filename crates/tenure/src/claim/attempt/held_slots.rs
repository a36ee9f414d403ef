//! No slot is free: refuse, or stand by.

use std::time::Duration;

use super::{Claimant, Obstacle, Step};
use crate::claim::judge::{OnCorrupt, Verdict};
use crate::claim::order::Vacancy;
use crate::claim::slots::Judged;
use crate::claim::takeover::Takeover;
use crate::error::Error;
use crate::store::interface::{Content, Standby, Wake};
use crate::sys::tree_marks::TreeMark;

/// Being woken takes a thread for each slot, so more than this many are polled.
const MAX_WATCHED_SLOTS: u16 = 32;

impl Claimant {
    pub(super) fn await_holders(&mut self, taken: &[Judged]) -> Result<Step, Error> {
        self.vacancy = Vacancy::default();
        self.heed_key(None)?;
        let left = |it: &Judged| match it.verdict {
            Verdict::Watch(_, left) | Verdict::Refuse(_, Some(left)) => left,
            _ => Duration::MAX,
        };
        let is_watched = |it: &Judged| matches!(it.verdict, Verdict::Watch(..));
        let nearest = taken
            .iter()
            .min_by_key(|it| (!is_watched(it), self.is_hopeless(it), left(it)));
        let Some(nearest) = nearest else {
            return Err(Error::invalid("a role needs at least one slot"));
        };
        let encloses = !self.has_waited && taken.len() == 1 && self.is_started_by(nearest);
        let handle = self.slots.get(nearest.slot).handle.clone();
        let mut refusal = self
            .request()
            .held(nearest, &*handle, self.claim.slots, encloses);
        let wait_left = self.wait_left();
        if encloses || self.is_hopeless(nearest) {
            return Err(refusal);
        }
        // A watch ends by itself, so no wait limit cuts it short. But each new holder would begin it again.
        let is_watching = is_watched(nearest) && !self.has_changed_hands(taken);
        if wait_left.is_zero() && !is_watching {
            if let Error::Held(refusal) = &mut refusal {
                let record = nearest.seen.record();
                refusal.holder.leftovers = record.and_then(|it| self.parts.leftovers(it));
            }
            // The holder is a good enough answer where the pause cannot be read.
            let pause = self.parts.pause().ok().flatten();
            return Err(pause.map_or(refusal, |pause| self.request().paused(&pause, nearest.now)));
        }
        let soonest = taken.iter().map(left).min().unwrap_or(Duration::MAX);
        let limit = match wait_left {
            Duration::ZERO => self.stand_by(taken, false).min(left(nearest)),
            _ => self.stand_by(taken, true).min(soonest).min(wait_left),
        };
        let holder = nearest.seen.record().map(|record| record.token.clone());
        Ok(self.wait(
            holder.map_or(Obstacle::Damage, Obstacle::Tenure),
            &refusal,
            limit,
        ))
    }

    /// Whether the tenure that we last waited for has a successor.
    fn has_changed_hands(&self, taken: &[Judged]) -> bool {
        let Some(Obstacle::Tenure(token)) = &self.announced else {
            return false;
        };
        let has_another = |it: &Judged| it.seen.record().is_some_and(|it| it.token != *token);
        taken.iter().all(has_another)
    }

    /// Arranges to be woken, and says when to look again in any case. Only the first in the queue
    /// watches the role, and each other the ticket before its own. So a handover wakes one standby.
    fn stand_by(&mut self, taken: &[Judged], waits: bool) -> Duration {
        let pulse = |it: &Judged| {
            it.seen
                .record()
                .unwrap_or(&self.draft)
                .liveness
                .pace()
                .pulse()
        };
        let mut limit = taken.iter().map(pulse).min().unwrap_or(Duration::MAX);
        let (mut first_own_slot, mut position) = (0, 0);
        if waits {
            if self.has_changed_hands(taken)
                && (self.count_behind_holders(taken).is_none() || self.queue.ahead(0).is_empty())
            {
                // Somebody has got in out of turn, so our ticket may be gone.
                self.list_queue(taken);
            }
            self.keep_place(taken);
            let ahead = self.queue.ahead(0);
            ahead
                .last()
                .into_iter()
                .for_each(|last| self.queue.wake_when_gone(last, &self.wakeup));
            first_own_slot = ahead.iter().map(|place| place.slots).max().unwrap_or(0);
            position = self.count_behind_holders(taken).unwrap_or(ahead.len());
            limit = limit.min(self.queue.until_due());
        }
        if self.claim.slots > MAX_WATCHED_SLOTS {
            return self.delays.poll;
        }
        if first_own_slot >= self.claim.slots && self.claim.store.path().is_some() {
            // Following each pulse would only slow down those whose turn it is.
            let poll = self.delays.poll_behind(position);
            return poll.min(self.queue.until_due());
        }
        if first_own_slot > 0 {
            limit = limit.min(self.delays.poll);
        }
        for judged in taken.iter().skip(first_own_slot.into()) {
            let takeover = Takeover {
                claim: &self.claim,
                parts: &self.parts,
                draft: &self.draft,
                key: self.key.as_ref(),
            };
            let record = (waits && taken.len() == 1).then(|| takeover.successor_of(judged, 0));
            let standby = Standby {
                seen: &judged.seen,
                wakeup: &self.wakeup,
                record: record.as_ref().and_then(Option::as_ref),
                is_crowded: self.queue.has_others(),
            };
            if let Wake::Within(soon) = self.slots.get(judged.slot).attempt.stand_by(&standby) {
                limit = limit.min(soon);
            }
        }
        limit
    }

    /// Whether only a person can free the slot.
    fn is_hopeless(&self, judged: &Judged) -> bool {
        let reclaims = self.claim.policy.on_corrupt == OnCorrupt::Reclaim;
        matches!(&judged.seen.content, Content::Unjudgeable(damage) if !(reclaims && damage.replaceable))
    }

    /// Whether the holder is a `tenure run` above this process, which would wait for us as we do for it.
    fn is_started_by(&self, judged: &Judged) -> bool {
        let holder = judged.seen.record().filter(|record| record.supervised);
        let processes = &self.parts.environment.processes;
        holder.is_some_and(|it| {
            let is_ancestor = |mark| processes.is_ancestor(it.pid, mark);
            (it.process.as_ref().is_some_and(is_ancestor)
                || TreeMark::Orphan.is_inherited(&it.token))
                && !TreeMark::Left.is_inherited(&it.token)
        })
    }
}
