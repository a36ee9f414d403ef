//! Which standbys have to leave. There is no I/O here.
//!
//! This is kept with the role's pause, which every claim reads again once it has written its record. So a
//! standby that was frozen learns of it before its work begins, whatever has become of its ticket.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::holder::Holder;
use super::json;
use super::ticket::Standby;

const MAX_PRIORITIES: usize = 50;
pub(crate) const MAX_CANCELLED: usize = 2000;
const MAX_CANCELLATIONS: usize = 200;

#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Dismissals {
    /// Of the standbys that supersede, those that nobody has superseded. Their priorities descend.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    newest: Vec<Newest>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    cancelled: Vec<Cancellation>,
}

#[derive(Deserialize, Serialize)]
struct Newest {
    id: String,
    standby: Standby,
}

#[derive(Deserialize, Serialize)]
struct Cancellation {
    owner: String,
    #[serde(with = "json::time")]
    since: SystemTime,
    /// Those of tickets, or of turns.
    ids: Vec<String>,
    #[serde(rename = "turns")]
    is_of_turns: bool,
}

/// Why a standby has to leave, and because of whom.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Dismissal {
    Superseded(Holder),
    Cancelled(Holder),
}

impl Dismissals {
    /// Makes a standby the newest of all that have no higher priority. Says whether that is a change.
    pub(crate) fn supersede(&mut self, id: &str, standby: &Standby) -> bool {
        if self.is_newest(id) {
            return false;
        }
        self.newest
            .retain(|it| it.standby.priority > standby.priority);
        let (id, standby) = (id.into(), standby.clone());
        self.newest.push(Newest { id, standby });
        self.newest
            .drain(..self.newest.len().saturating_sub(MAX_PRIORITIES));
        true
    }

    pub(crate) fn cancel(
        &mut self,
        (ids, is_of_turns): (&[String], bool),
        owner: &str,
        since: SystemTime,
    ) {
        let (owner, ids) = (owner.into(), ids.into());
        self.cancelled.push(Cancellation {
            owner,
            since,
            ids,
            is_of_turns,
        });
        let count = |all: &[Cancellation]| all.iter().map(|it| it.ids.len()).sum::<usize>();
        while count(&self.cancelled) > MAX_CANCELLED || self.cancelled.len() > MAX_CANCELLATIONS {
            self.cancelled.remove(0);
        }
    }

    /// When a standby was last cancelled.
    pub(crate) fn standby_cancelled_at(&self) -> Option<SystemTime> {
        let of_standbys = self.cancelled.iter().filter(|it| !it.is_of_turns);
        of_standbys.map(|it| it.since).max()
    }

    /// Who has cancelled this ticket or turn.
    pub(crate) fn canceller_of(&self, id: &str) -> Option<Holder> {
        let found = self
            .cancelled
            .iter()
            .find(|it| it.ids.iter().any(|it| it == id))?;
        Some(Holder::only(found.owner.clone(), None, found.since))
    }

    /// Only one that `has_superseded` others can be superseded.
    pub(crate) fn of(&self, id: &str, has_superseded: bool, now: SystemTime) -> Option<Dismissal> {
        let unknown = || Holder::only("a newer job".into(), None, now);
        let newer = || {
            self.newest
                .last()
                .map_or_else(unknown, |it| it.standby.as_holder())
        };
        let superseded = (has_superseded && !self.is_newest(id)).then(newer);
        (self.canceller_of(id).map(Dismissal::Cancelled)).or(superseded.map(Dismissal::Superseded))
    }

    fn is_newest(&self, id: &str) -> bool {
        self.newest.iter().any(|it| it.id == id)
    }
}
