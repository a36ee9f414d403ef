//! Reads again, once the claimant's record is written, all that could keep its work from beginning.
//!
//! The first reading was made so that a refusal writes nothing. This one decides.

use super::Claimant;
use crate::claim::decision::bounds::{Clearance, clearances, proves_all_free};
use crate::claim::decision::{Seen, Take};
use crate::claim::refusals::Request;
use crate::claim::slots::Judged;
use crate::claim::vacate::vacate_among;
use crate::error::Error;
use crate::lease::fence::Fence;
use crate::lease::held::{Lease, Pulse};
use crate::store::interface::{Care, Content};
use crate::store::parts::RoleParts;

/// How often the other slots are read again because one changed while it was being cleared.
const MAX_RECOUNTS: u32 = 4;
/// An extent is lowered once it is above this, and this many times what is in use.
const SPARE_FACTOR: u16 = 4;

impl Claimant {
    pub(super) fn may_begin(
        &mut self,
        lease: &mut Lease,
        take: &Take,
        seen: &Seen,
    ) -> Result<bool, Error> {
        let free = &seen.slots[usize::from(take.slot)];
        // Two absences look alike, so a whole tenure may have been pruned while our write was on its way.
        if free.seen.content == Content::Absent && self.takeover().floor()? >= lease.epoch() {
            return Ok(false);
        }
        let is_alone = self.terms.is_lock || proves_all_free(free);
        // The pause comes after the extent, so a stop that follows it finds this slot.
        if !(is_alone || self.is_within_bounds(lease, seen)?)
            || (!take.checks_pause && self.is_barred()?)
            || !is_verified(lease)
        {
            return Ok(false);
        }
        self.claim.outer.iter().try_for_each(Fence::check)?;
        // The deadline of a run that joins a turn counts only once that turn has been renewed.
        if lease.joined_turn().is_some() && !matches!(lease.pulse(), Pulse::Held) {
            return Ok(false);
        }
        if self.key.is_some() {
            // That of several roles counts only once all are won.
            return Ok(!self.claim.with.is_empty() || self.count_attempt(lease)?);
        }
        if free
            .seen
            .record()
            .is_none_or(|it| !it.released || it.epoch == 0 || it.is_unused())
        {
            self.parts.shut_out_late_successes()?;
        }
        Ok(true)
    }

    /// Whether the role is paused, or this claimant has to leave.
    pub(in crate::claim) fn is_barred(&mut self) -> Result<bool, Error> {
        Ok(self.read_pause()? != (None, None))
    }

    /// Says whether the tenure has lasted until its key, if it has one, was counted.
    pub(in crate::claim) fn count_attempt(&self, lease: &Lease) -> Result<bool, Error> {
        let Some(key) = &self.key else {
            return Ok(true);
        };
        let request = Request {
            parts: self.claim.asked_for(&self.parts),
            draft: &self.draft,
        };
        let ((fence, nested), now) = (lease.fences_of_keys(), self.parts.environment.clock.wall());
        match fence.count_attempt(nested, key, &self.tokens[0]) {
            Ok(state) => {
                (request.heed(key, state, lease.predecessor.as_deref(), now)).map(|()| true)
            }
            Err(Error::Lost { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Reads the other slots, and ends for good the tenures on whose end this one relies.
    fn is_within_bounds(&mut self, lease: &mut Lease, seen: &Seen) -> Result<bool, Error> {
        let (own, bound) = (lease.slot(), self.terms.bound);
        // A holder that has raised no extent has to stay in sight too.
        let held = seen.slots.iter().filter(|it| is_in_use(it));
        let extent = self
            .parts
            .cover(held.map(|it| it.slot).fold(own, u16::max), bound.slots)?;
        for _ in 0..MAX_RECOUNTS {
            self.slots.expect(extent);
            let judge = |slot| {
                self.slots
                    .judge((slot, Care::Fresh), self.claim.policy, &self.tokens)
            };
            let others: Vec<_> = (0..extent)
                .filter(|it| *it != own)
                .map(judge)
                .collect::<Result<_, _>>()?;
            let Some(clearances) = clearances(bound, &others) else {
                break;
            };
            let is_replaced = |it: &Judged| clearances.contains(&Clearance::Replace(it));
            if self.clear(&clearances, lease)? {
                let in_use = others.iter().filter(|it| is_in_use(it) && !is_replaced(it));
                let needed = in_use.map(|it| it.slot).fold(own, u16::max) + 1;
                if extent > SPARE_FACTOR && extent >= SPARE_FACTOR * needed {
                    lease.put_off(Box::new(Lowering(self.parts.clone(), needed)));
                }
                return Ok(true);
            }
        }
        self.memory.has_met_others = true;
        Ok(false)
    }

    /// Says whether each record was still as it was seen.
    fn clear(&mut self, clearances: &[Clearance<'_>], lease: &mut Lease) -> Result<bool, Error> {
        for clearance in clearances {
            let is_clear = match clearance {
                Clearance::Replace(free) => vacate_among(&self.claim, &mut self.slots, free)?,
                Clearance::Evict(free) => {
                    let handle = &self.slots.get(free.slot).handle;
                    free.seen
                        .record()
                        .map_or(Ok(()), |it| handle.evict_writers(it))?;
                    true
                }
            };
            // A crowd of dead holders can take longer than a TTL.
            if !is_clear || !is_verified(lease) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn is_in_use(judged: &Judged) -> bool {
    !judged.is_free() || judged.seen.record().is_some_and(|it| !it.released)
}

/// After a slow claim, part of the TTL is already spent.
pub(in crate::claim) fn is_verified(lease: &mut Lease) -> bool {
    let is_fresh = !lease.until_next_pulse().is_zero() && lease.may_act();
    is_fresh || matches!(lease.pulse(), Pulse::Held)
}

/// Lowers the role's extent when it is dropped, so that the cost of a claim follows the number of holders.
struct Lowering(RoleParts, u16);

impl Drop for Lowering {
    fn drop(&mut self) {
        if let Err(why) = self.0.lower_extent(self.1) {
            tracing::debug!(role = %self.0.role, "the extent was not lowered: {why}");
        }
    }
}
