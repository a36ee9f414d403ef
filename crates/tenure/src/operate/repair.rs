//! Replaces a record that cannot be understood with a released one.

use std::time::Duration;

use super::status::Status;
use super::survey::Survey;
use crate::claim::judge::{OnCorrupt, Verdict, Watch, judge};
use crate::claim::slots::{Judged, look};
use crate::claim::vacate::vacate;
use crate::error::Error;
use crate::record::role::Role;
use crate::store::Store;
use crate::store::interface::{Care, Content};

const MAX_RACES: u32 = 1000;

/// How a [repair](Store::repair) ended.
#[derive(Debug)]
pub enum Repair {
    /// The role is free, and the damaged record is kept at this place.
    Replaced(String),
    /// Its records can be understood, and were left alone.
    Healthy(Box<Status>),
}

pub(crate) fn repair(
    store: &Store,
    role: &Role,
    ttl: Duration,
    on_watch: impl FnOnce(Duration),
) -> Result<Repair, Error> {
    let mut claim = store.claim(role).ttl(ttl)?.on_corrupt(OnCorrupt::Reclaim);
    let survey = Survey::of_role(store, role)?;
    // The role may have been named by its stem.
    claim.stem = Some(survey.parts.stem.clone());
    let damaged = survey
        .records
        .iter()
        .find(|it| matches!(it.seen.content, Content::Unjudgeable(_)));
    let slot = damaged.map_or(0, |it| it.slot);
    let (handle, clock) = (survey.parts.record(slot), &*store.environment.clock);
    let (mut watch, mut on_watch) = (Watch::default(), Some(on_watch));
    let (mut copy, mut races) = (None, 0..MAX_RACES);
    loop {
        let (seen, now) = look((&*handle, Care::Usual), clock, &mut watch)?;
        let Content::Unjudgeable(damage) = &seen.content else {
            let healthy = || Ok(Repair::Healthy(store.status(role)?.into()));
            return copy.map_or_else(healthy, |copy| Ok(Repair::Replaced(copy)));
        };
        match judge(&seen, &watch, claim.policy, None, now) {
            Verdict::Watch(_, left) => {
                on_watch.take().into_iter().for_each(|tell| tell(left));
                clock.sleep(left.min(claim.policy.liveness.pace().pulse()));
            }
            verdict @ Verdict::Claim(_) if races.next().is_some() => {
                if copy.is_none() {
                    copy = Some(handle.keep_copy(&seen)?);
                }
                vacate(
                    &claim,
                    &Judged {
                        slot,
                        seen,
                        verdict,
                        now,
                    },
                )?;
            }
            _ if !damage.replaceable => return Err(survey.parts.refusing(damage, &*handle)),
            _ => {
                return Err(Error::unverified(format!(
                    "something still holds {}, or writes to it: end that first",
                    handle.describe()
                )));
            }
        }
    }
}
