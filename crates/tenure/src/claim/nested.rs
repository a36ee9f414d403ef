//! A claim inside a tenure of its own role.
//!
//! It joins that tenure, and contends only with the claims beside it. For that it claims a hidden role
//! that is named after the slot around it, so queueing, slots and supervision need nothing new.

use super::builder::Claim;
use super::judge::{Reason, Verdict};
use super::refusals::Request;
use super::slots::Judged;
use super::vacate::vacate;
use crate::error::Error;
use crate::lease::fence::Fence;
use crate::lease::inheritance::{may_join, slots_of_trees};
use crate::record::Record;
use crate::record::role::Role;
use crate::record::timing::Timing;
use crate::store::interface::Evidence;

impl Claim {
    /// The claim as it is, unless this process is inside a tenure of its role.
    pub(crate) fn nested(mut self) -> Result<Self, Error> {
        self.may_nest = true;
        let Some(outer) = self.store.inherited_fence(&self.role)? else {
            return Ok(self);
        };
        self.refuse_inside_shared(&outer, outer.record())?;
        let mut keys = vec![outer.record().key.clone()];
        self.role = self.role.nested(outer.slot());
        while let Some((slot, record)) = self.enclosing_run(&self.role, &outer)? {
            self.refuse_inside_shared(&outer, &record)?;
            self.role = self.role.nested(slot);
            keys.push(record.key);
        }
        if let Some(once) = &self.once {
            outer.admit_keys()?;
            // The run around this one records that success.
            if outer.is_working_on(&outer.key_of(once)?, keys.iter().map(Option::as_deref))? {
                self.once = None;
            }
        }
        if outer.record().is_turn {
            // Its pulses renew the turn too, so its deadline has to be good for both.
            let (own, turn) = (self.policy.liveness.pace(), outer.record().liveness.pace());
            self = self.timing(Timing::new(
                own.ttl().min(turn.ttl()),
                own.pulse().min(turn.pulse()),
            )?);
        }
        self.outer = Some(outer.clone());
        self.end_runs_of_earlier_tenures(&outer)?;
        Ok(self)
    }

    /// A claim that wants to be alone could neither join a shared tenure nor outwait it.
    pub(crate) fn refuse_inside_shared(&self, outer: &Fence, around: &Record) -> Result<(), Error> {
        if !around.shared || self.bound.slots > 1 {
            return Ok(());
        }
        let (parts, draft) = (outer.parts(), &self.draft()?);
        Err(Request { parts, draft }.inside_shared(around, outer.clock().wall()))
    }

    /// The holder of `role` whose tree this process is in.
    fn enclosing_run(&self, role: &Role, outer: &Fence) -> Result<Option<(u16, Record)>, Error> {
        for slot in slots_of_trees() {
            let seen = self.store.parts(role).record(slot).read()?;
            let found = seen.record().filter(|it| !it.released);
            if let Some(record) = found.filter(|it| it.within.as_deref() == Some(outer.token()))
                && may_join(&self.store, record)
            {
                return Ok(Some((slot, record.clone())));
            }
        }
        Ok(None)
    }

    /// A run that crashed with its tenure must not keep out those of the next one for a TTL. One that was
    /// left running is a rival like any other.
    fn end_runs_of_earlier_tenures(&self, outer: &Fence) -> Result<(), Error> {
        for slot in 0..self.bound.slots {
            let seen = self.parts().record(slot).read()?;
            let Some(record) = seen.record() else { break };
            let is_earlier = !record.released && record.within.as_deref() != Some(outer.token());
            if is_earlier && !matches!(seen.evidence, Evidence::Locked | Evidence::Dead) {
                // If it pulses meanwhile, its record is not replaced.
                outer.clock().sleep(2 * record.liveness.pace().pulse());
                // After the reading, so that it cannot be of a later tenure.
                outer.check()?;
                let (verdict, now) = (Verdict::Claim(Reason::Dead), outer.clock().wall());
                let over = Judged {
                    slot,
                    seen,
                    verdict,
                    now,
                };
                vacate(self, &over)?;
            }
        }
        Ok(())
    }
}
