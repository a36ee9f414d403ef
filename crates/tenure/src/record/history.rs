//! A role's past tenures, one JSON object a line. There is no I/O here.

use std::cmp::Reverse;
use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::ending::{EndCause, Ending, Mark};
use super::holder::Holder;
use super::role::Role;
use super::{Record, json, totals};

/// So many tenures are kept, and besides them the last that succeeded.
pub(crate) const KEPT: usize = 50;
const KEPT_BYTES: usize = 32 * 1024;
/// A store that can append lets a history grow to this before it is cut back.
pub(crate) const TRIM_ABOVE_BYTES: u64 = 64 * 1024;

/// One tenure in a role's [history](crate::Store::history). Escape its text before you show it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Tenure {
    /// The role.
    #[serde(default = "unnamed")]
    pub role: Role,
    /// Who held the role.
    #[serde(flatten)]
    pub holder: Holder,
    /// When it ended, by the holder's clock. That is unknown for one that vanished.
    #[serde(with = "json::optional_time")]
    pub ended_at: Option<SystemTime>,
    /// How it ended, or `None` while it lasts.
    pub outcome: Option<Outcome>,
    /// What ended it, unless its work ended by itself.
    #[serde(default)]
    pub cause: Option<EndCause>,
    /// The exit code of its command.
    pub exit_code: Option<u8>,
    /// Whether its command was killed, because it did not end when it was asked to.
    pub killed: bool,
    /// The key that it ran [once](crate::Once).
    pub key: Option<String>,
}

/// Until whoever has read a line says whose it is.
fn unnamed() -> Role {
    Role::of_stem("-", None)
}

/// How a [`Tenure`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Outcome {
    /// Its work was done.
    Succeeded,
    /// Its work went wrong.
    Failed,
    /// It was asked to end.
    Stopped,
    /// Its holder found that it had been replaced.
    Lost,
    /// Its holder died or fell silent.
    Vanished,
    /// Its holder gave the role up, and did not say how the work went.
    Released,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Outcome {
    #[doc(hidden)]
    pub const ALL: [Self; 6] = [
        Self::Succeeded,
        Self::Failed,
        Self::Stopped,
        Self::Lost,
        Self::Vanished,
        Self::Released,
    ];

    /// Whether the work has failed, or was cut short although nobody had asked for that.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Lost | Self::Vanished)
    }

    /// How the last work under a record ended, for whoever replaces that.
    pub(crate) fn before(record: &Record) -> Option<Self> {
        Tenure::ended(record).map_or(record.report.previous, |it| it.outcome)
    }
}

impl Tenure {
    /// What a record says of its tenure. `None` if it only marks a place, and nobody worked under it.
    pub(crate) fn of(record: &Record) -> Option<Self> {
        let outcome = match record.report.mark {
            _ if !record.released => None,
            Some(Mark::Unused) => return None,
            Some(Mark::Lost) => Some(Outcome::Lost),
            None if record.epoch == 0 => return None,
            None | Some(Mark::Released) => Some(Outcome::Released),
            Some(Mark::Said(Ending::Succeeded)) => Some(Outcome::Succeeded),
            Some(Mark::Said(Ending::Failed)) => Some(Outcome::Failed),
            Some(Mark::Said(Ending::Stopped | Ending::Killed)) => Some(Outcome::Stopped),
        };
        let holder = Holder::of(record);
        Some(Self {
            role: unnamed(),
            cause: record.report.cause,
            ended_at: record.released.then_some(holder.last_pulse),
            holder,
            outcome,
            exit_code: record.report.exit_code,
            killed: record.report.mark == Some(Mark::Said(Ending::Killed)),
            key: record.key.clone(),
        })
    }

    /// The same, for a record that a successor has replaced or may replace.
    pub(crate) fn ended(record: &Record) -> Option<Self> {
        let tenure = Self::of(record)?;
        Some(Self {
            outcome: tenure.outcome.or(Some(Outcome::Vanished)),
            ..tenure
        })
    }

    /// With a line end before it too, so that half a line from a crash spoils no other.
    pub(crate) fn line(&self) -> Vec<u8> {
        format!("\n{}", serde_json::to_string(self).unwrap_or_default()).into_bytes()
    }

    /// When it ended or, for one that vanished or still lasts, when it last pulsed.
    pub fn last_seen(&self) -> SystemTime {
        self.ended_at.unwrap_or(self.holder.last_pulse)
    }

    pub(crate) fn is_of(&self, holder: &Holder) -> bool {
        identity(&self.holder) == identity(holder)
    }
}

/// It also orders tenures: an epoch is a time in microseconds, unless an earlier one was ahead.
fn identity(holder: &Holder) -> (u128, u16) {
    let started = holder.started_at.duration_since(SystemTime::UNIX_EPOCH);
    let epoch = holder.epoch.map(u128::from);
    (
        epoch.unwrap_or(started.unwrap_or_default().as_micros()),
        holder.slot,
    )
}

fn parse(line: &[u8]) -> Option<Tenure> {
    serde_json::from_slice(line).ok()
}

/// The tenures of a history and of the `current` records, the newest first, and each once.
pub(crate) fn merged(history: &[u8], current: impl IntoIterator<Item = Tenure>) -> Vec<Tenure> {
    let past = history.split(|byte| *byte == b'\n').filter_map(parse);
    let mut all = Vec::from_iter(past.chain(current));
    // A holder knows better how it ended than whoever found it gone.
    let doubt = |it: &Tenure| (it.outcome.is_none(), it.outcome == Some(Outcome::Vanished));
    all.sort_by_key(|it| (Reverse(identity(&it.holder)), doubt(it)));
    all.dedup_by_key(|it| identity(&it.holder));
    let last_success = all
        .iter()
        .position(|it| it.outcome == Some(Outcome::Succeeded));
    let kept = all.into_iter().enumerate();
    let kept = kept.filter(|(index, it)| {
        *index < KEPT || Some(*index) == last_success || it.outcome.is_none()
    });
    kept.map(|(_, tenure)| tenure).collect()
}

/// A history with one line more, cut back to its bounds. Those that go are still [counted](totals).
pub(crate) fn extended(history: &[u8], line: &[u8]) -> Vec<u8> {
    let whole = [history, line].concat();
    let is_success =
        |line: &[u8]| str::from_utf8(line).is_ok_and(|it| it.contains(r#""outcome":"succeeded""#));
    let (mut kept, mut bytes, mut has_success) = (Vec::<&[u8]>::new(), 0, false);
    for line in whole.rsplit(|byte| *byte == b'\n') {
        if line.is_empty()
            || totals::is_summary(line)
            || line.len() > KEPT_BYTES
            || kept.last() == Some(&line)
            || str::from_utf8(line).is_err()
        {
            continue;
        }
        bytes += line.len();
        if (kept.len() < KEPT && bytes <= KEPT_BYTES) || (!has_success && is_success(line)) {
            has_success |= is_success(line);
            kept.push(line);
        }
    }
    kept.reverse();
    totals::carried_over(&whole, kept.join(&b'\n'))
}
