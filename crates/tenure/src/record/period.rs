//! Finds the period of the calendar in which a moment lies. There is no clock here.

use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use jiff::civil::{DateTime, date};
use jiff::{SignedDuration, Span, Timestamp};

use super::duration;
use super::zone::Zone;
use crate::error::Error;

/// A Monday, so that periods of a week begin on one.
const ORIGIN: DateTime = date(1970, 1, 5).at(0, 0, 0, 0);
const HOUR: SignedDuration = SignedDuration::from_hours(1);

/// How long a period is.
///
/// ```
/// # use std::time::Duration;
/// # use tenure::{Once, Period};
/// let nightly = Once::per(Duration::from_secs(24 * 60 * 60), Some("UTC"))?;
/// let often = Once::per("15m".parse::<Period>()?, None)?;
/// let quarterly = Once::per(Period::Months(3), None)?;
/// # Ok::<(), tenure::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Period {
    /// So much time on the clock of the zone, in whole seconds. 24 hours are a day, also when the clocks change.
    Every(Duration),
    /// So many months of the calendar, counted from January.
    Months(u16),
}

impl From<Duration> for Period {
    fn from(length: Duration) -> Self {
        Self::Every(length)
    }
}

/// Reads a period as the command does, such as `15m`, `3mo` or `daily`.
impl FromStr for Period {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        period(text).map_err(|why| {
            Error::invalid(format!(
                "\"{}\" is not a period, such as 15m, day or 3mo ({why})",
                text.trim()
            ))
        })
    }
}

/// A duration, a number of months or years, or a word such as `day` or `daily`.
fn period(text: &str) -> Result<Period, String> {
    duration::refuse_capital_m(text)?;
    let text = text.trim().to_lowercase();
    let text = match text.trim_start_matches('@') {
        "daily" => "1 day".into(),
        word if !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphabetic()) => {
            format!("1 {}", word.trim_end_matches("ly"))
        }
        _ => text,
    };
    let months = text.parse::<Span>().ok().and_then(|span| {
        let count = i32::from(span.get_years()) * 12 + span.get_months();
        let is_whole = span.years(0).months(0).is_zero();
        u16::try_from(count)
            .ok()
            .filter(|count| is_whole && *count > 0)
    });
    months.map_or_else(
        || duration::positive(&text).map(Period::Every),
        |count| Ok(Period::Months(count)),
    )
}

impl Period {
    /// As a key has it, such as `1h` or `3mo`.
    pub(crate) fn length(self) -> String {
        match self {
            Self::Every(length) => {
                format!("{:#}", SignedDuration::try_from(length).unwrap_or_default())
            }
            Self::Months(count) => format!("{count}mo"),
        }
    }

    /// Each period begins `offset` later on the clock of the zone.
    pub(crate) fn around(
        self,
        now: Timestamp,
        zone: &Zone,
        offset: SignedDuration,
    ) -> Result<Range<Timestamp>, String> {
        let bounds = self.by_the_clock(now, zone, offset)?;
        // Clocks that have gone back can show a time before a start that has passed.
        match now < bounds.end {
            true => Ok(bounds),
            false => self.by_the_clock(bounds.end, zone, offset),
        }
    }

    /// No period of this kind is shorter, unless the clocks change.
    pub(crate) fn shortest(self) -> Duration {
        match self {
            Self::Every(length) => length,
            Self::Months(count) => Duration::from_secs(28 * 24 * 3600) * count.into(),
        }
    }

    fn by_the_clock(
        self,
        now: Timestamp,
        zone: &Zone,
        offset: SignedDuration,
    ) -> Result<Range<Timestamp>, String> {
        let bounds = match self {
            Self::Every(length) if length.is_zero() || length.subsec_nanos() != 0 => {
                return Err("a period is a whole number of seconds: choose 1s or more".into());
            }
            Self::Every(length) => SignedDuration::try_from(length)
                .ok()
                .and_then(|length| of_length(length, now, zone, offset)),
            Self::Months(count) => of_months(count.into(), now, zone, offset),
        };
        bounds.ok_or_else(|| "that period does not fit the calendar: choose another length".into())
    }
}

fn of_length(
    length: SignedDuration,
    now: Timestamp,
    zone: &Zone,
    offset: SignedDuration,
) -> Option<Range<Timestamp>> {
    let now = Timestamp::from_second(now.as_second()).ok()?;
    let on_clock = zone.on_clock(now);
    let into = on_clock
        .duration_since(ORIGIN.checked_add(offset).ok()?)
        .as_secs()
        .rem_euclid(length.as_secs());
    let into = SignedDuration::from_secs(into);
    // When the clocks go back, an hour comes twice, and each has its short periods.
    if length <= HOUR {
        let start = now.checked_sub(into).ok()?;
        return Some(start..start.checked_add(length).ok()?);
    }
    let start = on_clock.checked_sub(into).ok()?;
    Some(zone.moment_of(start)?..zone.moment_of(start.checked_add(length).ok()?)?)
}

fn of_months(
    count: i32,
    now: Timestamp,
    zone: &Zone,
    offset: SignedDuration,
) -> Option<Range<Timestamp>> {
    let start_of = |month: i32| {
        let (year, month) = (
            month.div_euclid(12).try_into().ok()?,
            (month.rem_euclid(12) + 1).try_into().ok()?,
        );
        zone.moment_of(
            DateTime::new(year, month, 1, 0, 0, 0, 0)
                .ok()?
                .checked_add(offset)
                .ok()?,
        )
    };
    let today = zone.on_clock(now).checked_sub(offset).ok()?;
    let month = i32::from(today.year()) * 12 + i32::from(today.month()) - 1;
    let first = month - month.checked_rem_euclid(count)?;
    Some(start_of(first)?..start_of(first + count)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In Berlin, where the clocks go forward on 30 March 2031 and back on 26 October.
    fn key(period: impl Into<Period>, now: &str) -> String {
        key_with(period, 0, now)
    }

    fn key_with(period: impl Into<Period>, minutes: i64, now: &str) -> String {
        let offset = SignedDuration::from_mins(minutes);
        let berlin = jiff::tz::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let (period, now) = (period.into(), now.parse().unwrap());
        let bounds = period.around(now, &Zone::of(&berlin), offset).unwrap();
        assert!(bounds.contains(&now));
        let next = period
            .around(bounds.end, &Zone::of(&berlin), offset)
            .unwrap();
        assert_eq!(next.start, bounds.end);
        format!("{}/{}", bounds.start, period.length())
    }

    fn hours(count: u64) -> Duration {
        Duration::from_secs(count * 3600)
    }

    #[test]
    fn a_day_is_a_day_when_the_clocks_change() {
        for now in ["2031-10-26T00:00+02:00", "2031-10-26T23:59:59.9+01:00"] {
            assert_eq!(key(hours(24), now), "2031-10-25T22:00:00Z/24h");
        }
        assert_eq!(
            key(hours(24), "2031-03-30T23:59+02:00"),
            "2031-03-29T23:00:00Z/24h"
        );
        assert_eq!(
            key(hours(24), "2031-03-31T00:00+02:00"),
            "2031-03-30T22:00:00Z/24h"
        );
    }

    #[test]
    fn a_repeated_hour_is_two_periods_and_longer_ones_follow_the_clock() {
        assert_eq!(
            key(hours(1), "2031-10-26T02:30+02:00"),
            "2031-10-26T00:00:00Z/1h"
        );
        assert_eq!(
            key(hours(1), "2031-10-26T02:30+01:00"),
            "2031-10-26T01:00:00Z/1h"
        );
        assert_eq!(
            key(hours(6), "2031-03-30T06:00+02:00"),
            "2031-03-30T04:00:00Z/6h"
        );
    }

    #[test]
    fn weeks_begin_on_monday_and_quarters_in_january() {
        assert_eq!(
            key(hours(168), "2031-05-11T23:00+02:00"),
            "2031-05-04T22:00:00Z/168h"
        );
        assert_eq!(
            key(Period::Months(3), "2031-06-30T23:00+02:00"),
            "2031-03-31T22:00:00Z/3mo"
        );
    }

    #[test]
    fn an_offset_moves_the_start_by_the_wall_clock() {
        for (period, minutes, now, expected) in [
            (
                "1d",
                22 * 60,
                "2031-10-26T21:59+01:00",
                "2031-10-25T20:00:00Z/24h",
            ),
            (
                "1d",
                22 * 60,
                "2031-10-26T22:00+01:00",
                "2031-10-26T21:00:00Z/24h",
            ),
            (
                "1d",
                150,
                "2031-10-26T02:10+01:00",
                "2031-10-26T00:30:00Z/24h",
            ),
            (
                "1h",
                15,
                "2031-05-06T10:14+02:00",
                "2031-05-06T07:15:00Z/1h",
            ),
            (
                "1mo",
                14 * 24 * 60,
                "2031-11-14T23:00+01:00",
                "2031-10-14T22:00:00Z/1mo",
            ),
        ] {
            assert_eq!(
                key_with(period.parse::<Period>().unwrap(), minutes, now),
                expected
            );
        }
    }

    #[test]
    fn a_period_of_nothing_is_refused() {
        for period in [
            Duration::ZERO.into(),
            Duration::from_millis(1500).into(),
            Period::Months(0),
        ] {
            assert!(
                period
                    .around(
                        Timestamp::UNIX_EPOCH,
                        &Zone::default(),
                        SignedDuration::ZERO
                    )
                    .is_err()
            );
        }
    }

    #[test]
    fn ordinary_spellings_of_a_period_agree() {
        for text in ["1d", "24h", " Day ", "daily", "@daily", "86400"] {
            assert_eq!(
                period(text),
                Ok(Duration::from_secs(86_400).into()),
                "{text}"
            );
        }
        for text in ["1y", "12 months", "Yearly"] {
            assert_eq!(period(text), Ok(Period::Months(12)), "{text}");
        }
        for text in ["", "0", "1 month 2 days", "often", "1M", " 3 M"] {
            assert!(period(text).is_err(), "{text}");
        }
    }
}
