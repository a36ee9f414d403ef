//! Finds out whether a nested claim waits for itself, through other claims in its store.
//!
//! Each ticket names the tenures that its standby is inside. The search goes backwards from those of
//! this claim, so it needs no list of roles. It follows only older claims, so that of a whole circle
//! just the newest finds it, and gives way.

use std::collections::BTreeMap;
use std::time::UNIX_EPOCH;

use super::decision::bounds::admit;
use super::queue::{self, Queued};
use crate::error::Error;
use crate::record::Record;
use crate::record::holder::Holder;
use crate::record::key::{Stem, split_token};
use crate::record::ticket::Ticket;
use crate::store::Store;

/// The search ends after so many tenures.
const MAX_TENURES: usize = 256;

#[derive(Clone, Debug)]
pub(super) struct Circle {
    /// Of the role that the claim waits for.
    pub(super) holder: Holder,
    /// Who holds what and waits for what, beginning with the claim itself.
    pub(super) waits: Vec<String>,
}

/// A tenure that cannot end before the claim is served.
struct Stuck {
    stem: Stem,
    /// The standby that is inside it, and the token of the stuck tenure that this one waits for. `None` for the claim's own.
    because: Option<(String, String)>,
    /// Once it has been read and found current.
    record: Option<Record>,
}

/// For the standby with this id and ticket.
pub(super) fn find(store: &Store, id: &str, own: &Ticket) -> Result<Option<Circle>, Error> {
    let new = |(stem, token): &(Stem, String), because| {
        let (stem, record) = (stem.clone(), None);
        (
            token.clone(),
            Stuck {
                stem,
                because,
                record,
            },
        )
    };
    let mut stuck = BTreeMap::from_iter(own.inside.iter().map(|it| new(it, None)));
    let mut stems = Vec::from_iter(own.inside.iter().map(|it| it.0.clone()));
    while let Some(stem) = stems.pop() {
        let parts = store.parts_at(&stem, stem.role(None));
        let mut standbys = queue::read(&parts);
        standbys.retain(|it| it.seems_alive);
        let mut holders = Vec::new();
        for (token, tenure) in stuck
            .iter_mut()
            .filter(|it| it.1.stem == stem && !standbys.is_empty())
        {
            // One of another store has no record here.
            let seen = parts.record(split_token(token).0).read()?;
            tenure.record = seen.record().filter(|it| it.is_current(token)).cloned();
            holders.extend(tenure.record.clone());
        }
        let Some(holder) = holders.first() else {
            continue;
        };
        for Queued { place, ticket, .. } in kept_out(&holders, &standbys) {
            if place.id == id {
                return Ok(Some(describe(&stuck, holder)));
            }
            let is_older = (arrival(ticket), &*place.id) < (arrival(own), id);
            for tenure in ticket.inside.iter().filter(|_| is_older) {
                if stuck.len() < MAX_TENURES && !stuck.contains_key(&tenure.1) {
                    stuck.extend([new(
                        tenure,
                        Some((ticket.standby.to_string(), holder.token.clone())),
                    )]);
                    stems.push(tenure.0.clone());
                }
            }
        }
    }
    Ok(None)
}

fn describe(stuck: &BTreeMap<String, Stuck>, holder: &Record) -> Circle {
    let name = |it: &Stuck| {
        it.stem
            .role(it.record.as_ref().map(|it| &*it.role))
            .outermost()
    };
    let (mut tenure, mut waits) = (&stuck[&holder.token], Vec::new());
    let wanted = name(tenure);
    while let Some((standby, awaited)) = &tenure.because {
        let held = name(std::mem::replace(&mut tenure, &stuck[awaited]));
        waits.push(format!(
            "{standby} holds '{held}' and waits for '{}'",
            name(tenure)
        ));
    }
    waits.insert(
        0,
        format!(
            "this claim holds '{}' and waits for '{wanted}'",
            name(tenure)
        ),
    );
    Circle {
        holder: Holder::of(holder),
        waits,
    }
}

/// The first standby that these holders alone keep out, and all behind it.
fn kept_out<'a>(holders: &[Record], standbys: &'a [Queued]) -> &'a [Queued] {
    let bounds = || holders.iter().filter_map(|it| it.bound);
    let first = standbys
        .iter()
        .position(|it| !admit(bounds().chain([it.place.slots])));
    &standbys[first.unwrap_or(standbys.len())..]
}

/// To the millisecond, as a ticket has it.
fn arrival(ticket: &Ticket) -> u128 {
    let since = ticket.standby.since.duration_since(UNIX_EPOCH);
    since.unwrap_or_default().as_millis()
}
