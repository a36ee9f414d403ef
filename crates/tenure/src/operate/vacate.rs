//! Frees a slot by a claim that is released at once. That is as safe as any claim, and nothing else is.

use crate::claim::builder::Claim;
use crate::claim::slots::{Judged, Slots};
use crate::claim::takeover::Takeover;
use crate::error::Error;
use crate::record::ending::Report;

/// Replaces what was judged free with a released record, and says whether it was still there.
pub(super) fn vacate(claim: &Claim, free: &Judged) -> Result<bool, Error> {
    let (parts, draft) = (claim.parts(), claim.draft()?);
    let takeover = Takeover {
        claim,
        parts: &parts,
        draft: &draft,
    };
    let mut slots = Slots::new(&parts, free.slot + 1, false);
    let Some(mut lease) = takeover.replace(slots.get(free.slot), free)? else {
        return Ok(false);
    };
    let shut_out = parts.shut_out_late_successes();
    match lease.give_up(Report::UNUSED) {
        Ok(()) | Err(Error::Lost { .. }) => shut_out.map(|()| true),
        Err(error) => Err(error),
    }
}
