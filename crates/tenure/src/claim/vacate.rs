//! Frees a slot by a claim that is released at once. That is as safe as any claim, and nothing else is.

use crate::claim::builder::Claim;
use crate::claim::judge::{Reason, Verdict};
use crate::claim::slots::{Judged, Slots};
use crate::claim::takeover::Takeover;
use crate::error::Error;
use crate::record::history::Outcome;
use crate::record::key::MAX_SLOTS;
use crate::record::{Liveness, Record};
use crate::store::interface::Care;

/// Replaces what was judged free with a released record, and says whether it was still there.
pub(crate) fn vacate(claim: &Claim, free: &Judged) -> Result<bool, Error> {
    vacate_among(claim, &mut Slots::new(&claim.parts(), true), free)
}

/// The same, for a claimant whose `slots` know what it has seen of that record before.
pub(crate) fn vacate_among(claim: &Claim, slots: &mut Slots, free: &Judged) -> Result<bool, Error> {
    let mut draft = Record {
        // It keeps nobody out of the other slots.
        bound: Some(MAX_SLOTS).filter(|_| !claim.is_lock),
        shared: false,
        is_turn: false,
        ..claim.draft()?
    };
    // Should we die before the release, the role must come free as soon as after any holder.
    if let Some(liveness @ Liveness::Pulse(_)) = free
        .seen
        .record()
        .filter(|it| !it.is_turn)
        .map(|it| it.liveness)
    {
        draft.liveness = liveness;
    }
    let parts = claim.parts();
    let takeover = Takeover {
        claim,
        parts: &parts,
        draft: &draft,
        key: None,
        previous: free.seen.record().and_then(Outcome::before),
    };
    let mut lease = takeover.replace(slots.get(free.slot), free, Default::default())?;
    if lease.is_none() {
        // The write may have landed unanswered.
        let tokens = std::slice::from_ref(&draft.token);
        let again = slots.judge((free.slot, Care::Usual), claim.policy, tokens)?;
        if again.verdict == Verdict::Claim(Reason::OwnToken) {
            lease = takeover.replace(slots.get(free.slot), &again, Default::default())?;
        }
    }
    let Some(mut lease) = lease else {
        return Ok(false);
    };
    let shut_out = parts.shut_out_late_successes();
    slots.get(free.slot).give_back(&mut lease, &draft)?;
    shut_out.map(|()| true)
}
