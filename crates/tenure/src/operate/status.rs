use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::history::Tally;
use super::survey::Survey;
use crate::error::Error;
use crate::record::history::Tenure;
use crate::record::key::Part;
use crate::record::pause::Pause;
use crate::record::ticket::Standby;
use crate::record::{ProcessMark, json};
use crate::store::Store;
use crate::sys::environment::{Environment, Identity};

use crate::claim::judge::{Reason, Verdict};
use crate::claim::slots::Judged;
use crate::record::holder::Holder;
use crate::record::role::Role;
use crate::store::interface::{Content, Evidence, Reading};

/// What one look at a role shows. It serializes as `tenure status --json` prints it.
///
/// With several slots, it describes the first that is held, and [`Status::holders`] has them all.
///
/// ```
/// # use tenure::{Role, Store};
/// # let directory = tempfile::tempdir()?;
/// let status = Store::directory(&directory)?.status(&Role::new("api")?)?;
/// assert_eq!(serde_json::to_value(status)?["state"], "free");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Status {
    /// The role.
    pub role: Role,
    /// Whether it is held.
    pub state: State,
    /// Who holds it or, if it is stale, who vanished.
    pub holder: Option<Holder>,
    /// If it is free, who released it.
    pub released_by: Option<Holder>,
    /// How soon it can be claimed if the holder never pulses again, where that is known.
    #[serde(rename = "freesInMs", with = "json::optional_millis")]
    pub frees_in: Option<Duration>,
    /// The evidence for the state, in words. It may quote the record: escape it before you show it.
    pub why: String,
    /// Every holder that seems to live, in the order of their slots.
    #[serde(default)]
    pub holders: Vec<Holder>,
    /// Who waits, in the order of service.
    #[serde(default)]
    pub standbys: Vec<Standby>,
    /// The pause that is in force.
    pub paused: Option<Pause>,
    /// The latest tenure that has ended.
    #[serde(default)]
    pub last: Option<Tenure>,
}

/// Whether a role is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// Its holder seems to live.
    Held,
    /// Its holder seems to have vanished without releasing it.
    Stale,
    /// It was never held, or was released.
    Free,
    /// Its record cannot be understood.
    Unjudgeable,
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Held => "held",
            Self::Stale => "stale",
            Self::Free => "free",
            Self::Unjudgeable => "unjudgeable",
        })
    }
}

pub(crate) fn status(store: &Store, role: &Role) -> Result<Status, Error> {
    let survey = Survey::of_role(store, role)?;
    Ok(Status::of_survey(&survey, survey.parts.pause()?))
}

pub(crate) fn statuses(store: &Store) -> Result<Vec<Status>, Error> {
    let mut statuses = Vec::new();
    each_status(store, None, false, |batch| {
        statuses.extend(batch.into_iter().map(|it| it.0))
    })?;
    statuses.sort_by(|one, other| one.role.cmp(&other.role));
    Ok(statuses)
}

/// Visits the status of one role, or those of all in batches. Without `tallies`, each tally is empty.
pub fn each_status(
    store: &Store,
    role: Option<&Role>,
    tallies: bool,
    mut visit: impl FnMut(Vec<(Status, Tally)>),
) -> Result<(), Error> {
    let with_tally = |survey: &Survey, status: Status| {
        let past = match tallies.then(|| survey.past()) {
            // A role that cannot be read has no success, and must not hide the others.
            Some(Err(Error::Io { .. })) if role.is_none() => None,
            past => past.transpose()?,
        };
        let tally = past.map(|it| survey.tally(&it, status.last.as_ref()));
        Ok((status, tally.unwrap_or_default()))
    };
    if let Some(role) = role {
        let survey = Survey::of_role(store, role)?;
        return with_tally(&survey, Status::of_survey(&survey, survey.parts.pause()?))
            .map(|it| visit(vec![it]));
    }
    Survey::of_store(store, |surveys| {
        let shown = surveys.iter().filter_map(|survey| {
            Some(
                among_all(survey)
                    .transpose()?
                    .and_then(|it| with_tally(survey, it)),
            )
        });
        shown.collect::<Result<_, _>>().map(&mut visit)
    })
}

/// Its status, if a list of all roles shows it.
fn among_all(survey: &Survey) -> Result<Option<Status>, Error> {
    let has_record = survey
        .records
        .iter()
        .any(|it| it.seen.content != Content::Absent);
    match survey
        .has(Part::Pause)
        .then(|| survey.parts.pause())
        .transpose()
    {
        _ if survey.parts.role.is_nested() => Ok(None),
        Ok(None | Some(None)) if !has_record => Ok(None),
        // One role that cannot be read must not hide the others. Nobody can claim it.
        Err(why @ Error::Io { .. }) => {
            let mut status = Status::of_survey(survey, None);
            if status.state != State::Held {
                (status.state, status.why, status.released_by) =
                    (State::Unjudgeable, why.to_string(), None);
            }
            Ok(Some(status))
        }
        paused => Ok(Some(Status::of_survey(survey, paused?.flatten()))),
    }
}

impl Status {
    /// That of a role that was never used, as in a default store that has not been made yet.
    #[doc(hidden)]
    pub fn unused(role: &Role) -> Self {
        let absent = Judged::at_a_glance(0, Reading::absent(), Timestamp::default());
        Self::of(role.clone(), &absent)
    }

    /// Whether a holder, or else a standby, runs in this container, or on this host outside of any.
    #[doc(hidden)]
    pub fn is_here(&self, or_standby: bool) -> bool {
        let us = Environment::default().processes.identity();
        let holders = self.holders.iter().map(|it| {
            let in_owner = || Some(it.owner.rsplit_once('@')?.1);
            (it.host.as_deref().or_else(in_owner), &it.process)
        });
        let standbys = self.standbys.iter().filter(|_| or_standby);
        let mut all = holders.chain(standbys.map(|it| (it.host.as_deref(), &it.process)));
        all.any(|(host, process)| is_here(&us, host, process.as_ref()))
    }

    fn of_survey(survey: &Survey, paused: Option<Pause>) -> Self {
        let role = &survey.parts.role;
        let slots = Vec::from_iter(survey.records.iter().map(|it| {
            let mut status = Self::of(role.clone(), it);
            let record = it.seen.record().filter(|_| survey.has(Part::Leftovers));
            if let Some((holder, record)) = status.holder.as_mut().zip(record) {
                holder.leftovers = survey.parts.leftovers(record);
            }
            status
        }));
        let holders = slots
            .iter()
            .filter(|it| it.state == State::Held)
            .filter_map(|it| it.holder.clone());
        let holders = holders.collect();
        let telling = slots.into_iter().min_by_key(|it| {
            let order = [State::Held, State::Unjudgeable, State::Stale, State::Free];
            let released_at = it.released_by.as_ref().map(|last| last.last_pulse);
            (
                order.iter().position(|state| *state == it.state),
                std::cmp::Reverse(released_at),
            )
        });
        Self {
            holders,
            standbys: survey
                .standbys()
                .into_iter()
                .map(|it| it.ticket.standby)
                .collect(),
            paused,
            last: survey.last(),
            ..telling.unwrap_or_else(|| Self::unused(role))
        }
    }

    fn of(role: Role, found: &Judged) -> Self {
        let reading = &found.seen;
        // A released record without an epoch only marks the place: nobody held it.
        let record = reading.record();
        let record = record.filter(|record| !record.released || record.epoch != 0);
        let (reason, frees_in) = match found.verdict {
            Verdict::Claim(Reason::Released) if record.is_none() => (Reason::Vacant, None),
            Verdict::Claim(gone @ (Reason::Dead | Reason::Expired)) => (gone, Some(Duration::ZERO)),
            Verdict::Claim(reason) => (reason, None),
            Verdict::Watch(reason, left) => (reason, Some(left)),
            Verdict::Refuse(reason, left) => (reason, left),
        };
        let (state, why) = explain(reason, reading);
        let holder = record.map(Holder::of);
        let (holder, released_by) = match state {
            State::Free => (None, holder),
            _ => (holder, None),
        };
        Self {
            role,
            state,
            holder,
            released_by,
            frees_in,
            why: why.to_owned(),
            holders: Vec::new(),
            standbys: Vec::new(),
            paused: None,
            last: None,
        }
    }
}

/// Containers can share a host name, but not a pid namespace unless they mean to.
fn is_here(us: &Identity, host: Option<&str>, process: Option<&ProcessMark>) -> bool {
    let marks = us.mark.as_ref().zip(process);
    host == Some(&us.host)
        && marks.is_none_or(|(ours, theirs)| {
            (&ours.boot_id, &ours.namespace) == (&theirs.boot_id, &theirs.namespace)
        })
}

fn explain(reason: Reason, reading: &Reading) -> (State, &str) {
    use State::{Free, Held, Stale};
    if let Content::Unjudgeable(damage) = &reading.content {
        return (State::Unjudgeable, &damage.why);
    }
    let is_turn = reading.record().is_some_and(|it| it.is_turn);
    match reason {
        Reason::Vacant => (Free, "no holder is on record"),
        Reason::Deleted => (
            Free,
            "the record was deleted, and its holder has not let go yet",
        ),
        Reason::Released => (Free, "the last holder released it"),
        Reason::Overdue | Reason::Silent | Reason::Expired if is_turn => {
            (Stale, "the turn has run out")
        }
        _ if is_turn => (
            Held,
            "it is a turn, which lasts until it is released or runs out",
        ),
        Reason::Dead => (Stale, "the holder vanished without releasing it"),
        Reason::LockFree => (Stale, "the holder seems to have vanished: its lock is free"),
        Reason::Overdue | Reason::Silent | Reason::Expired => {
            (Stale, "the holder vanished: it has not pulsed for its TTL")
        }
        Reason::Vouched => (Held, "the store vouches for the holder"),
        Reason::OutOfSight => (Held, "the holder has no TTL and cannot be seen from here"),
        Reason::FromTheFuture => (Held, "the last pulse is dated ahead of this clock"),
        _ if reading.evidence == Evidence::Locked => {
            (Held, "the holder is running and pulsed within its TTL")
        }
        _ => (Held, "the holder pulsed within its TTL"),
    }
}
