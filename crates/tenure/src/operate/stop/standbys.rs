//! What an operator does to the queue: choosing a successor, and cancelling a wait.

use std::cmp::Reverse;

use crate::claim::builder::Claim;
use crate::claim::decision::bounds::Bound;
use crate::claim::queue::Queued;
use crate::claim::slots::Judged;
use crate::error::Error;
use crate::operate::survey::Survey;
use crate::record::dismissal::MAX_CANCELLED;
use crate::record::ticket::{CHOSEN, Place};
use crate::store::backend::NewTicket;
use crate::store::parts::RoleParts;
use crate::sys::clock::system_time;

const FIRST_CHOSEN: u64 = 1_000_000;

/// Those with this owner, in another letter case if there is none in this one. There is at least one.
pub(super) fn owned_by(
    survey: &Survey,
    mut all: Vec<Queued>,
    owner: &str,
) -> Result<Vec<Queued>, Error> {
    let owner = owner.trim();
    match all.iter().any(|it| it.ticket.standby.owner == owner) {
        true => all.retain(|it| it.ticket.standby.owner == owner),
        false => all.retain(|it| it.ticket.standby.owner.to_lowercase() == owner.to_lowercase()),
    }
    match all.is_empty() {
        true => Err(Error::invalid(format!(
            "no standby has the owner '{owner}', so nobody was asked to stop: {} lists them",
            survey.parts.command("status", &[])
        ))),
        false => Ok(all),
    }
}

/// The slots of the fewest holders that have to go for this standby. If one is `chosen`, that must do.
pub(super) fn in_the_way(
    standby: &Queued,
    mut holders: Vec<&Judged>,
    chosen: Option<u16>,
) -> Result<Vec<u16>, Error> {
    let own = Bound {
        slots: standby.place.slots,
        is_shared: standby.ticket.standby.shared,
    };
    if let Some(slot) = chosen {
        return match own.fits(holders.into_iter().filter(|it| it.slot != slot)) {
            true => Ok(vec![slot]),
            false => Err(Error::invalid(format!(
                "'{}' needs more than slot {slot}, so nobody was asked to stop: leave the slot out",
                standby.ticket.standby.owner
            ))),
        };
    }
    // The last go first: those that have died, then those that admit the fewest, and then the oldest.
    let has_died = |it: &Judged| it.is_free() || it.is_watched();
    holders.sort_by_key(|it| {
        (
            has_died(it),
            Reverse((own.of(it), it.seen.record().map(|it| it.epoch))),
        )
    });
    let mut going = Vec::new();
    while !own.fits(holders.iter().copied())
        && let Some(holder) = holders.pop()
    {
        going.push(holder.slot);
    }
    Ok(going)
}

pub(super) fn move_to_front(survey: &Survey, standby: &Queued) -> Result<(), Error> {
    let chosen = survey
        .standbys()
        .into_iter()
        .filter(|it| it.place.rank == CHOSEN);
    let number = chosen
        .map(|it| it.place.number)
        .min()
        .unwrap_or(FIRST_CHOSEN);
    let front = Place {
        rank: CHOSEN,
        number: number.saturating_sub(1),
        ..standby.place.clone()
    };
    let ticket = NewTicket {
        name: &front.name(),
        content: &standby.ticket.encode(),
        is_own: false,
    };
    (survey.parts.tickets()).map_or(Ok(()), |mut it| {
        it.change(Some(ticket), &[standby.place.name()])
    })
}

/// Stores that the tickets or turns with these ids may not go on, in the name of the operator's `claim`.
pub(super) fn cancel(
    claim: &Claim,
    parts: &RoleParts,
    ids: &[String],
    is_of_turns: bool,
) -> Result<(), Error> {
    if ids.len() > MAX_CANCELLED {
        return Err(Error::invalid(format!(
            "at most {MAX_CANCELLED} standbys can be cancelled at once, so nobody was: pause the role, and end their processes"
        )));
    }
    let draft = claim.draft()?;
    parts.dismiss(|all| {
        all.cancel(
            (ids, is_of_turns),
            &draft.owner,
            system_time(draft.started_at),
        );
        true
    })
}
