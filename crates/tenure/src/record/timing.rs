use std::time::Duration;

use crate::error::Error;
use crate::sys::text::Span;

const MIN_TTL: Duration = Duration::from_millis(100);
const MAX_TTL: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const MIN_PULSE: Duration = Duration::from_millis(1);
const DEFAULT_TTL: Duration = Duration::from_secs(60);
const DEFAULT_PULSE: Duration = Duration::from_secs(3);

/// How long a silent holder keeps its role (the TTL), and how often it pulses.
///
/// The default is 60 s and 3 s. Both count in whole milliseconds.
///
/// ```
/// # use std::time::Duration;
/// # use tenure::Timing;
/// let timing = Timing::from_ttl(Duration::from_secs(10))?;
/// assert_eq!(timing.pulse(), Duration::from_millis(500));
/// assert!(Timing::new(Duration::from_secs(10), Duration::from_secs(9)).is_err());
/// # Ok::<(), tenure::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    ttl: Duration,
    pulse: Duration,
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

    /// Without a pulse, it has the usual one.
    pub(crate) fn checked(ttl: Duration, pulse: Option<Duration>) -> Result<Self, String> {
        let pulse = pulse.unwrap_or((ttl / 20).min(DEFAULT_PULSE));
        let (ttl, pulse) = (whole_millis(ttl), whole_millis(pulse));
        if !(MIN_TTL..=MAX_TTL).contains(&ttl) {
            return Err(format!(
                "a TTL of {} is impossible: choose one from 100ms to 30 days",
                Span(ttl)
            ));
        }
        if !(MIN_PULSE..=ttl / 3).contains(&pulse) {
            return Err(format!(
                "a pulse of {} is impossible with a TTL of {}: choose one from 1ms to a third of the TTL",
                Span(pulse),
                Span(ttl)
            ));
        }
        Ok(Self { ttl, pulse })
    }

    /// How long after its last pulse a holder may be replaced.
    pub fn ttl(self) -> Duration {
        self.ttl
    }

    /// The time between two pulses.
    pub fn pulse(self) -> Duration {
        self.pulse
    }

    /// How long a verified pulse lets the holder act. The rest of the TTL is the time to stop in.
    pub(crate) fn validity(self) -> Duration {
        self.ttl - self.ttl / 10
    }
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            ttl: DEFAULT_TTL,
            pulse: DEFAULT_PULSE,
        }
    }
}

/// Rivals read the timing from the record, so the holder must use exactly what that can say.
fn whole_millis(duration: Duration) -> Duration {
    Duration::new(duration.as_secs(), duration.subsec_millis() * 1_000_000)
}
