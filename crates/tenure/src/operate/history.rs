//! Recent tenures, and what a monitor wants to know of them.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::time::SystemTime;

use super::survey::Survey;
use crate::claim::judge::Verdict;
use crate::error::Error;
use crate::record::history::{self, Outcome, Tenure};
use crate::record::key::Part;
use crate::record::role::Role;
use crate::record::totals;
use crate::store::Store;

/// What a role's whole past comes to.
#[derive(Debug, Default)]
pub struct Tally {
    /// When a tenure last succeeded.
    pub last_success: Option<SystemTime>,
    /// How many have ended with each of [`Outcome::ALL`].
    pub ended: [u64; 6],
}

impl Survey {
    /// Those in the records.
    fn current(&self) -> impl Iterator<Item = Option<Tenure>> {
        self.records.iter().map(|it| match it.verdict {
            Verdict::Claim(_) => Tenure::ended(it.seen.record()?),
            Verdict::Watch(reason, _) if reason.suggests_death() => {
                Tenure::ended(it.seen.record()?)
            }
            _ => Tenure::of(it.seen.record()?),
        })
    }

    pub(super) fn past(&self) -> Result<Vec<u8>, Error> {
        Ok(self.parts.read(Part::History)?.unwrap_or_default())
    }

    fn merged_with(&self, past: &[u8]) -> Vec<Tenure> {
        let mut tenures = history::merged(past, self.current().flatten());
        tenures
            .iter_mut()
            .for_each(|it| it.role = self.parts.role.clone());
        tenures
    }

    /// The latest tenure that has ended. Where each record shows one, the history is not needed.
    pub(super) fn last(&self) -> Option<Tenure> {
        let is_on_record = self
            .current()
            .all(|it| it.is_some_and(|it| it.outcome.is_some()));
        let past =
            (!is_on_record && self.has(Part::History)).then(|| self.past().unwrap_or_default());
        let ended = self
            .merged_with(&past.unwrap_or_default())
            .into_iter()
            .filter(|it| it.outcome.is_some());
        newest_of_each_slot(ended).max_by_key(Tenure::last_seen)
    }

    /// `last` spares it the parsing of a long history.
    pub(super) fn tally(&self, past: &[u8], last: Option<&Tenure>) -> Tally {
        let counts = totals::of(past);
        Tally {
            last_success: match last.filter(|it| it.outcome == Some(Outcome::Succeeded)) {
                Some(last) => last.ended_at,
                None => last_success_among(self.merged_with(past)),
            },
            ended: Outcome::ALL.map(|it| {
                counts
                    .get(&it.to_string())
                    .map_or(0, |it| it.max(&0).unsigned_abs())
            }),
        }
    }
}

/// In one slot the epoch says which came last, whatever the clocks were.
fn newest_of_each_slot(tenures: impl Iterator<Item = Tenure>) -> impl Iterator<Item = Tenure> {
    let mut slots = HashSet::new();
    tenures.filter(move |it| slots.insert(it.holder.slot))
}

fn last_success_among(tenures: Vec<Tenure>) -> Option<SystemTime> {
    let successes = tenures
        .into_iter()
        .filter(|it| it.outcome == Some(Outcome::Succeeded));
    newest_of_each_slot(successes)
        .filter_map(|it| it.ended_at)
        .max()
}

pub(crate) fn history(store: &Store, role: &Role) -> Result<Vec<Tenure>, Error> {
    let survey = Survey::of_role(store, role)?;
    Ok(survey.merged_with(&survey.past()?))
}

/// The recent tenures of all roles that are wanted, the newest first.
pub fn histories(store: &Store, is_wanted: impl Fn(&Tenure) -> bool) -> Result<Vec<Tenure>, Error> {
    let mut all = Vec::new();
    Survey::of_store(store, |surveys| {
        for survey in surveys.iter().filter(|it| !it.parts.role.is_nested()) {
            let past = match survey.past() {
                // One role that cannot be read must not hide the others.
                Err(Error::Io { .. }) => Vec::new(),
                past => past?,
            };
            all.extend(survey.merged_with(&past).into_iter().filter(&is_wanted));
        }
        Ok(())
    })?;
    all.sort_by_key(|it| Reverse((it.holder.started_at, it.holder.epoch)));
    Ok(all)
}

pub(crate) fn last_success(store: &Store, role: &Role) -> Result<Option<SystemTime>, Error> {
    let parts = store.parts(role);
    let current = parts.record(0).read()?.record().and_then(Tenure::of);
    Ok(last_success_among(history::merged(
        &parts.read(Part::History)?.unwrap_or_default(),
        current,
    )))
}
