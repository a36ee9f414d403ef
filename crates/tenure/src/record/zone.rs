//! A time zone as a store keeps it, so that a machine without zone data can follow it. No I/O.

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// The changes of the clocks are kept from 1970 until 2200.
const LAST_SECOND: i64 = 7_258_118_400;
const DAY: SignedDuration = SignedDuration::from_hours(24);

/// The default is UTC.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) struct Zone {
    name: Option<String>,
    /// From which second each offset from UTC holds, in order.
    offsets: Vec<(i64, i32)>,
}

impl Zone {
    pub(crate) fn of(zone: &TimeZone) -> Self {
        let first = (0, zone.to_offset(Timestamp::UNIX_EPOCH).seconds());
        let changes = zone.following(Timestamp::UNIX_EPOCH);
        let changes = changes.map(|it| (it.timestamp().as_second(), it.offset().seconds()));
        let changes = changes.take_while(|it| it.0 < LAST_SECOND);
        Self {
            name: zone.iana_name().map(str::to_owned),
            offsets: [first].into_iter().chain(changes).collect(),
        }
    }

    /// Whether the two are one zone, though perhaps from different editions of the zone data.
    pub(crate) fn has_name_of(&self, other: &Self) -> bool {
        self.name.is_some() && self.name == other.name
    }

    fn offset_at(&self, time: Timestamp) -> Offset {
        let passed = self.offsets.partition_point(|it| it.0 <= time.as_second());
        let seconds = self.offsets.get(passed.saturating_sub(1));
        Offset::from_seconds(seconds.map_or(0, |it| it.1)).unwrap_or(Offset::UTC)
    }

    pub(crate) fn on_clock(&self, time: Timestamp) -> DateTime {
        self.offset_at(time).to_datetime(time)
    }

    /// When the clocks first show this. If they skip it, when they would have.
    pub(crate) fn moment_of(&self, on_clock: DateTime) -> Option<Timestamp> {
        let roughly = Offset::UTC.to_timestamp(on_clock).ok()?;
        let by_offset_at = |time: Result<Timestamp, _>| {
            let offset = self.offset_at(time.unwrap_or(roughly));
            offset.to_timestamp(on_clock).ok()
        };
        let before = by_offset_at(roughly.checked_sub(DAY))?;
        let after = by_offset_at(roughly.checked_add(DAY))?;
        let shown = [before, after].into_iter();
        shown.min_by_key(|time| self.on_clock(*time) != on_clock)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_tells_the_time_as_the_zone_does_around_every_change() {
        for rule in [
            "GMT0BST,M3.5.0/1,M10.5.0",
            "<-04>4<-03>,M9.1.6/24,M4.1.6/24",
        ] {
            let real = TimeZone::posix(rule).unwrap();
            let zone = Zone::of(&real);
            assert!(zone.offsets.len() > 400);
            for (change, _) in &zone.offsets[1..] {
                for half_hours in -4..=4 {
                    let time = Timestamp::from_second(change + half_hours * 1800).unwrap();
                    assert_eq!(zone.on_clock(time), real.to_datetime(time));
                    let on_clock = zone.on_clock(time - DAY) + DAY;
                    assert_eq!(zone.moment_of(on_clock), real.to_timestamp(on_clock).ok());
                }
            }
        }
    }
}
