//! Carries a decision out: one write, one wait or one answer.

use std::time::Duration;

use super::confirm::is_verified;
use super::{Claimant, Step};
use crate::claim::decision::terms::after_races;
use crate::claim::decision::{Obstacle, Seen, Take, Wait, Why};
use crate::claim::judge::{Reason, Verdict};
use crate::claim::refusals::Request;
use crate::claim::takeover::Takeover;
use crate::error::Error;
use crate::lease::held::Lease;
use crate::record::history::Outcome;
use crate::record::holder::Holder;
use crate::store::interface::{Conditions, Standby, Wake};
use crate::store::waiters::Seat;
use crate::sys::clock::system_time;

impl Claimant {
    pub(super) fn take(&mut self, take: &Take, seen: &Seen) -> Result<Step, Error> {
        if !take.passed_over.is_empty() {
            tracing::debug!(role = %self.claim.role, "passing over {} that did not answer", take.passed_over.len());
            self.queue
                .line
                .pass(|place| take.passed_over.contains(place));
        }
        self.memory.slots_tried = self.memory.slots_tried.max(take.slot + 1);
        self.memory.last_tried = take.slot;
        if let Some(lease) = self.win(take, seen)? {
            tracing::debug!(role = %self.claim.role, "acquired slot {} with epoch {}", take.slot, lease.epoch());
            self.note_recovery();
            return Ok(Step::Won(lease));
        }
        if seen.is_guessed {
            return Ok(Step::Wait(Duration::ZERO));
        }
        let now = self.now();
        let (lost, since) = self.memory.races.get_or_insert((0, now));
        *lost = lost.saturating_add(1);
        let pause = after_races(*lost, now.saturating_sub(*since));
        pause.map(Step::Wait).ok_or_else(|| {
            let record = self.slots.get(take.slot).handle.describe();
            Error::unverified(format!(
                "no claim on {record} could be completed: the store is contended, or too slow for the TTL"
            ))
        })
    }

    /// `None` if another came first, or if no work may begin. The next round says why.
    fn win(&mut self, take: &Take, seen: &Seen) -> Result<Option<Lease>, Error> {
        let (free, slot) = (
            &seen.slots[usize::from(take.slot)],
            self.slots.get(take.slot),
        );
        let conditions = Conditions {
            pause: take.checks_pause.then_some(self.ended_pause.as_deref()),
            first_ticket: self.queue.line.own_if_first().filter(|_| take.checks_queue),
        };
        if free.verdict != Verdict::Claim(Reason::OwnToken) {
            self.previous = free.seen.record().and_then(Outcome::before);
        }
        let takeover = Takeover {
            claim: &self.claim,
            parts: &self.parts,
            draft: &self.draft,
            key: self.key.as_ref(),
            previous: self.previous,
        };
        let Some(mut lease) = takeover.replace(slot, free, conditions)? else {
            return Ok(None);
        };
        let may_begin = self.may_begin(&mut lease, take, seen);
        if take.checks_queue {
            self.queue.note_removed();
        }
        if matches!(may_begin, Ok(true)) {
            // Tidying up takes calls to the store, any of which may outlast the TTL.
            lease.put_off(Box::new(self.queue.take_for_winner()));
            if !self.claim.is_hurried {
                lease.tidy();
            }
            if is_verified(&mut lease) {
                return Ok(Some(lease));
            }
            self.queue.return_to(&self.parts);
        }
        self.give_back(&mut lease);
        may_begin.map(|_| None)
    }

    fn give_back(&mut self, lease: &mut Lease) {
        let _ = self.slots.get(lease.slot()).give_back(lease, &self.draft);
        // That tenure has begun and ended, and no later one may answer to its token.
        self.draft.token = self.parts.environment.tokens.draw();
        self.draft.ticket = Some(self.queue.line.place.id.clone());
        self.tokens.push(self.draft.token.clone());
    }

    /// Gives back what it has won, and takes its old place in the queue when it goes on.
    pub(in crate::claim) fn start_again(&mut self, mut lease: Lease) {
        self.queue.return_to(&self.parts);
        self.give_back(&mut lease);
    }

    /// For what needs no slot.
    pub(super) fn takeover(&self) -> Takeover<'_> {
        Takeover {
            claim: &self.claim,
            parts: &self.parts,
            draft: &self.draft,
            key: None,
            previous: None,
        }
    }

    /// The decision was made after so many `wakeups`.
    pub(super) fn wait(&mut self, wait: Wait, seen: &Seen, wakeups: u64) -> Step {
        let (mut limit, waits) = (wait.limit, !self.terms.wait_left(self.now()).is_zero());
        (self.memory.vacancy, self.memory.races) = (wait.vacancy, None);
        self.memory.has_waited |= wait.stands_by;
        self.memory.has_met_others |= seen.slots.iter().any(|it| it.slot > 0 && !it.is_free());
        self.memory.next_check = wait.next_check.unwrap_or(self.memory.next_check);
        if wait.moves_up {
            self.memory.wakeups = wakeups;
            self.queue.line.move_up();
        }
        if wait.writes_ticket {
            self.queue.write();
        }
        if wait.stands_by {
            self.seat.iter().for_each(Seat::join);
        }
        // One watch serves a process, whose other waiters are woken in turn.
        if let Some((place, position)) = wait
            .behind
            .filter(|_| self.seat.as_ref().is_none_or(Seat::is_first))
            && let Wake::Within(soon) = self.queue.wake_when_gone(&place, position, &self.wakeup)
        {
            limit = limit.min(soon);
        }
        for slot in wait.watched {
            let judged = &seen.slots[usize::from(slot)];
            let is_next = waits && self.terms.bound.slots == 1 && slot == 0;
            let record = is_next.then(|| self.takeover().successor_of(judged, 0));
            let standby = Standby {
                seen: &judged.seen,
                wakeup: &self.wakeup,
                record: record.as_ref().and_then(Option::as_ref),
                is_crowded: !self.queue.line.others.is_empty(),
            };
            if let Wake::Within(soon) = self.slots.get(slot).attempt.stand_by(&standby) {
                limit = limit.min(soon);
            }
        }
        if let Some(why) = wait.why {
            let error = self.explain(why, seen);
            self.announce(obstacle(why, seen), &error);
        }
        let now = self.now();
        if waits {
            limit = limit.min(self.queue.line.due.saturating_sub(now));
        }
        if self.memory.has_waited {
            limit = limit.max(self.terms.rest_after(now.saturating_sub(seen.began), now));
        }
        Step::Wait(limit)
    }

    /// What else is worth telling is read only now, and the holder is a good enough answer without it.
    pub(super) fn refuse(&mut self, why: Why, seen: &Seen) -> Error {
        let mut error = self.explain(why, seen);
        if let (Why::Held(slot), Error::Held(refusal)) = (why, &mut error)
            && seen.is_inside_holder != Some(true)
        {
            let held = &seen.slots[usize::from(slot)];
            if let Ok(Some(pause)) = self.parts.pause() {
                return self.request().paused(&pause, held.now);
            }
            refusal.holder.leftovers = held.seen.record().and_then(|it| self.parts.leftovers(it));
        }
        error
    }

    fn explain(&mut self, why: Why, seen: &Seen) -> Error {
        let now = self.parts.environment.clock.wall();
        let explained = match why {
            Why::Held(slot) => {
                let (handle, held) = (
                    self.slots.get(slot).handle.clone(),
                    &seen.slots[usize::from(slot)],
                );
                let is_inside = seen.is_inside_holder == Some(true);
                let count = seen.slots.iter().filter(|it| !it.is_free()).count();
                Some(self.request().held(held, &*handle, count, is_inside))
            }
            Why::Queued => {
                let unnamed = || Holder::only("a standby".into(), None, system_time(now));
                let first = seen.first.clone().flatten().unwrap_or_else(unnamed);
                Some(self.request().queued(first, now))
            }
            Why::Paused => {
                (seen.pause.iter().flatten().next()).map(|it| self.request().paused(it, now))
            }
            Why::Dismissed => seen
                .dismissal
                .clone()
                .map(|it| self.request().dismissed(it, now)),
            Why::Deadlock => {
                (seen.circle.clone().flatten()).map(|it| self.request().deadlocked(it, now))
            }
            Why::Key => self
                .key
                .as_ref()
                .zip(seen.key.clone())
                .and_then(|(key, state)| {
                    let last = seen.slots.first().and_then(|it| it.seen.record());
                    self.request().heed(key, state, last, now).err()
                }),
        };
        explained.unwrap_or_else(|| Error::unverified("the role is not to be had"))
    }

    fn request(&self) -> Request<'_> {
        Request {
            parts: self.claim.asked_for(&self.parts),
            draft: &self.draft,
        }
    }

    /// Tells the observer of each obstacle only once.
    pub(super) fn announce(&mut self, obstacle: Obstacle, error: &Error) {
        if self.memory.awaited.as_ref() != Some(&obstacle) {
            self.note_recovery();
            self.memory.awaited = Some(obstacle);
            if let (Some(seat), Error::Held(refusal)) = (&self.seat, error) {
                seat.share(refusal);
            }
            let summary = error.to_string();
            tracing::debug!(role = %self.claim.role, "waiting: {}", summary.lines().next().unwrap_or_default());
            self.claim
                .on_wait
                .iter()
                .for_each(|observer| (observer.0)(error));
        }
    }

    fn note_recovery(&mut self) {
        if self
            .memory
            .awaited
            .take_if(|it| *it == Obstacle::Trouble)
            .is_some()
        {
            tracing::debug!(role = %self.claim.role, "the store works again");
            self.claim
                .on_recovery
                .iter()
                .for_each(|observer| (observer.0)(&()));
        }
    }
}

fn obstacle(why: Why, seen: &Seen) -> Obstacle {
    match why {
        Why::Held(slot) => match seen.slots[usize::from(slot)].seen.record() {
            Some(record) => Obstacle::Tenure(record.token.clone()),
            None => Obstacle::Damage,
        },
        Why::Paused => Obstacle::Pause,
        Why::Queued | Why::Key | Why::Dismissed | Why::Deadlock => Obstacle::Queue,
    }
}
