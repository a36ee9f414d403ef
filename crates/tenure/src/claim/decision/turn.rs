//! Whose turn it is while a slot stays free, and when those ahead are passed over.

use std::ops::Range;
use std::time::Duration;

use crate::claim::slots::Judged;
use crate::record::ticket::Place;
use crate::store::backend::Pace;

/// Up to so many slots can be polled at a store's usual pace.
const SLOTS_PER_POLL: u16 = 100;
/// Far back in the queue, a standby's poll grows by the usual one for so many ahead of it.
const STANDBYS_PER_POLL: usize = 16;
const MAX_POLL_GROWTH: usize = 8;
const BETWEEN_CHECKS: Duration = Duration::from_secs(2);
/// The usual pulse, after which the first standby looks anyway.
const LONGEST_WAIT: Duration = Duration::from_secs(3);
/// On a slow share, a standby rests for up to so many times as long as it has looked.
pub(super) const REST_PER_LOOK: u32 = 4;

/// The times of a queue.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Delays {
    /// A standby near the front looks at the role at least this often.
    pub(crate) poll: Duration,
}

impl Delays {
    pub(crate) fn new(pace: Pace, slots: u16) -> Self {
        Self {
            poll: pace.poll * u32::from(slots.div_ceil(SLOTS_PER_POLL)),
        }
    }

    /// The polls of a crowd would take the processors from the one whose turn it is. An answer from
    /// any standby near the front keeps those behind it from being passed over.
    pub(crate) fn poll_behind(self, ahead: usize) -> Duration {
        self.poll * (ahead / STANDBYS_PER_POLL).clamp(1, MAX_POLL_GROWTH) as u32
    }

    /// So often a standby checks whether it has to leave.
    pub(crate) fn between_checks(self) -> Duration {
        BETWEEN_CHECKS.max(2 * self.poll)
    }

    /// However seldom the holder pulses.
    pub(crate) fn longest_wait(self) -> Duration {
        LONGEST_WAIT.max(2 * self.poll)
    }

    /// After this long with a free role and no sign from those ahead, a standby shows that it lives.
    pub(crate) fn answer(self) -> Duration {
        self.poll / 2
    }

    /// Long enough for a live standby near the front to notice a free role, and to answer.
    pub(crate) fn pass_over(self) -> Duration {
        self.poll + self.answer() + Duration::from_millis(625)
    }
}

/// What a claimant does about a free slot that is somebody else's turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Turn {
    /// Too early to say. Look again after this long.
    Wait(Duration),
    /// The same, but first show that we live, so that those behind do not pass us over with the others.
    Answer(Duration),
    /// Somebody ahead lives, or the queue is moving.
    Theirs,
    /// Those ahead are dead or stopped: take their tickets away, and claim.
    PassOver,
    /// They live, and yet do not claim. The queue must not wedge the role.
    GoAhead,
}

/// What a claimant has seen while a slot stayed free.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Vacancy(Option<Box<Sighting>>);

#[derive(Debug, PartialEq)]
struct Sighting {
    /// The slot, and the version of its record.
    free: (u16, Vec<u8>),
    ahead: Vec<Place>,
    since: Duration,
    quiet_since: Duration,
    looked_at: Duration,
    /// It tells a store that is slow from a claimant that was frozen.
    fastest_look: Duration,
}

impl Vacancy {
    /// What it becomes with a `look` at the record and the queue, and what that means.
    pub(crate) fn after(
        &self,
        free: &Judged,
        ahead: &[Place],
        delays: Delays,
        look: Range<Duration>,
    ) -> (Self, Turn) {
        let (now, before) = (look.end, self.of(free));
        let is_new = |place| before.is_some_and(|it| it.ahead.binary_search(place).is_err());
        let has_answered = ahead.iter().any(is_new);
        let quiet_before = before.filter(|_| !has_answered);
        // Time that we overslept does not count. It may hide a pause, during which nobody had to answer.
        let took = now.saturating_sub(look.start);
        let fastest_look = before.map_or(took, |it| it.fastest_look.min(took));
        let round = delays.answer() + delays.poll + (1 + REST_PER_LOOK) * fastest_look;
        let due = before.map_or(now, |it| it.looked_at + round);
        let overslept = now.saturating_sub(due);
        let seen = Sighting {
            free: (free.slot, free.seen.version.clone()),
            ahead: quiet_before.map_or(ahead, |it| &it.ahead).into(),
            since: before.map_or(now, |it| it.since + overslept),
            quiet_since: quiet_before.map_or(now, |it| it.quiet_since + overslept),
            looked_at: now,
            fastest_look,
        };
        let quiet = now.saturating_sub(seen.quiet_since);
        let again = delays
            .answer()
            .min(delays.pass_over().saturating_sub(quiet));
        // If we were frozen during the look, the slot may have been taken long since.
        let turn = if look.start.saturating_sub(seen.quiet_since) >= delays.pass_over() {
            Turn::PassOver
        } else if now.saturating_sub(seen.since) >= 3 * delays.pass_over() {
            Turn::GoAhead
        } else if has_answered || (self.0.is_some() && before.is_none()) {
            Turn::Theirs
        } else if quiet >= delays.answer() {
            Turn::Answer(again)
        } else {
            Turn::Wait(again)
        };
        (Self(Some(Box::new(seen))), turn)
    }

    fn of(&self, free: &Judged) -> Option<&Sighting> {
        (self.0.as_deref()).filter(|it| it.free.0 == free.slot && it.free.1 == free.seen.version)
    }

    /// Whether it is too early to do anything about this free slot but wait for those ahead.
    pub(crate) fn is_new(&self, free: &Judged, delays: Delays, now: Duration) -> bool {
        self.of(free).is_none() || self.age(now) < delays.answer()
    }

    /// How long the slot has been seen free.
    pub(crate) fn age(&self, now: Duration) -> Duration {
        self.0
            .as_ref()
            .map_or(Duration::ZERO, |seen| now.saturating_sub(seen.since))
    }
}
