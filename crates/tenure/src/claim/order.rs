//! Decides whose turn it is when a role is free. There is no I/O and no clock here.
//!
//! The queue is only advice: whatever is decided here, the record still admits one holder.

use std::ops::Range;
use std::time::Duration;

use crate::record::ticket::Place;
use crate::store::backend::Pace;

/// Up to so many slots can be polled at a store's usual pace.
const SLOTS_PER_POLL: u16 = 100;
/// Far back in the queue, a standby's poll grows by the usual one for so many ahead of it.
const STANDBYS_PER_POLL: usize = 16;
const MAX_POLL_GROWTH: usize = 8;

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
#[derive(Debug, Default)]
pub(crate) struct Vacancy(Option<Sighting>);

#[derive(Debug)]
struct Sighting {
    /// The slot, and the version of its record.
    free: (u16, Vec<u8>),
    ahead: Vec<Place>,
    since: Duration,
    quiet_since: Duration,
}

impl Vacancy {
    /// The record and the queue were read at some time during `look`.
    pub(crate) fn judge(
        &mut self,
        free: (u16, &[u8]),
        ahead: &[Place],
        delays: Delays,
        look: Range<Duration>,
    ) -> Turn {
        let now = look.end;
        let has_moved = self
            .0
            .take_if(|it| (it.free.0, &*it.free.1) != free)
            .is_some();
        let seen = self.0.get_or_insert_with(|| Sighting {
            free: (free.0, free.1.into()),
            ahead: ahead.into(),
            since: now,
            quiet_since: now,
        });
        let has_answered = ahead
            .iter()
            .any(|place| seen.ahead.binary_search(place).is_err());
        if has_answered {
            (seen.ahead, seen.quiet_since) = (ahead.into(), now);
        }
        let quiet = now.saturating_sub(seen.quiet_since);
        let again = delays
            .answer()
            .min(delays.pass_over().saturating_sub(quiet));
        // If we were frozen during the look, the slot may have been taken long since.
        if look.start.saturating_sub(seen.quiet_since) >= delays.pass_over() {
            Turn::PassOver
        } else if now.saturating_sub(seen.since) >= 3 * delays.pass_over() {
            Turn::GoAhead
        } else if has_moved || has_answered {
            Turn::Theirs
        } else if quiet >= delays.answer() {
            Turn::Answer(again)
        } else {
            Turn::Wait(again)
        }
    }

    /// Whether it is too early to do anything about this free slot but wait for those ahead.
    pub(crate) fn is_new(&self, free: (u16, &[u8]), delays: Delays, now: Duration) -> bool {
        let is_same = |it: &Sighting| (it.free.0, &*it.free.1) == free;
        !self.0.as_ref().is_some_and(is_same) || self.age(now) < delays.answer()
    }

    /// How long the slot has been seen free.
    pub(crate) fn age(&self, now: Duration) -> Duration {
        self.0
            .as_ref()
            .map_or(Duration::ZERO, |seen| now.saturating_sub(seen.since))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The turn after a look that took these milliseconds, with one standby ahead that has this beat.
    fn turn_after(vacancy: &mut Vacancy, look: Range<u64>, beat: u64) -> Turn {
        let ahead = Place {
            rank: 1,
            number: 1,
            id: "b".into(),
            slots: 1,
            beat,
        };
        let look = Duration::from_millis(look.start)..Duration::from_millis(look.end);
        vacancy.judge(
            (0, b"free"),
            &[ahead],
            Delays::new(Pace::DIRECTORY, 1),
            look,
        )
    }

    /// The turns after looks that took no time, each at a millisecond and with a beat.
    fn turns(looks: &[(u64, u64)]) -> Vec<Turn> {
        let mut vacancy = Vacancy::default();
        let turn = |&(now, beat): &(u64, u64)| turn_after(&mut vacancy, now..now, beat);
        looks.iter().map(turn).collect()
    }

    #[test]
    fn a_silent_standby_is_passed_over_after_a_second() {
        let ms = Duration::from_millis;
        let expected = [
            Turn::Wait(ms(125)),
            Turn::Answer(ms(125)),
            Turn::Answer(ms(1)),
            Turn::PassOver,
        ];
        assert_eq!(turns(&[(0, 0), (125, 0), (999, 0), (1000, 0)]), expected);
    }

    #[test]
    fn a_claimant_that_was_frozen_during_a_look_looks_again_before_it_passes_anybody_over() {
        let mut vacancy = Vacancy::default();
        let turns = [0..0, 10..1800, 1800..1801].map(|look| turn_after(&mut vacancy, look, 0));
        assert_eq!(turns[1..], [Turn::Answer(Duration::ZERO), Turn::PassOver]);
    }

    #[test]
    fn only_a_standby_far_back_polls_less_often() {
        let delays = Delays::new(Pace::DIRECTORY, 1);
        let polls = [0, 31, 32, 128, 100_000].map(|ahead| delays.poll_behind(ahead).as_millis());
        assert_eq!(polls, [250, 250, 500, 2000, 2000]);
    }

    #[test]
    fn one_that_answers_keeps_its_turn_but_cannot_wedge_the_role() {
        let turns = turns(&[(0, 0), (900, 1), (1800, 2), (2700, 3), (3000, 4)]);
        assert_eq!(
            turns[1..],
            [Turn::Theirs, Turn::Theirs, Turn::Theirs, Turn::GoAhead]
        );
    }
}
