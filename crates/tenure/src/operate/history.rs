//! A role's recent tenures.

use std::collections::HashSet;
use std::time::SystemTime;

use super::survey::Survey;
use crate::claim::judge::Verdict;
use crate::error::Error;
use crate::record::history::{self, Outcome, Tenure};
use crate::record::key::Part;
use crate::record::role::Role;
use crate::store::Store;

pub(crate) fn history(store: &Store, role: &Role) -> Result<Vec<Tenure>, Error> {
    let survey = Survey::of_role(store, role)?;
    let current = survey.records.iter().filter_map(|it| match it.verdict {
        Verdict::Claim(_) => Tenure::ended(it.seen.record()?),
        Verdict::Watch(reason, _) if reason.suggests_death() => Tenure::ended(it.seen.record()?),
        _ => Tenure::of(it.seen.record()?),
    });
    let past = survey.parts.read(Part::History)?.unwrap_or_default();
    Ok(history::merged(&past, current))
}

pub(crate) fn last_success(store: &Store, role: &Role) -> Result<Option<SystemTime>, Error> {
    let parts = store.parts(role);
    let current = parts.record(0).read()?.record().and_then(Tenure::of);
    let tenures = history::merged(&parts.read(Part::History)?.unwrap_or_default(), current);
    // In one slot the epoch says which came last, whatever the clocks were.
    let mut slots = HashSet::new();
    let successes = tenures
        .into_iter()
        .filter(|it| it.outcome == Some(Outcome::Succeeded) && slots.insert(it.holder.slot));
    Ok(successes.filter_map(|tenure| tenure.ended_at).max())
}
