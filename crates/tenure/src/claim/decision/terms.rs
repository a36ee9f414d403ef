//! What a claim asks for, and what follows from that when things go wrong.

use std::time::Duration;

use super::Memory;
use super::bounds::Bound;
use super::turn::{Delays, REST_PER_LOOK};
use crate::error::Error;
use crate::store::backend::Pace;

/// How soon a standby tries again after trouble, at the latest.
const RETRY_TROUBLE: Duration = Duration::from_secs(1);
const SLOW_LOOK: Duration = Duration::from_millis(50);
const LONGEST_REST: Duration = Duration::from_secs(2);
/// A claimant that only ever loses races gives up after this many, and after this long. That
/// outlasts the wait for a Neo.mjs process that died inside the guard.
const MAX_RACES: u32 = 8;
const MAX_RACING: Duration = Duration::from_secs(15);
const AFTER_MANY_RACES: Duration = Duration::from_millis(20);

pub(crate) struct Terms {
    pub(crate) bound: Bound,
    /// It is one of [`crate::locks`], which has no slots.
    pub(crate) is_lock: bool,
    /// Some tenure cannot end while it waits.
    pub(crate) is_inside_any: bool,
    pub(crate) has_key: bool,
    /// It may replace a damaged record.
    pub(crate) reclaims: bool,
    pub(crate) ttl: Duration,
    pub(crate) pulse: Duration,
    /// `None` waits for ever.
    pub(crate) gives_up_at: Option<Duration>,
    pub(crate) pace: Pace,
    pub(crate) delays: Delays,
}

impl Terms {
    pub(crate) fn wait_left(&self, now: Duration) -> Duration {
        (self.gives_up_at).map_or(Duration::MAX, |end| end.saturating_sub(now))
    }

    /// How long to wait before trying again, unless the error ends the claim. Once the store has
    /// worked, whatever goes wrong is no mistake of the caller's.
    pub(in crate::claim) fn after_trouble(
        &self,
        error: &Error,
        memory: &Memory,
        now: Duration,
    ) -> Option<Duration> {
        use Error::{AlreadyDone, Held, Invalid, Lost};
        let is_answer = matches!(
            error,
            Held(_) | AlreadyDone { .. } | Invalid { .. } | Lost { .. }
        );
        let left = self.wait_left(now);
        let outlasts = !is_answer && !left.is_zero() && (memory.has_waited || error.is_passing());
        outlasts.then(|| RETRY_TROUBLE.min(self.pulse).min(left))
    }

    /// Standbys that poll a slow share without rest leave it no time for the one whose turn it is.
    pub(crate) fn rest_after(&self, look: Duration, now: Duration) -> Duration {
        match look >= SLOW_LOOK && self.pace.is_slowed_by_looks {
            true => (REST_PER_LOOK * look)
                .min(self.ttl / 5)
                .min(LONGEST_REST)
                .min(self.wait_left(now)),
            false => Duration::ZERO,
        }
    }
}

/// How long to wait after losing so many races within that time, unless it is time to give up.
pub(crate) fn after_races(lost: u32, within: Duration) -> Option<Duration> {
    match lost >= MAX_RACES {
        true => (within < MAX_RACING).then_some(AFTER_MANY_RACES),
        false => Some(Duration::ZERO),
    }
}
