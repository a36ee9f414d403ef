//! The public constructors that check what a caller gives, and answer [`Error::Invalid`].
//!
//! Their rules are in `record/`, which knows no [`Error`] because errors describe records.

use std::str::FromStr;
use std::time::Duration;

use jiff::tz::TimeZone;

use super::Error;
use crate::record::once::Once;
use crate::record::period::Period;
use crate::record::role::Role;
use crate::record::timing::Timing;
use crate::record::zone::Zone;
use crate::sys::clock::{Clock, SystemClock};

impl Role {
    /// Checks a plain name: 1 to 63 ASCII letters, digits, `_` or `-`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it is empty, too long or has other characters.
    pub fn new(name: &str) -> Result<Self, Error> {
        Self::plain(name).map_err(Error::invalid)
    }

    /// Takes any printable text of up to 200 bytes, such as `deploy/prod` or `Büro 2`.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it is empty, too long or has a control character.
    pub fn named(name: &str) -> Result<Self, Error> {
        Self::any(name).map_err(Error::invalid)
    }
}

/// As [`Role::new`].
impl FromStr for Role {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::new(name)
    }
}

impl Timing {
    /// Checks a TTL and a pulse interval.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the TTL is from 100 ms to 30 days, and the pulse from 1 ms to a
    /// third of the TTL, so that one missed pulse does no harm.
    pub fn new(ttl: Duration, pulse: Duration) -> Result<Self, Error> {
        Self::checked(ttl, Some(pulse)).map_err(Error::invalid)
    }

    /// A TTL with its usual pulse: a twentieth of it, and at most 3 s.
    ///
    /// # Errors
    /// As for [`Timing::new`].
    pub fn from_ttl(ttl: Duration) -> Result<Self, Error> {
        Self::checked(ttl, None).map_err(Error::invalid)
    }
}

impl Once {
    /// Names the work by a key of up to 200 bytes of printable text. Letter case matters, since keys
    /// are often identifiers.
    ///
    /// # Errors
    /// [`Error::Invalid`] if it is empty, too long or has a control character.
    pub fn key(key: &str) -> Result<Self, Error> {
        Self::checked(key).map_err(Error::invalid)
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
        (period.around(now, &Zone::default())).map_err(Error::invalid)?;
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
        self.with_name(name).map_err(Error::invalid)
    }
}
