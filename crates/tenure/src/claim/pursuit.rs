//! A whole claim, step by step, whoever makes the steps. Every claim takes its roles in the order of their
//! names, so none can hold what another needs while it waits for what that one holds.

use std::time::Duration;

use super::builder::Claim;
use super::claimant::confirm::is_verified;
use super::claimant::{Claimant, Step};
use super::decision::bounds::Bound;
use crate::error::Error;
use crate::error::refusal::Cause;
use crate::lease::held::Lease;
use crate::record::role::Role;
use crate::sys::wakeup::Wakeup;

/// Dropping it gives back what it has won, and leaves the queues.
pub(super) struct Pursuit {
    claimants: Vec<Claimant>,
    /// That of the role which the claim was begun with.
    main: usize,
    won: Vec<Lease>,
    has_begun: bool,
    /// When the period begins that it has gone on to.
    not_before: Duration,
}

impl Claim {
    /// Claims the role.
    ///
    /// A live holder is left untouched. Even a claim that does not wait may first watch a doubtful
    /// record, usually for two of its pulses and for at most its TTL, or a silent standby for a moment.
    ///
    /// A claim that waits outlasts any trouble with the store, unless that shows a mistake at the first attempt.
    ///
    /// # Errors
    /// [`Error::Held`] says what is in the way. [`Error::Unjudgeable`], [`Error::Unverified`] and the
    /// errors of the store say why it is not known whether there is a holder. [`Error::Stopped`]
    /// follows a [`Stop`](crate::Stop), and [`Error::AlreadyDone`] a success with the same [key](Claim::once).
    pub fn acquire(self) -> Result<Lease, Error> {
        let (wakeup, clock) = (self.stop.wakeup(), self.store.environment.clock.clone());
        let mut pursuit = Pursuit::new(self, &wakeup)?;
        loop {
            match pursuit.step()? {
                Step::Won(lease) => return Ok(lease),
                Step::Wait(Duration::ZERO) => {}
                Step::Wait(limit) => clock.wait(&wakeup, limit),
            }
        }
    }

    /// The plain claim of one of the further roles.
    fn further(&self, role: &Role) -> Result<Self, Error> {
        let mut claim = self.clone();
        (claim.role, claim.bound, claim.supersedes) = (role.clone(), Bound::ALONE, false);
        (claim.outer, claim.once) = (None, None);
        if claim.may_nest {
            claim.nested()
        } else {
            Ok(claim)
        }
    }
}

impl Pursuit {
    pub(super) fn new(claim: Claim, wakeup: &Wakeup) -> Result<Self, Error> {
        let mut pursuit = Self {
            claimants: Vec::new(),
            main: 0,
            won: Vec::new(),
            has_begun: false,
            not_before: Duration::ZERO,
        };
        if claim.with.is_empty() {
            pursuit
                .claimants
                .push(Claimant::new(claim, wakeup.clone())?);
            return Ok(pursuit);
        }
        let first = claim.outer.as_ref().map_or(&claim.role, |it| it.role());
        let mut roles = [&claim.with[..], std::slice::from_ref(first)].concat();
        roles.sort();
        pursuit.main = roles.partition_point(|it| it < first);
        for role in &roles {
            let mut one = if role == first {
                claim.clone()
            } else {
                claim.further(role)?
            };
            one.is_hurried = false;
            pursuit.claimants.push(Claimant::new(one, wakeup.clone())?);
        }
        Ok(pursuit)
    }

    /// It waits for nothing but the store's answers.
    pub(super) fn step(&mut self) -> Result<Step, Error> {
        if !self.not_before.is_zero()
            && let Some(left) = self
                .not_before
                .checked_sub(self.claimants[0].now())
                .filter(|it| !it.is_zero())
        {
            return Ok(Step::Wait(left));
        }
        let refused = match self.step_in_this_period() {
            Err(done @ Error::AlreadyDone { .. }) => done,
            Err(Error::Held(refusal)) if refusal.cause == Cause::Attempts => Error::Held(refusal),
            other => return other,
        };
        let main = &mut self.claimants[self.main];
        let left = main.go_to_next_period()?.ok_or(refused)?;
        self.not_before = main.now() + left;
        Ok(Step::Wait(left))
    }

    fn step_in_this_period(&mut self) -> Result<Step, Error> {
        if let [only] = &mut self.claimants[..] {
            return only.step(&mut []);
        }
        if !std::mem::replace(&mut self.has_begun, true) {
            // It is the newest from its arrival on. After a failure, its first round tries again.
            let _ = self.claimants[self.main].supersede();
        }
        let has_all = match self.claimants[self.won.len()].step(&mut self.won) {
            Ok(Step::Won(lease)) => {
                self.won.push(lease);
                if self.won.len() < self.claimants.len() {
                    return Ok(Step::Wait(Duration::ZERO));
                }
                self.may_begin()
            }
            Ok(wait) => return Ok(wait),
            Err(error) => Err(error),
        };
        if matches!(has_all, Ok(true)) {
            let main = self.won.remove(self.main);
            return Ok(Step::Won(main.together_with(std::mem::take(&mut self.won))));
        }
        let has_lost_one = self.won.iter().any(|it| it.state.not_ended().is_err());
        self.start_again();
        match has_all {
            Err(Error::Lost { .. }) if has_lost_one => {}
            has_all => _ = has_all?,
        }
        Ok(Step::Wait(Duration::ZERO))
    }

    /// Says whether work may begin under all of them. The wait for the last may have been long.
    fn may_begin(&mut self) -> Result<bool, Error> {
        for claimant in self.claimants.iter_mut().rev().skip(1) {
            // The next round knows what to make of trouble with the store.
            if claimant.is_barred().unwrap_or(true) {
                return Ok(false);
            }
        }
        Ok(self
            .won
            .iter_mut()
            .all(|it| is_verified(it) && !it.asked_to_stop())
            && self.claimants[self.main].count_attempt(&self.won[self.main])?)
    }

    fn start_again(&mut self) {
        for (claimant, lease) in self.claimants.iter_mut().zip(self.won.drain(..)) {
            claimant.start_again(lease);
        }
    }
}

impl Drop for Pursuit {
    fn drop(&mut self) {
        self.start_again();
    }
}
