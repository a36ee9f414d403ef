//! Work that runs once, and its key.

use std::num::NonZeroU32;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::period::Period;
use super::role::{Role, digest, is_printable_name};
use super::zone::Zone;
use crate::error::Error;
use crate::sys::clock::{Clock, SystemClock};
use crate::sys::text::Printable;

/// So that a name and a period together are a key.
const MAX_NAME_OF_PERIOD_BYTES: usize = 150;

/// In a shorter period, a call in the last second is no timer that has fired early.
const FORGIVES_EARLY_FROM: Duration = Duration::from_secs(60);

/// A piece of work that should succeed only once, named by a key.
///
/// ```
/// # use tenure::{Error, Once, Role, Store};
/// # let directory = tempfile::tempdir()?;
/// # let (store, role) = (Store::directory(&directory)?, Role::new("migrate")?);
/// let claim = store.claim(&role).once(Once::key("schema-42")?).wait();
/// let mut lease = claim.clone().acquire()?;
/// // Migrate here.
/// lease.succeeded()?;
/// lease.release()?;
/// assert!(matches!(claim.acquire(), Err(Error::AlreadyDone { .. })));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Once {
    /// Empty for a period that has none.
    name: String,
    /// With the time of the call.
    period: Option<(Period, Timestamp)>,
    offset: SignedDuration,
    zone: Option<Zone>,
    attempts: Option<NonZeroU32>,
    pub(crate) needs_commit: bool,
}

impl Once {
    /// Names the work by a key of up to 200 bytes of printable text. Letter case matters, since keys
    /// are often identifiers.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it is empty, too long or has a control character.
    pub fn key(key: &str) -> Result<Self, Error> {
        let key = key.trim();
        match is_printable_name(key) {
            true => Ok(Self {
                name: key.into(),
                period: None,
                zone: None,
                offset: SignedDuration::ZERO,
                attempts: None,
                needs_commit: false,
            }),
            false => Err(Error::invalid(format!(
                "\"{}\" is not a key: use 1 to 200 bytes of printable text",
                Printable(key)
            ))),
        }
    }

    /// Takes the key from the [`Period`] in which this call is made, on the calendar of the role's
    /// time zone. That is the local zone of the role's first caller, until one names a `zone`, such as
    /// `Europe/Berlin`.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a zone that this machine does not know, or an impossible period.
    pub fn per(period: impl Into<Period>, zone: Option<&str>) -> Result<Self, Error> {
        let unknown = |name| {
            Error::invalid(format!(
                "the time zone \"{name}\" is unknown here: write it like Europe/Berlin, and check that tzdata is installed"
            ))
        };
        let named = |name| TimeZone::get(name).map_err(|_| unknown(name));
        let zone = zone.map(str::trim).map(named).transpose()?;
        let (period, now) = (period.into(), SystemClock.wall());
        (period.around(now, &Zone::default(), SignedDuration::ZERO)).map_err(Error::invalid)?;
        Ok(Self::of_period(period, now, zone.as_ref().map(Zone::of)))
    }

    /// Gives a period a name of up to 150 bytes, which tells the jobs of one role apart.
    ///
    /// ```
    /// # use tenure::{Once, Period};
    /// let vacuum = Once::per(Period::Months(1), None)?.named("vacuum")?;
    /// # Ok::<(), tenure::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Once::key`].
    pub fn named(self, name: &str) -> Result<Self, Error> {
        let Self { name, .. } = Self::key(name)?;
        match self.period.is_some() && name.len() > MAX_NAME_OF_PERIOD_BYTES {
            true => Err(Error::invalid(format!(
                "a name that goes with a period is at most {MAX_NAME_OF_PERIOD_BYTES} bytes long: shorten it"
            ))),
            false => Ok(Self { name, ..self }),
        }
    }

    pub(crate) fn of_period(period: Period, at: Timestamp, zone: Option<Zone>) -> Self {
        Self {
            name: String::new(),
            period: Some((period, at)),
            zone,
            offset: SignedDuration::ZERO,
            attempts: None,
            needs_commit: false,
        }
    }

    /// Has each period begin so much later on the clock of the zone.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use tenure::{Once, Period};
    /// let night = Once::per("1d".parse::<Period>()?, None)?.offset(Duration::from_secs(22 * 3600))?;
    /// # Ok::<(), tenure::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`] unless there is a period, and the offset is whole seconds and shorter than that.
    pub fn offset(self, offset: Duration) -> Result<Self, Error> {
        let fits =
            offset.subsec_nanos() == 0 && self.period.is_some_and(|it| offset < it.0.shortest());
        match SignedDuration::try_from(offset) {
            Ok(offset) if fits => Ok(Self { offset, ..self }),
            _ => Err(Error::invalid(
                "an offset is a whole number of seconds, and shorter than its period: a day that begins at 22:00 has the offset 22h",
            )),
        }
    }

    /// Counts only a committed [statement](crate::Fence::success_sql) as the success, so that work in the
    /// store's own database is done exactly once. Only PostgreSQL can.
    pub fn on_commit(mut self) -> Self {
        self.needs_commit = true;
        self
    }

    /// Allows only this many tries. Each is counted before its work starts, so 1 means at most once.
    pub fn attempts(mut self, limit: NonZeroU32) -> Self {
        self.attempts = Some(limit);
        self
    }

    /// The name that it was given, which is empty for a period that has none.
    pub fn as_str(&self) -> &str {
        &self.name
    }

    pub(crate) fn has_period(&self) -> bool {
        self.period.is_some()
    }

    /// The zone that the caller has named.
    pub(crate) fn zone(&self) -> Option<&Zone> {
        self.zone.as_ref()
    }

    /// The key, for a role whose periods follow `zone`.
    pub(crate) fn key_in(&self, zone: &Zone, role: &Role, entrypoint: &str) -> Result<Key, String> {
        let mut key = Key {
            text: self.name.clone(),
            attempts: self.attempts,
            note: Note {
                spelling: role.spelling().map(str::to_owned),
                ..Note::default()
            },
            once: self.clone(),
        };
        if let Some((period, at)) = self.period {
            let bounds = period.around(at, zone, self.offset)?;
            key.text = self.text_from(bounds.start);
            // A name says which job it is, whatever program does it.
            key.note.entrypoint = self.name.is_empty().then(|| entrypoint.into());
            key.note.period = Some(PeriodNote {
                series: digest(&self.text_from(Timestamp::UNIX_EPOCH))[..8].into(),
                start: bounds.start.as_second(),
                began: at.as_second(),
                end: bounds.end.as_second(),
            });
        }
        Ok(key)
    }

    /// Such as `2031-05-06T03:00:00Z/1h`, after the name and an `@` if there is one.
    fn text_from(&self, start: Timestamp) -> String {
        let at = if self.name.is_empty() { "" } else { "@" };
        let length = self.period.map(|it| it.0.length()).unwrap_or_default();
        format!("{}{at}{start}/{length}", self.name)
    }
}

/// The settings of the command and of each package.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "each is an option of the command")]
pub struct OnceSettings<'a> {
    pub key: Option<&'a str>,
    pub period: Option<Period>,
    pub zone: Option<&'a str>,
    pub offset: Option<Duration>,
    pub attempts: Option<NonZeroU32>,
    pub on_commit: bool,
}

impl OnceSettings<'_> {
    /// What they ask for. A period's key is that of this moment.
    pub fn once(self) -> Result<Option<Once>, Error> {
        let once = match (self.key, self.period) {
            (Some(key), None) => Once::key(key)?,
            (Some(name), Some(period)) => Once::per(period, self.zone)?.named(name)?,
            (None, Some(period)) => Once::per(period, self.zone)?,
            (None, None) => return Ok(None),
        };
        let once = self.offset.into_iter().try_fold(once, Once::offset)?;
        Ok(Some(Once {
            attempts: self.attempts,
            needs_commit: self.on_commit,
            ..once
        }))
    }
}

/// A [`Once`] as one caller of one role means it.
#[derive(Clone, Debug)]
pub(crate) struct Key {
    pub(crate) text: String,
    pub(crate) attempts: Option<NonZeroU32>,
    pub(crate) note: Note,
    pub(crate) once: Once,
}

/// What is kept with a key, to tell whether a later caller means the same work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) struct Note {
    /// How the caller spelled the role, unless in lower case.
    #[serde(rename = "role", skip_serializing_if = "Option::is_none")]
    spelling: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    entrypoint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) period: Option<PeriodNote>,
}

/// The times are in seconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) struct PeriodNote {
    /// The same for all periods of one name and length, in any zone.
    series: String,
    start: i64,
    began: i64,
    pub(crate) end: i64,
}

impl Key {
    /// Whether the call may be that of the next period's timer, which has fired early.
    pub(crate) fn is_in_last_second(&self) -> bool {
        self.once
            .period
            .is_some_and(|it| it.0.shortest() >= FORGIVES_EARLY_FROM)
            && self
                .note
                .period
                .as_ref()
                .is_some_and(|it| it.began + 1 == it.end)
    }

    /// For such a call, the next period and its start. There is none if the `last` attempt at this key was
    /// such a call too, since this one is then its twin from another host.
    pub(crate) fn next_period(&self, last: Option<&Note>) -> Option<(Once, Timestamp)> {
        let ((period, _), own) = self.once.period.zip(self.note.period.as_ref())?;
        let is_twin = last
            .and_then(|it| it.period.as_ref())
            .is_some_and(|it| it.began == own.began);
        let start = Timestamp::from_second(own.end).ok().filter(|_| !is_twin)?;
        Some((
            Once {
                period: Some((period, start)),
                ..self.once.clone()
            },
            start,
        ))
    }

    pub(crate) fn includes(&self, time: Timestamp) -> bool {
        let period = self.note.period.as_ref();
        period.is_some_and(|it| (it.start..it.end).contains(&time.as_second()))
    }

    /// The key of that note, if its work was of this series and began within this period.
    pub(crate) fn covers(&self, other: &Note) -> Option<String> {
        let (ours, theirs) = self.note.period.as_ref().zip(other.period.as_ref())?;
        let (start, began) = (theirs.start, Timestamp::from_second(theirs.began).ok()?);
        let start = Timestamp::from_second(start).ok()?;
        (ours.series == theirs.series && self.includes(began)).then(|| self.once.text_from(start))
    }

    /// The keys of the other periods in UTC that overlap this one, each with its start.
    pub(crate) fn in_utc(&self) -> Vec<(String, Timestamp)> {
        let Some(((period, _), note)) = self.once.period.zip(self.note.period.as_ref()) else {
            return Vec::new();
        };
        let within = [note.start, note.began, note.end.saturating_sub(1)];
        let starts = within.into_iter().filter_map(|second| {
            let time = Timestamp::from_second(second).ok()?;
            Some(
                period
                    .around(time, &Zone::default(), SignedDuration::ZERO)
                    .ok()?
                    .start,
            )
        });
        let mut keys = Vec::from_iter(starts.map(|start| (self.once.text_from(start), start)));
        keys.dedup();
        keys.retain(|it| it.0 != self.text);
        keys
    }

    /// Why the success `key` may have been that of other work than this.
    pub(crate) fn doubt(&self, role: &Role, key: &str, theirs: &Note) -> Option<Error> {
        let spelled = |note: &Note| note.spelling.clone().unwrap_or_else(|| role.to_string());
        let (our_role, their_role) = (spelled(&self.note), spelled(theirs));
        if our_role != their_role {
            return Some(Error::invalid(format!(
                "the key '{key}' has succeeded for the role '{their_role}', and '{our_role}' is the same role, \
                 since letter case does not matter. If the work is the same, spell the role alike. \
                 If not, put what tells them apart into the key"
            )));
        }
        let (ours, theirs) = (self.note.entrypoint.as_ref()).zip(theirs.entrypoint.as_ref())?;
        (ours != theirs).then(|| {
            Error::advising(
                format!("'{theirs}' has succeeded in role '{role}' for the period {key}, and this is '{ours}'. "),
                "If they are two jobs, give each a name of its own with {once}. \
                 If they are one, give both the same {entrypoint}",
            )
        })
    }
}
