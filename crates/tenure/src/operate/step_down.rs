//! Asks one tenure to end, through the store, and waits until it has.

use std::time::Duration;

use crate::claim::attempt::look;
use crate::claim::judge::{Policy, Verdict, Watch, judge};
use crate::error::Error;
use crate::record::holder::Holder;
use crate::record::role::Role;
use crate::store::Store;
use crate::store::interface::Content;

const POLL: Duration = Duration::from_millis(50);
const ASK_AGAIN_EVERY: u64 = 100;

/// How a request to step down ended.
#[derive(Debug)]
pub enum SteppedDown {
    /// There was no tenure to end.
    NotHeld,
    /// It was released or replaced.
    Done(Holder),
    /// Its holder has died or fallen silent, so that a claim would now succeed.
    Vanished(Holder),
    /// It is another program's, which does not look for such requests.
    Deaf(Holder),
    /// It goes on, and the request stands.
    TimedOut(Holder),
}

/// Asks the role's present tenure to step down, tells `on_request` whom it asked, and waits.
pub fn step_down(
    store: &Store,
    role: &Role,
    limit: Duration,
    on_request: impl FnOnce(&Holder),
) -> Result<SteppedDown, Error> {
    let (handle, clock) = (store.backend.handle(role), &*store.environment.clock);
    let tenure = match handle.read()?.content {
        Content::Record(record) if !record.released => record,
        Content::Unjudgeable(damage) => return Err(damage.refusing(&*handle)),
        Content::Record(_) | Content::Absent => return Ok(SteppedDown::NotHeld),
    };
    let holder = Holder::of(&tenure);
    if holder.epoch.is_none() {
        return Ok(SteppedDown::Deaf(holder));
    }
    match handle.request_stop(&tenure) {
        Ok(()) => on_request(&holder),
        Err(Error::Lost { .. }) => return Ok(SteppedDown::Done(holder)),
        Err(error) => return Err(error),
    }

    let (mut watch, asked_at) = (Watch::default(), clock.awake());
    let mut polls = 0_u64;
    loop {
        let (seen, now) = look(&*handle, clock, &mut watch)?;
        if seen.current(role, &tenure.token).is_err() {
            return Ok(SteppedDown::Done(holder));
        }
        if let Verdict::Claim(_) = judge(&seen, &watch, Policy::default(), None, now) {
            return Ok(SteppedDown::Vanished(holder));
        }
        if clock.awake().saturating_sub(asked_at) >= limit {
            return Ok(SteppedDown::TimedOut(holder));
        }
        clock.sleep(POLL);
        polls += 1;
        if polls.is_multiple_of(ASK_AGAIN_EVERY) {
            // A predecessor that was paused in its sweep may have removed the request.
            let _ = handle.request_stop(&tenure);
        }
    }
}
