//! Frees a slot by a claim that is released at once. That is as safe as any claim, and nothing else is.

use crate::claim::builder::Claim;
use crate::claim::judge::{Reason, Verdict};
use crate::claim::slots::{Judged, Slots};
use crate::claim::takeover::Takeover;
use crate::error::Error;
use crate::record::Liveness;
use crate::record::ending::Report;

/// Replaces what was judged free with a released record, and says whether it was still there.
pub(crate) fn vacate(claim: &Claim, free: &Judged) -> Result<bool, Error> {
    let (parts, mut draft) = (claim.parts(), claim.draft()?);
    // Should we die before the release, the role must come free as soon as after any holder.
    if let Some(liveness @ Liveness::Pulse(_)) = free.seen.record().map(|it| it.liveness) {
        draft.liveness = liveness;
    }
    let takeover = Takeover {
        claim,
        parts: &parts,
        draft: &draft,
        key: None,
    };
    let mut slots = Slots::new(&parts, free.slot + 1, true);
    let mut lease = takeover.replace(slots.get(free.slot), free, Default::default())?;
    if lease.is_none() {
        // The write may have landed unanswered.
        let again = slots.judge(free.slot, claim.policy, std::slice::from_ref(&draft.token))?;
        if again.verdict == Verdict::Claim(Reason::OwnToken) {
            lease = takeover.replace(slots.get(free.slot), &again, Default::default())?;
        }
    }
    let Some(mut lease) = lease else {
        return Ok(false);
    };
    let shut_out = parts.shut_out_late_successes();
    match lease.give_up(Report::UNUSED) {
        Ok(()) | Err(Error::Lost { .. }) => shut_out.map(|()| true),
        Err(error) => Err(error),
    }
}
