//! A standby's ticket. Its name alone gives its place, so a listing is enough to know who is next.

use std::fmt;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::holder::{Holder, process};
use super::key::{Stem, split_token};
use super::{ProcessMark, Record, json};
use crate::sys::clock::age;
use crate::sys::text::Printable;

/// The rank of a standby that an operator has chosen. Every priority ranks after it.
pub(crate) const CHOSEN: u64 = 0;

/// A place in the queue. Places are served in their order, which is also that of their names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub(crate) rank: u64,
    /// One above the highest that the standby saw when it came. No clock is involved.
    pub(crate) number: u64,
    /// Names the standby, and the tenure that it will begin.
    pub(crate) id: String,
    /// How many holders the standby admits, itself included.
    pub(crate) slots: u16,
    /// Grows each time that the standby shows that it lives.
    pub(crate) beat: u64,
}

impl Place {
    pub(crate) fn rank_of(priority: i32) -> u64 {
        u64::from(priority.abs_diff(i32::MAX)) + 1
    }

    pub(crate) fn id_of(token: &str) -> String {
        let random = split_token(token).1;
        random.chars().filter(char::is_ascii_alphanumeric).collect()
    }

    /// That of the standby which has become this record's holder.
    pub(crate) fn id_of_holder(record: &Record) -> String {
        (record.ticket.clone()).unwrap_or_else(|| Self::id_of(&record.token))
    }

    pub(crate) fn name(&self) -> String {
        let Self {
            rank,
            number,
            id,
            slots,
            beat,
        } = self;
        format!("{rank:010}-{number:012}-{id}-{slots}-{beat}")
    }

    pub(crate) fn parse(name: &str) -> Option<Self> {
        let mut fields = name.split('-');
        let place = Self {
            rank: fields.next()?.parse().ok()?,
            number: fields
                .next()?
                .parse()
                .ok()
                .filter(|it| *it < 999_999_999_999)?,
            id: fields.next()?.into(),
            slots: fields.next()?.parse().ok()?,
            beat: fields.next()?.parse().ok()?,
        };
        let is_plain = place.id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        (is_plain && place.name() == name).then_some(place)
    }
}

/// A process that waits for a role. The text is as it left it: escape it before you show it.
///
/// ```
/// # use tenure::{Role, Store};
/// # let directory = tempfile::tempdir()?;
/// # let (store, role) = (Store::directory(&directory)?, Role::new("api")?);
/// for standby in store.status(&role)?.standbys {
///     println!("{standby} waits with priority {}", standby.priority);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Standby {
    /// Who it is: `user@host`, unless it chose a name.
    pub owner: String,
    /// Its pid, which is only for showing.
    pub pid: u32,
    /// Its host name.
    pub host: Option<String>,
    /// Its program's name.
    pub entrypoint: Option<String>,
    /// A higher one is served first.
    pub priority: i32,
    /// Whether it will [share](crate::Claim::shared) the role.
    #[serde(default)]
    pub shared: bool,
    /// Why it wants the role.
    #[serde(default)]
    pub reason: Option<String>,
    /// When it began to wait, by its own clock.
    #[serde(with = "json::time")]
    pub since: SystemTime,
    #[serde(skip)]
    pub(crate) process: Option<ProcessMark>,
}

impl Standby {
    /// As a refusal names it.
    pub(crate) fn as_holder(&self) -> Holder {
        Holder {
            host: self.host.clone(),
            entrypoint: self.entrypoint.clone(),
            reason: self.reason.clone(),
            shared: self.shared,
            ..Holder::only(self.owner.clone(), Some(self.pid), self.since)
        }
    }
}

/// As `owner (pid 7, entrypoint)`, with control characters escaped.
impl fmt::Display for Standby {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printable(process(
            &self.owner,
            Some(self.pid),
            self.entrypoint.as_deref(),
        ))
        .fmt(f)
    }
}

/// What a ticket holds.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Ticket {
    #[serde(flatten)]
    pub(crate) standby: Standby,
    pub(crate) process: Option<ProcessMark>,
    pub(crate) renewed_at: Timestamp,
    pub(crate) renew_every_ms: u64,
    /// The stem and the token of each tenure that cannot end while the standby waits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) inside: Vec<(Stem, String)>,
}

impl Ticket {
    pub(crate) fn encode(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub(crate) fn decode(text: &str) -> Option<Self> {
        let mut ticket: Self = serde_json::from_str(text).ok()?;
        ticket.standby.process.clone_from(&ticket.process);
        Some(ticket)
    }

    /// Whether its standby has missed three renewals, if the clocks agree.
    pub(crate) fn is_expired(&self, now: Timestamp) -> bool {
        age(self.renewed_at, now) / 3 > Duration::from_millis(self.renew_every_ms)
    }
}
