//! A slot is free: take it, or wait for those who came first.

use std::time::Duration;

use super::{Claimant, Obstacle, Step};
use crate::claim::order::Turn;
use crate::claim::slots::Judged;
use crate::claim::takeover::{Conditions, Taken, Takeover, is_verified};
use crate::error::Error;
use crate::lease::held::Lease;
use crate::record::ending::Report;
use crate::record::ticket::Place;

/// A claimant that only ever loses races gives up after this many, and after this long. That
/// outlasts the wait for a Neo.mjs process that died inside the guard.
const MAX_RACES: u32 = 8;
const MAX_RACING: Duration = Duration::from_secs(15);
const AFTER_MANY_RACES: Duration = Duration::from_millis(20);

impl Claimant {
    /// Whether the store checks in the claim's own write that nobody has got ahead of us.
    pub(super) fn leaves_queue_to_the_claim(&mut self, slot: u16) -> bool {
        let ticket = self.queue.own_if_first().filter(|_| self.races.is_none());
        self.slots.get(slot).attempt.require_first(ticket) && ticket.is_some()
    }

    pub(super) fn take(&mut self, free: &Judged) -> Result<Step, Error> {
        self.settle_key(true)?;
        let removes_ticket = self.leaves_queue_to_the_claim(free.slot);
        let conditions = Conditions {
            store_checks_pause: self.require_pause(free.slot),
            attempt: &self.attempt,
        };
        let takeover = Takeover {
            claim: &self.claim,
            parts: &self.parts,
            draft: &self.draft,
            key: self.key.as_ref(),
        };
        let taken = takeover.take(self.slots.get(free.slot), free, &conditions);
        if removes_ticket && matches!(taken, Ok(Taken::Won(_))) {
            self.queue.note_removed();
        }
        let taken = taken.map(|taken| match taken {
            Taken::Won(lease) => self.leave_queue(lease),
            other => other,
        });
        // That tenure may have begun and ended, and no later one may answer to its token.
        if !matches!(taken, Ok(Taken::Won(_) | Taken::Raced) | Err((_, false))) {
            self.draft.token = self.parts.environment.tokens.draw();
        }
        if let Taken::Won(lease) = taken.map_err(|(error, _)| error)? {
            self.note_recovery();
            return Ok(Step::Won(lease));
        }
        let now = self.now();
        let (lost, since) = self.races.get_or_insert((0, now));
        *lost = lost.saturating_add(1);
        if *lost >= MAX_RACES && now.saturating_sub(*since) >= MAX_RACING {
            let record = self.slots.get(free.slot).handle.describe();
            return Err(Error::unverified(format!(
                "no claim on {record} could be completed: the store is contended, or too slow for the TTL"
            )));
        }
        Ok(Step::Wait(if *lost >= MAX_RACES {
            AFTER_MANY_RACES
        } else {
            Duration::ZERO
        }))
    }

    /// Tidying up takes calls to the store, any of which may outlast the TTL.
    fn leave_queue(&mut self, mut lease: Lease) -> Taken {
        lease.put_off(Box::new(self.queue.take_for_winner()));
        if !self.claim.is_hurried {
            lease.tidy();
        }
        if is_verified(&mut lease) {
            return Taken::Won(lease);
        }
        let _ = lease.give_up(Report::UNUSED);
        self.queue.return_to(&self.parts);
        Taken::GivenBack
    }

    /// A slot is free, but others came first. This ends by itself, so no wait limit cuts it short.
    pub(super) fn await_turn(
        &mut self,
        free: &Judged,
        ahead: &[Place],
        began: Duration,
    ) -> Result<Step, Error> {
        let (now, waits) = (self.now(), !self.wait_left().is_zero());
        let turn = self.vacancy.judge(
            (free.slot, &free.seen.version),
            ahead,
            self.delays,
            began..now,
        );
        let again = match turn {
            Turn::PassOver => {
                tracing::debug!(role = %self.claim.role, "passing over {} that did not answer", ahead.len());
                self.queue.pass(|place| ahead.contains(place));
                return self.take(free);
            }
            Turn::GoAhead => return self.take(free),
            Turn::Wait(again) | Turn::Answer(again) => again,
            Turn::Theirs => self.delays.answer(),
        };
        let is_untold = waits && self.announced.is_none();
        if is_untold || (!waits && turn == Turn::Theirs) {
            let first = self.queue.first_of(ahead);
            match first.map(|first| self.request().queued(first.as_holder(), free.now)) {
                Some(refusal) if !waits => return Err(refusal),
                Some(refusal) => {
                    self.keep_place(&[]);
                    self.announce(Obstacle::Queue, &refusal);
                }
                None => {}
            }
        }
        self.races = None;
        if !waits {
            // The first usually claims within milliseconds.
            let soon = (self.vacancy.age(now) / 2).max(Duration::from_millis(2));
            return Ok(Step::Wait(again.min(soon)));
        }
        self.has_waited = true;
        if matches!(turn, Turn::Answer(_)) || self.queue.until_due().is_zero() {
            self.queue.write();
        }
        ahead
            .last()
            .into_iter()
            .for_each(|last| self.queue.wake_when_gone(last, &self.wakeup));
        Ok(Step::Wait(again))
    }
}
