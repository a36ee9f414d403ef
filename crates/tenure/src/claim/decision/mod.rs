//! Decides what a claim does next: look at more, take a slot, wait, or give up. There is no I/O and no
//! clock here, and `tests.rs` is the specification.
//!
//! The queue is only advice: whatever is decided here, a record still admits one holder.

pub(super) mod line;
mod listing;
pub(super) mod terms;
#[cfg(test)]
mod tests;
pub(super) mod turn;

use std::ops::Range;
use std::time::Duration;

use super::judge::{Reason, Verdict};
use super::slots::Judged;
use crate::record::holder::Holder;
use crate::record::key_list::KeyState;
use crate::record::pause::Pause;
use crate::record::ticket::Place;
use crate::store::interface::Content;
use line::Line;
use terms::Terms;
use turn::{Turn, Vacancy};

/// What one round of looking has shown so far. `None` is what has not been looked at.
#[derive(Default)]
pub(super) struct Seen {
    pub(super) began: Duration,
    /// The first slots, in order.
    pub(super) slots: Vec<Judged>,
    /// The [`Line`] is from this round.
    pub(super) is_listed: bool,
    pub(super) key: Option<KeyState>,
    pub(super) pause: Option<Option<Pause>>,
    pub(super) is_still_free: Option<bool>,
    pub(super) is_inside_holder: Option<bool>,
    /// The first of those ahead whose ticket can be read.
    pub(super) first: Option<Option<Holder>>,
}

impl Seen {
    pub(super) fn add_slot(&mut self, judged: Judged, line: &mut Line) {
        if let Some(record) = judged.seen.record().filter(|_| self.is_listed) {
            line.note_served(record);
        }
        self.slots.push(judged);
    }

    pub(super) fn note_listing(&mut self, line: &mut Line) {
        self.is_listed = true;
        let records = self.slots.iter().filter_map(|it| it.seen.record());
        records.for_each(|it| line.note_served(it));
        // Whoever has left the queue since may have taken a slot that would then be counted twice.
        if line.place.slots > 1 && !line.before().is_empty() {
            self.slots
                .truncate(self.slots.iter().take_while(|it| !it.is_free()).count());
        }
    }
}

/// What a claimant remembers from earlier rounds, beside its [`Line`].
#[derive(Default)]
pub(super) struct Memory {
    pub(super) vacancy: Vacancy,
    /// What it last said that it waits for.
    pub(super) awaited: Option<Obstacle>,
    pub(super) has_waited: bool,
    /// How many races were lost in a row, and since when.
    pub(super) races: Option<(u32, Duration)>,
    /// A write of ours may have landed in any slot below this.
    pub(super) slots_tried: u16,
    /// How many wakeups the last listing has answered.
    pub(super) wakeups: u64,
    /// When the last wait should have ended.
    pub(super) due_back: Duration,
}

/// What a claimant waits for.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Obstacle {
    Tenure(String),
    Damage,
    Pause,
    Queue,
    Trouble,
}

#[derive(Debug, PartialEq)]
pub(super) enum Decision {
    Look(Look),
    Take(Take),
    Wait(Wait),
    /// The claim ends. For a key that is done, that is a skip.
    Refuse(Why),
    /// What was seen is out of date.
    BeginAgain,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Look {
    NextSlot,
    /// A claim that is about to be refused must not store a time zone.
    Key {
        may_write: bool,
    },
    Pause,
    Queue,
    /// Whether the free slot is still as it was.
    SlotAgain,
    /// Whether the holder is a `tenure run` above this process, which would wait for us as we do for it.
    Ancestors,
    /// Who is first of those ahead for this slot.
    FirstTicket(u16),
}

#[derive(Debug, PartialEq)]
pub(super) struct Take {
    pub(super) slot: u16,
    /// Their tickets go.
    pub(super) passed_over: Vec<Place>,
    /// The store checks in the claim's own write that there is no pause, or that nobody is ahead.
    pub(super) checks_pause: bool,
    pub(super) checks_queue: bool,
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Wait {
    pub(super) limit: Duration,
    /// What to tell the caller, if that is known.
    pub(super) why: Option<Why>,
    pub(super) vacancy: Vacancy,
    /// It waits as a standby, and not only for an answer that it does not have yet.
    pub(super) stands_by: bool,
    pub(super) writes_ticket: bool,
    /// All who were ahead at the last listing count as served.
    pub(super) moves_up: bool,
    /// The ticket and the slots whose change should end the wait.
    pub(super) behind: Option<Place>,
    pub(super) watched: Range<u16>,
}

/// What is in the way. [`Seen`] has the details.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Why {
    Held(u16),
    Queued,
    Paused,
    Key,
}

/// All that a decision rests on.
pub(super) struct Situation<'a> {
    pub(super) terms: &'a Terms,
    pub(super) memory: &'a Memory,
    pub(super) line: &'a Line,
    pub(super) seen: &'a Seen,
    pub(super) now: Duration,
    pub(super) wakeups: u64,
}

impl Situation<'_> {
    pub(super) fn decide(&self) -> Decision {
        let slots = &self.seen.slots;
        // A record of ours keeps everybody else out, so it is finished or given back whatever else holds.
        let is_ours = |it: &&Judged| it.verdict == Verdict::Claim(Reason::OwnToken);
        if let Some(own) = slots.iter().find(is_ours) {
            return take(own.slot, Vec::new());
        }
        match slots.iter().find(|it| it.is_free()) {
            _ if slots.len() < self.memory.slots_tried.into() => Decision::Look(Look::NextSlot),
            Some(free) => self.about_free(free),
            None => self
                .nearest_to_free()
                .map_or(Decision::Look(Look::NextSlot), |it| self.about_held(it)),
        }
    }

    /// Once all slots have been read, the one that may come free first.
    fn nearest_to_free(&self) -> Option<&Judged> {
        let all = (!self.has_unread_slots()).then_some(&self.seen.slots)?;
        all.iter()
            .min_by_key(|it| (!it.is_watched(), self.is_hopeless(it), it.frees_in()))
    }

    /// With *f* free slots, the first *f* in line may each take one.
    fn about_free(&self, free: &Judged) -> Decision {
        // A handover should not make every standby read the pause and the keys.
        let leaves_it_to_those_ahead = self.memory.has_waited
            && self.waits()
            && self.memory.awaited != Some(Obstacle::Pause)
            && self
                .memory
                .vacancy
                .is_new(free, self.terms.delays, self.now);
        let is_first_try = self.terms.pace.checks_claim && self.memory.races.is_none();
        let checks_pause = is_first_try && self.memory.awaited != Some(Obstacle::Pause);
        let checks_queue = is_first_try && self.line.own_if_first().is_some();

        if !leaves_it_to_those_ahead && let Some(bar) = self.bar(checks_pause) {
            return bar;
        }
        if !checks_queue && self.must_list_at(free) {
            return Decision::Look(Look::Queue);
        }
        let all_free = self.seen.slots.iter().filter(|it| it.is_free());
        match self.line.slot_left_over(all_free.map(|it| it.slot)) {
            Some(slot) => self.bar(checks_pause).unwrap_or(Decision::Take(Take {
                slot,
                passed_over: Vec::new(),
                checks_pause,
                checks_queue,
            })),
            None if self.has_unread_slots() => Decision::Look(Look::NextSlot),
            None if leaves_it_to_those_ahead => self.about_turn(free),
            None => self.bar(false).unwrap_or_else(|| self.about_turn(free)),
        }
    }

    /// What keeps a claimant from a free slot, apart from the queue. The key is read after the record,
    /// so that the last attempt's success is seen if its release was.
    fn bar(&self, store_checks_pause: bool) -> Option<Decision> {
        let seen = self.seen;
        Some(match (&seen.key, seen.is_still_free, &seen.pause) {
            (None, ..) if self.terms.has_key => Decision::Look(Look::Key { may_write: true }),
            (Some(KeyState::Done(..)), ..) => Decision::Refuse(Why::Key),
            // Attempts are used up only once the last has ended, and it may have begun meanwhile.
            (Some(KeyState::UsedUp(..)), None, _) => Decision::Look(Look::SlotAgain),
            (Some(KeyState::UsedUp(..)), Some(false), _) => Decision::BeginAgain,
            (Some(KeyState::UsedUp(..)), Some(true), _) => Decision::Refuse(Why::Key),
            (.., None) if store_checks_pause => return None,
            (.., None) => Decision::Look(Look::Pause),
            (.., Some(None)) => return None,
            _ if !self.waits() => Decision::Refuse(Why::Paused),
            _ if self.must_list_to_keep_place() => Decision::Look(Look::Queue),
            _ => Decision::Wait(Wait {
                limit: (self.terms.delays.poll.min(self.terms.pulse)).min(self.wait_left()),
                why: Some(Why::Paused),
                ..self.standing_by()
            }),
        })
    }

    /// Every free slot is somebody else's turn. That ends by itself, so no wait limit cuts it short.
    fn about_turn(&self, free: &Judged) -> Decision {
        let (ahead, delays) = (self.line.ahead(free.slot), self.terms.delays);
        let look = self.seen.began..self.now;
        let (vacancy, turn) = self.memory.vacancy.after(free, &ahead, delays, look);
        let again = match turn {
            Turn::PassOver => return take(free.slot, ahead),
            Turn::GoAhead => return take(free.slot, Vec::new()),
            Turn::Wait(again) | Turn::Answer(again) => again,
            Turn::Theirs => delays.answer(),
        };
        let names_the_first = match self.waits() {
            true => self.memory.awaited.is_none(),
            false => turn == Turn::Theirs,
        };
        let why = match &self.seen.first {
            None if names_the_first => return Decision::Look(Look::FirstTicket(free.slot)),
            Some(Some(_)) if !self.waits() => return Decision::Refuse(Why::Queued),
            first => first.iter().flatten().next().map(|_| Why::Queued),
        };
        if !self.waits() {
            // The first usually claims within milliseconds.
            let soon = (vacancy.age(self.now) / 2).max(Duration::from_millis(2));
            return Decision::Wait(Wait {
                limit: again.min(soon),
                vacancy,
                ..Wait::default()
            });
        }
        Decision::Wait(Wait {
            limit: again,
            why,
            vacancy,
            stands_by: true,
            writes_ticket: matches!(turn, Turn::Answer(_)) || self.line.is_due(self.now),
            behind: ahead.last().cloned(),
            ..Wait::default()
        })
    }

    /// No slot is free.
    fn about_held(&self, nearest: &Judged) -> Decision {
        let (slots, waits) = (&self.seen.slots, self.waits());
        match self.seen.key {
            None if self.terms.has_key => return Decision::Look(Look::Key { may_write: waits }),
            Some(KeyState::Done(..)) => return Decision::Refuse(Why::Key),
            _ => {}
        }
        let is_run = slots.len() == 1 && nearest.seen.record().is_some_and(|it| it.supervised);
        if is_run && !self.memory.has_waited && self.seen.is_inside_holder.is_none() {
            return Decision::Look(Look::Ancestors);
        }
        // A watch ends by itself, so no wait limit cuts it short. But each new holder would begin it again.
        let goes_on = waits || (nearest.is_watched() && !self.has_changed_hands());
        if !goes_on || self.is_hopeless(nearest) || self.seen.is_inside_holder == Some(true) {
            return Decision::Refuse(Why::Held(nearest.slot));
        }
        if waits && self.must_list_to_keep_place() {
            return Decision::Look(Look::Queue);
        }
        let mut wait = self.behind_holders();
        wait.why = Some(Why::Held(nearest.slot));
        // Those whom our priority has put behind us have watched longer, and may be waiting for us already.
        if waits && nearest.is_watched() && self.line.outranks_any() {
            (wait.writes_ticket, wait.limit) = (true, wait.limit.min(self.terms.delays.poll));
        }
        wait.limit = wait.limit.min(match waits {
            true => (slots.iter().map(Judged::frees_in)).fold(self.wait_left(), Duration::min),
            false => nearest.frees_in(),
        });
        Decision::Wait(wait)
    }

    /// Only the first in line watches a slot, and each other the ticket before its own. So a handover
    /// wakes one standby.
    fn behind_holders(&self) -> Wait {
        let (terms, poll) = (self.terms, self.terms.delays.poll);
        let mut wait = self.standing_by();
        let ahead = match self.waits() && !wait.moves_up {
            true => self.line.ahead(0),
            false => Vec::new(),
        };
        let first_own_slot = ahead.iter().map(|place| place.slots).max().unwrap_or(0);
        wait.behind = ahead.last().cloned();
        if terms.slots > terms.pace.most_watched_slots {
            wait.limit = poll;
        } else if first_own_slot >= terms.slots && terms.pace.is_slowed_by_looks {
            let position = self.count_behind_holders().unwrap_or(ahead.len());
            wait.limit = terms.delays.poll_behind(position);
        } else {
            let records = self.seen.slots.iter().map(|it| it.seen.record());
            let pulses = records.map(|it| it.map_or(terms.pulse, |it| it.liveness.pace().pulse()));
            let longest = if first_own_slot > 0 {
                poll
            } else {
                Duration::MAX
            };
            wait.limit = pulses.fold(longest, Duration::min);
            wait.watched = first_own_slot.min(terms.slots)..terms.slots;
        }
        wait
    }

    fn standing_by(&self) -> Wait {
        Wait {
            stands_by: true,
            writes_ticket: self.waits() && self.line.is_due(self.now),
            moves_up: self.is_next(),
            ..Wait::default()
        }
    }

    /// Whether only a person can free the slot.
    fn is_hopeless(&self, judged: &Judged) -> bool {
        matches!(&judged.seen.content, Content::Unjudgeable(damage) if !(self.terms.reclaims && damage.replaceable))
    }

    fn has_unread_slots(&self) -> bool {
        self.seen.slots.len() < self.terms.slots.into()
    }

    fn wait_left(&self) -> Duration {
        self.terms.wait_left(self.now)
    }

    fn waits(&self) -> bool {
        !self.wait_left().is_zero()
    }
}

fn take(slot: u16, passed_over: Vec<Place>) -> Decision {
    Decision::Take(Take {
        slot,
        passed_over,
        checks_pause: false,
        checks_queue: false,
    })
}
