use std::fmt;
use std::time::Duration;

use jiff::Timestamp;

use crate::claim::judge::{Policy, Reason, Verdict, Watch, judge};
use crate::record::holder::Holder;
use crate::record::role::Role;
use crate::store::interface::{Content, Evidence, Reading};

/// What one look at a role's record shows. See [`Store::status`](crate::Store::status).
#[derive(Clone, Debug, PartialEq, Eq)]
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
    pub frees_in: Option<Duration>,
    /// The evidence for the state, in words. It may quote the record: escape it before you show it.
    pub why: String,
}

/// Whether a role is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

impl Status {
    pub(crate) fn of(role: Role, reading: &Reading, now: Timestamp) -> Self {
        // A released record without an epoch only marks the place: nobody held it.
        let record = reading.record();
        let record = record.filter(|record| !record.released || record.epoch != 0);
        let verdict = judge(reading, &Watch::default(), Policy::default(), None, now);
        let (reason, frees_in) = match verdict {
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
        }
    }
}

fn explain(reason: Reason, reading: &Reading) -> (State, &str) {
    use State::{Free, Held, Stale};
    if let Content::Unjudgeable(damage) = &reading.content {
        return (State::Unjudgeable, &damage.why);
    }
    match reason {
        Reason::Vacant => (Free, "no holder is on record"),
        Reason::Released => (Free, "the last holder released it"),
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
