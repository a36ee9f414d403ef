//! Replaces a record that was judged free, and then decides whether work may begin under it.
//!
//! A pause and a key were read before, so that a refusal writes nothing. They are read again here,
//! by the one process that may now act, and this reading decides.

use super::builder::Claim;
use super::judge::{Reason, Verdict};
use super::refusals::Request;
use super::slots::{Judged, SlotRecord};
use crate::error::Error;
use crate::lease::fence::Fence;
use crate::lease::held::{Lease, Pulse};
use crate::record::damage::Damage;
use crate::record::ending::Mark;
use crate::record::key::token_in;
use crate::record::once::Key;
use crate::record::{Liveness, Record};
use crate::store::floor;
use crate::store::interface::{Conditions, Content};
use crate::store::parts::RoleParts;

pub(crate) struct Takeover<'a> {
    pub(crate) claim: &'a Claim,
    pub(crate) parts: &'a RoleParts,
    pub(crate) draft: &'a Record,
    pub(crate) key: Option<&'a Key>,
}

impl Takeover<'_> {
    /// `None` means that the record has to be read again.
    pub(crate) fn replace(
        &self,
        slot: &mut SlotRecord,
        free: &Judged,
        conditions: Conditions<'_>,
    ) -> Result<Option<Lease>, Error> {
        let previous = free.seen.record();
        // A claim that met an absent record may have died before it checked the floor.
        let is_unchecked =
            |it: &Record| !it.released && self.claim.store.about.pace.may_land_below_floor;
        let may_be_pruned = previous.is_none_or(|it| {
            it.epoch == 0 || it.report.mark == Some(Mark::Unused) || is_unchecked(it)
        });
        let floor = if may_be_pruned { self.floor()? } else { 0 };
        // The tenure counts from before its record was dated; the date is from after the reading.
        let began = self.parts.environment.clock.elapsed();
        let exhausted = || {
            let damage = Damage::untouchable("its epoch cannot grow any further".into());
            self.parts.refusing(&damage, &*slot.handle)
        };
        let record = self.successor_of(free, floor).ok_or_else(exhausted)?;
        let held = match slot.attempt.replace(&free.seen, &record, conditions) {
            Ok(Some(held)) => held,
            // If it has landed unanswered, the next reading shows our own token.
            Err(Error::Unverified { .. }) if slot.handle.read()?.version != free.seen.version => {
                return Ok(None);
            }
            not_held => return not_held.map(|_| None),
        };
        let is_ours = free.verdict == Verdict::Claim(Reason::OwnToken);
        let began = held.counted_since().map_or(began, |since| since.min(began));
        let mut lease = Lease::new(held, slot.handle.clone(), self.parts.clone(), began);
        lease.predecessor = previous.filter(|_| !is_ours).cloned().map(Box::new);
        lease.key = self.key.cloned().map(Box::new);
        (lease.outer, lease.stop) = (self.claim.outer.clone(), self.claim.stop.clone());
        Ok(Some(lease))
    }

    /// `None` once the epochs have run out.
    pub(super) fn successor_of(&self, judged: &Judged, floor: u64) -> Option<Record> {
        let previous = judged
            .seen
            .record()
            .map_or(0, |it| it.epoch.max(it.epoch_floor));
        let mut record = self
            .draft
            .succeeding(previous.max(floor), self.parts.environment.clock.wall())?;
        record.token = token_in(judged.slot, &record.token);
        Some(record)
    }

    fn floor(&self) -> Result<u64, Error> {
        match self.draft.liveness {
            Liveness::Pulse(_) => floor::read(&self.claim.store),
            Liveness::Process => Ok(0),
        }
    }

    /// `attempt` names this claim's attempt at its key.
    pub(super) fn may_begin(
        &self,
        lease: &mut Lease,
        free: &Judged,
        store_checks_pause: bool,
        attempt: &str,
    ) -> Result<bool, Error> {
        // Two absences look alike, so a whole tenure may have been pruned while our write was on its way.
        if free.seen.content == Content::Absent && self.floor()? >= lease.epoch() {
            return Ok(false);
        }
        let is_paused = !store_checks_pause && self.parts.pause()?.is_some();
        if is_paused || !is_verified(lease) {
            return Ok(false);
        }
        self.claim.outer.iter().try_for_each(Fence::check)?;
        let Some(key) = self.key else {
            if free.seen.record().is_none_or(|it| {
                !it.released || it.epoch == 0 || it.report.mark == Some(Mark::Unused)
            }) {
                self.parts.shut_out_late_successes()?;
            }
            return Ok(true);
        };
        let request = Request {
            parts: self.claim.asked_for(self.parts),
            draft: self.draft,
        };
        let (fence, turn) = lease.fences_of_keys();
        match fence.count_attempt(turn, key, attempt) {
            Ok(state) => (request.heed(key, state, free.seen.record(), free.now)).map(|()| true),
            Err(Error::Lost { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

/// After a slow claim, part of the TTL is already spent.
pub(super) fn is_verified(lease: &mut Lease) -> bool {
    !lease.until_next_pulse().is_zero() || matches!(lease.pulse(), Pulse::Held)
}
