//! Decides what a claim does next: look at more, take a slot, wait, or give up. There is no I/O and no
//! clock here, and `tests.rs` is the specification.
//!
//! The queue is only advice: a record admits one holder, and the [bounds] decide how many records may.

pub(crate) mod bounds;
pub(super) mod line;
mod listing;
pub(super) mod terms;
#[cfg(test)]
mod tests;
pub(super) mod turn;

use std::time::Duration;

use super::circle::Circle;
use super::judge::{Reason, Verdict};
use super::slots::Judged;
use crate::record::dismissal::Dismissal;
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
    /// The first was not read, but is as this process has left it.
    pub(super) is_guessed: bool,
    /// How many slots may be in use.
    pub(super) extent: Option<u16>,
    /// The [`Line`] is from this round.
    pub(super) is_listed: bool,
    /// It has been rid of the tickets that are dead or have expired.
    pub(super) is_swept: bool,
    pub(super) key: Option<KeyState>,
    pub(super) pause: Option<Option<Pause>>,
    /// It is read with the pause.
    pub(super) dismissal: Option<Dismissal>,
    pub(super) circle: Option<Option<Circle>>,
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
    pub(super) last_tried: u16,
    /// A reading has shown holders beyond the first slot.
    pub(super) has_met_others: bool,
    /// When a standby next checks whether it has to leave.
    pub(super) next_check: Duration,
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
    Extent,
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
    /// Who is first of those ahead that admit at most so many.
    FirstTicket(u16),
    DeadTickets,
    /// Whether the holder waits, through others, for a tenure that this claim is inside.
    Circle,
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
    /// The ticket whose going should end the wait, and about how many are ahead.
    pub(super) behind: Option<(Place, usize)>,
    /// The slots whose change should end it.
    pub(super) watched: Vec<u16>,
    /// When to check next whether it has to leave, if that changes.
    pub(super) next_check: Option<Duration>,
}

/// What is in the way. [`Seen`] has the details.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Why {
    Held(u16),
    Queued,
    Paused,
    Key,
    Dismissed,
    Deadlock,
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
        if slots.len() < self.memory.slots_tried.max(1).into() {
            return Decision::Look(Look::NextSlot);
        }
        if self.seen.dismissal.is_some() {
            return Decision::Refuse(Why::Dismissed);
        }
        match self.about_role() {
            Decision::Wait(wait) if self.waits() => self.before_waiting(wait),
            decision => decision,
        }
    }

    fn about_role(&self) -> Decision {
        if let Some(look) = self.uncounted() {
            Decision::Look(look)
        } else if let Some(holder) = self.holder_in_the_way() {
            self.about_held(holder)
        } else if let Some(standby) = self.standby_in_the_way() {
            self.about_standby(standby)
        } else {
            let free = self.seen.slots.iter().find(|it| it.is_free());
            free.map_or(Decision::Look(Look::NextSlot), |it| self.about_free(it))
        }
    }

    /// Now and then a standby checks whether it was told to leave, or waits in a circle.
    fn before_waiting(&self, mut wait: Wait) -> Decision {
        let (is_due, delays) = (self.is_check_due(), self.terms.delays);
        match (&self.seen.pause, &self.seen.circle) {
            (None, _) if is_due => return Decision::Look(Look::Pause),
            (_, None) if is_due && self.terms.is_inside_any => return Decision::Look(Look::Circle),
            (_, Some(Some(_))) => return Decision::Refuse(Why::Deadlock),
            _ => {}
        }
        wait.next_check =
            (is_due || !self.memory.has_waited).then(|| self.now + delays.between_checks());
        wait.limit = wait.limit.min(delays.longest_wait());
        Decision::Wait(wait)
    }

    fn is_check_due(&self) -> bool {
        self.memory.has_waited && self.seen.began >= self.memory.next_check
    }

    /// The holders admit this claim. It goes in if they also admit all who are ahead.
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
        let can_check_queue = self.terms.pace.removes_ticket || self.line.own_names.is_empty();
        let checks_queue = is_first_try && can_check_queue && self.line.own_if_first().is_some();

        if !leaves_it_to_those_ahead && let Some(bar) = self.bar(checks_pause) {
            return bar;
        }
        if !checks_queue && self.must_list_at(free) {
            return Decision::Look(Look::Queue);
        }
        if !self.has_room_behind_the_queue() {
            let bar = self.bar(false).filter(|_| !leaves_it_to_those_ahead);
            return bar.unwrap_or_else(|| self.about_turn(free));
        }
        match self.slot_to_take() {
            Some(own) => self.bar(checks_pause).unwrap_or(Decision::Take(Take {
                slot: own.slot,
                passed_over: Vec::new(),
                checks_pause,
                checks_queue,
            })),
            None => Decision::Look(Look::NextSlot),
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

    /// It is the turn of those ahead, and no holder is in their way. That ends by itself, so no wait limit cuts it short.
    fn about_turn(&self, free: &Judged) -> Decision {
        let (ahead, delays) = (self.line.before(), self.terms.delays);
        let look = self.seen.began..self.now;
        let (vacancy, turn) = self.memory.vacancy.after(free, ahead, delays, look);
        let again = match turn {
            Turn::PassOver => return take(free.slot, ahead.into()),
            Turn::GoAhead => return take(free.slot, Vec::new()),
            Turn::Wait(again) | Turn::Answer(again) => again,
            Turn::Theirs => delays.answer(),
        };
        let names_the_first = match self.waits() {
            true => self.memory.awaited.is_none(),
            false => turn == Turn::Theirs,
        };
        let overtime = self.terms.gives_up_at.map(|it| self.now.saturating_sub(it));
        let is_old = overtime >= Some(delays.pass_over());
        let why = match &self.seen.first {
            None if names_the_first => return Decision::Look(Look::FirstTicket(u16::MAX)),
            // A crash, or a share's cache, can leave tickets that name nobody.
            Some(first) if !self.waits() && (first.is_some() || is_old) => {
                return Decision::Refuse(Why::Queued);
            }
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
        // Those behind may have missed a short pause, and taken our silence during it for death.
        let was_paused = self.memory.awaited == Some(Obstacle::Pause)
            && vacancy.age(self.now).is_zero()
            && self.answers_for_those_ahead();
        let answers = was_paused || matches!(turn, Turn::Answer(_));
        Decision::Wait(Wait {
            limit: again,
            why,
            vacancy,
            stands_by: true,
            writes_ticket: answers || self.line.is_due(self.now),
            behind: self.behind(ahead),
            ..Wait::default()
        })
    }

    /// The holders admit this claim, but not a standby that came first. That can last as long as they do,
    /// so a dead standby goes by the date of its ticket.
    fn about_standby(&self, standby: &Place) -> Decision {
        let (seen, ahead, waits) = (self.seen, self.line.before(), self.waits());
        let is_ours_to_sweep = ahead.last() == Some(standby) || self.line.is_due(self.now);
        let names_it = !waits || self.memory.awaited != Some(Obstacle::Queue);
        let why = seen.first.iter().flatten().next().map(|_| Why::Queued);
        if !seen.is_listed {
            Decision::Look(Look::Queue)
        } else if !seen.is_swept && (!waits || (self.is_check_due() && is_ours_to_sweep)) {
            Decision::Look(Look::DeadTickets)
        } else if seen.first.is_none() && names_it {
            Decision::Look(Look::FirstTicket(standby.slots))
        } else if !waits {
            Decision::Refuse(why.unwrap_or(Why::Held(self.held().next().map_or(0, |it| it.slot))))
        } else {
            let poll = self.terms.delays.poll_behind(ahead.len());
            let mut wait = Wait {
                limit: poll.min(self.until_any_may_free()),
                why,
                behind: self.behind(ahead),
                ..self.standing_by()
            };
            self.show_life(&mut wait);
            Decision::Wait(wait)
        }
    }

    /// The holders do not admit this claim, or it does not admit them.
    fn about_held(&self, nearest: &Judged) -> Decision {
        let (own, waits) = (self.terms.bound, self.waits());
        match self.seen.key {
            None if self.terms.has_key => return Decision::Look(Look::Key { may_write: waits }),
            Some(KeyState::Done(..)) => return Decision::Refuse(Why::Key),
            _ => {}
        }
        let is_run = |it: &Judged| it.seen.record().is_some_and(|it| it.supervised);
        let is_run = own.slots.min(own.of(nearest)) == 1 && self.held().any(is_run);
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
        if waits && nearest.is_watched() {
            self.show_life(&mut wait);
        }
        wait.limit = wait.limit.min(match waits {
            true => self.until_any_may_free(),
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
            true => self.line.before(),
            false => &[],
        };
        wait.behind = self.behind(ahead);
        let pulse_of = |it: &Judged| {
            it.seen
                .record()
                .map_or(terms.pulse, |it| it.liveness.pace().pulse())
        };
        let pulse = self.held().map(pulse_of).fold(Duration::MAX, Duration::min);
        // One that wants to be alone needs all to go, and the newest probably goes last.
        let newest = self
            .held()
            .max_by_key(|it| it.seen.record().map(|it| it.epoch));
        let watched = match terms.bound.slots {
            1 => Vec::from_iter(newest.map(|it| it.slot)),
            _ => Vec::from_iter(self.held().map(|it| it.slot)),
        };
        if let Some((_, position)) = wait.behind {
            wait.limit = terms.delays.poll_behind(position);
            if wait.limit == poll && !terms.pace.is_slowed_by_looks {
                wait.limit = pulse.min(poll);
            }
        } else if watched.len() > terms.pace.most_watched_slots.into() {
            wait.limit = poll;
        } else {
            (wait.limit, wait.watched) = (pulse, watched);
        }
        wait
    }

    fn behind(&self, ahead: &[Place]) -> Option<(Place, usize)> {
        let last = ahead.last()?.clone();
        Some((last, self.count_behind_holders().unwrap_or(ahead.len())))
    }

    /// Renews the ticket at every look while we watch a holder whom those behind us may know to be gone.
    /// They may have come before us with a lower priority, have read a further slot sooner, or never have
    /// seen the holder whose record is missing.
    fn show_life(&self, wait: &mut Wait) {
        let may_be_late = |it: &Judged| {
            self.line.outranks_any()
                || (self.answers_for_those_ahead() && (it.slot > 0 || it.seen.tenure().is_none()))
        };
        if self.held().any(|it| it.is_watched() && may_be_late(it)) {
            (wait.writes_ticket, wait.limit) = (true, wait.limit.min(self.terms.delays.poll));
        }
    }

    /// All of them may have died. Far back that is unlikely, and the writes of a crowd are costly.
    fn answers_for_those_ahead(&self) -> bool {
        self.terms.delays.poll_behind(self.line.before().len()) == self.terms.delays.poll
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

    /// Or until the wait is over.
    fn until_any_may_free(&self) -> Duration {
        self.held()
            .map(Judged::frees_in)
            .fold(self.wait_left(), Duration::min)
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
