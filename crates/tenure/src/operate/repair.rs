//! Replaces a record that cannot be understood with a released one.

use std::time::Duration;

use crate::claim::attempt::look;
use crate::claim::builder::Claim;
use crate::claim::judge::OnCorrupt;
use crate::claim::judge::{Verdict, Watch, judge};
use crate::error::Error;
use crate::operate::status::Status;
use crate::store::interface::Content;

const MAX_RACES: u32 = 1000;

/// How a repair ended.
#[derive(Debug)]
pub enum Repair {
    /// The damaged record is kept at this place.
    Replaced(String),
    /// The record can be understood, and was left alone.
    Healthy(Box<Status>),
}

/// Watches the claim's record for its TTL and, if it stays damaged and unchanged, replaces it.
/// `on_watch` is told how long that takes.
pub fn repair(claim: Claim, on_watch: impl FnOnce(Duration)) -> Result<Repair, Error> {
    let claim = claim.on_corrupt(OnCorrupt::Reclaim);
    let (handle, clock) = (&*claim.handle, &*claim.store.environment.clock);
    let (draft, mut attempt) = (claim.draft()?, claim.handle.clone().attempt(false));
    let (mut watch, mut on_watch) = (Watch::default(), Some(on_watch));
    let (mut copy, mut races) = (None, 0..MAX_RACES);
    loop {
        let (seen, now) = look(handle, clock, &mut watch)?;
        let Content::Unjudgeable(damage) = &seen.content else {
            let healthy = || Repair::Healthy(Status::of(claim.role.clone(), &seen, now).into());
            return Ok(copy.map_or_else(healthy, Repair::Replaced));
        };
        match judge(&seen, &watch, claim.policy, None, now) {
            Verdict::Watch(_, left) => {
                on_watch.take().into_iter().for_each(|tell| tell(left));
                clock.sleep(left.min(draft.liveness.pace().pulse()));
            }
            Verdict::Claim(_) if races.next().is_some() => {
                if copy.is_none() {
                    copy = Some(handle.keep_copy(&seen)?);
                }
                let record = draft.succeeding(0, now).unwrap_or_else(|| draft.clone());
                if let Some(mut held) = attempt.replace(&seen, &record)? {
                    held.release(clock.wall(), Default::default())?;
                }
            }
            _ if !damage.replaceable => return Err(damage.refusing(handle)),
            _ => {
                return Err(Error::unverified(format!(
                    "something still holds {}, or writes to it: end that first",
                    handle.describe()
                )));
            }
        }
    }
}
