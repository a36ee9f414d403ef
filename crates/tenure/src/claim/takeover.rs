//! Replaces a record that was judged free.

use super::builder::Claim;
use super::judge::{Reason, Verdict};
use super::slots::{Judged, SlotRecord};
use crate::error::Error;
use crate::lease::held::Lease;
use crate::record::damage::Damage;
use crate::record::history::Outcome;
use crate::record::key::token_in;
use crate::record::once::Key;
use crate::record::{Liveness, Record};
use crate::store::floor;
use crate::store::interface::Conditions;
use crate::store::parts::RoleParts;

pub(crate) struct Takeover<'a> {
    pub(crate) claim: &'a Claim,
    pub(crate) parts: &'a RoleParts,
    pub(crate) draft: &'a Record,
    pub(crate) key: Option<&'a Key>,
    /// How the last work in the slot ended.
    pub(crate) previous: Option<Outcome>,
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
        let may_be_pruned =
            previous.is_none_or(|it| it.epoch == 0 || it.is_unused() || is_unchecked(it));
        let floor = if may_be_pruned { self.floor()? } else { 0 };
        // The tenure counts from before its record was dated; the date is from after the reading.
        let clock = &*self.parts.environment.clock;
        let began = clock.elapsed();
        let exhausted = || {
            let damage = Damage::untouchable("its epoch cannot grow any further".into());
            self.parts.refusing(&damage, &*slot.handle)
        };
        let record = self.successor_of(free, floor).ok_or_else(exhausted)?;
        if free.verdict != Verdict::Claim(Reason::OwnToken) {
            slot.predecessor = previous.cloned().map(Box::new);
        }
        let held = match slot.attempt.replace(&free.seen, &record, conditions) {
            Ok(Some(held)) => held,
            // If it has landed unanswered, the next reading shows our own token.
            Err(Error::Unverified { .. }) if !slot.is_still(&free.seen, clock)? => {
                return Ok(None);
            }
            not_held => return not_held.map(|_| None),
        };

        let began = held.counted_since().map_or(began, |since| since.min(began));
        let mut lease = Lease::new(
            held,
            slot.handle.clone(),
            self.parts.clone(),
            began,
            self.previous,
        );
        lease.predecessor = slot.predecessor.take();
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

    pub(super) fn floor(&self) -> Result<u64, Error> {
        match self.draft.liveness {
            Liveness::Pulse(_) => floor::read(&self.claim.store),
            Liveness::Process => Ok(0),
        }
    }
}
