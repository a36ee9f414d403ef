//! Takes, extends and releases a turn, for the commands `acquire` and `release`.

use std::time::Duration;

use crate::claim::builder::Claim;
use crate::error::Error;
use crate::lease::fence::Fence;
use crate::lease::held::Pulse;
use crate::lease::inheritance::{inherited_tokens, may_join, slots_of_trees};
use crate::record::role::Role;
use crate::store::Store;

/// That of the claim with which a release waits for the runs inside its turn.
const RELEASE_TTL: Duration = Duration::from_secs(10);

/// Takes the role for the claim's TTL, and tells `announce`. If that fails, the role is given back.
///
/// Inside a tenure of the role it only joins that, and says so with `true`.
pub fn take<E>(
    mut claim: Claim,
    announce: impl FnOnce(&Fence, bool) -> Result<(), E>,
) -> Result<Result<(), E>, Error> {
    if let Some(outer) = claim.store.inherited_fence(&claim.role)? {
        claim.refuse_inside_shared(&outer, outer.record())?;
        extend(&outer, Some(&claim))?;
        return Ok(announce(&outer, true));
    }
    (claim.is_turn, claim.take_witness) = (true, false);
    let mut lease = claim.acquire()?;
    // A server may count its first TTL from before the claim.
    if let Pulse::Lost(why) = lease.pulse() {
        return Err(why);
    }
    let announced = announce(&lease.fence(), false);
    match announced {
        Ok(()) => lease.leave_held(),
        Err(_) => _ = lease.give_back(),
    }
    Ok(announced)
}

/// The tenure of this role that the environment names. If there are several, the innermost that is current.
pub fn inherited(store: &Store, role: &Role) -> Result<Fence, Error> {
    let mut found = Err(Error::invalid(format!(
        "no turn of role '{role}' is known here: take one with `eval \"$(tenure acquire ROLE --for DURATION)\"`"
    )));
    for token in inherited_tokens(role) {
        found = store.fence(role, &token);
        if !matches!(found, Err(Error::Lost { .. })) {
            break;
        }
    }
    found
}

/// Lets a turn last for its length from now, or for the TTL of `longer`. Any other tenure is only checked.
pub fn extend(tenure: &Fence, longer: Option<&Claim>) -> Result<(), Error> {
    match tenure.record().is_turn {
        true => tenure.extend_turn(longer.map(|it| it.policy.liveness.pace())),
        false => tenure.check(),
    }
}

/// Ends a turn, once the runs that have joined it have ended. `on_wait` hears of those.
pub fn release(
    store: &Store,
    turn: &Fence,
    on_wait: impl Fn(&Error) + Send + Sync + 'static,
) -> Result<(), Error> {
    let (role, runs) = (turn.role(), turn.role().nested(turn.slot()));
    if !turn.record().is_turn {
        return Err(Error::invalid(format!(
            "this tenure of role '{role}' is no turn from `tenure acquire`, so only its holder ends it: {} asks for that",
            turn.parts().command("stop", &[])
        )));
    }
    turn.check_unreleased()?;
    for slot in slots_of_trees() {
        let seen = store.parts(&runs).record(slot).read()?;
        let run = seen
            .record()
            .filter(|it| !it.released && it.within.as_deref() == Some(turn.token()));
        if run.is_some_and(|it| may_join(store, it)) {
            return Err(Error::invalid(format!(
                "this is inside a run that has joined the turn of role '{role}', and would wait for itself: release it after that run"
            )));
        }
    }
    // Its holder is the only one that is at work inside the turn.
    let mut alone = store
        .claim(&runs)
        .ttl(RELEASE_TTL)?
        .wait()
        .priority(i32::MIN)
        .on_wait(on_wait)
        .acquire()?;
    let released = turn.release_turn();
    let _ = alone.give_back();
    released
}
