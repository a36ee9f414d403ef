//! The claim loop, the same for every store and every caller: [look](look), [decide](super::decision)
//! and [act](act). It has I/O and no decisions.

mod act;
pub(super) mod confirm;
mod look;

use std::time::Duration;

use super::builder::Claim;
use super::decision::terms::Terms;
use super::decision::turn::Delays;
use super::decision::{Decision, Look, Memory, Obstacle, Seen, Situation};
use super::judge::OnCorrupt;
use super::queue::Queue;
use super::slots::Slots;
use crate::error::Error;
use crate::lease::held::{Lease, Pulse};
use crate::lease::inheritance::tenures_around;
use crate::record::Record;
use crate::record::history::Outcome;
use crate::record::key::{Part, Stem};
use crate::record::key_list::KeyState;
use crate::record::once::Key;
use crate::store::parts::RoleParts;
use crate::store::waiters::{Seat, Standing};
use crate::sys::clock::age;
use crate::sys::wakeup::Wakeup;

/// A ticket names at most so many of the tenures around its standby, besides those of its own claim.
const MAX_AROUND: usize = 16;

/// What a round of a claim comes to, unless that is a refusal.
pub(super) enum Step {
    Won(Lease),
    /// Begin the next round at the claimant's wakeup, or after this long.
    Wait(Duration),
}

pub(crate) struct Claimant {
    claim: Claim,
    terms: Terms,
    memory: Memory,
    parts: RoleParts,
    draft: Record,
    /// All that it has drawn. The first also names its attempt at its key, which is counted once.
    tokens: Vec<String>,
    /// Known once the role's time zone is.
    key: Option<Key>,
    /// The version of the role's pause when that was last read and not in force.
    ended_pause: Option<String>,
    /// Its first write can check all that a first round would read.
    may_guess: bool,
    /// The store knows it as the newest of those who supersede, or did so.
    has_superseded: bool,
    /// How the last work ended in the slot that it last wrote to.
    previous: Option<Outcome>,

    wakeup: Wakeup,
    /// Before the queue, so that what it staged is gone when the next standby wakes.
    slots: Slots,
    queue: Queue,
    /// Its place among the waiters of this process. After the queue, for the same reason.
    seat: Option<Seat>,
}

impl Claimant {
    pub(crate) fn new(claim: Claim, wakeup: Wakeup) -> Result<Self, Error> {
        let (draft, parts) = (claim.draft()?, claim.parts());
        let priority = (claim.wait_limit != Some(Duration::ZERO)).then_some(claim.priority);
        let (mut pace, now) = (claim.store.about.pace, parts.environment.clock.awake());
        // That there is no pause does not show that nobody has superseded it.
        pace.checks_claim &= !claim.supersedes;
        let mut queue = Queue::new(&parts, &draft, priority);
        queue.ticket.inside = [claim.inside.clone(), tenures_around(&claim.role)].concat();
        queue.ticket.inside.truncate(MAX_AROUND);
        // One that supersedes must be seen at once, and one of several roles waits for one at a time.
        let is_seated = priority.is_some() && !claim.supersedes && claim.with.is_empty();
        let seat = is_seated.then(|| {
            Seat::take(
                &claim.store,
                &parts.stem,
                queue.line.place.rank,
                &wakeup,
                &queue.ticket.inside,
            )
        });
        Ok(Self {
            seat,
            terms: Terms {
                bound: claim.bound,
                is_lock: claim.is_lock,
                is_inside_any: !queue.ticket.inside.is_empty(),
                has_key: claim.once.is_some(),
                reclaims: claim.policy.on_corrupt == OnCorrupt::Reclaim,
                ttl: draft.liveness.pace().ttl(),
                pulse: draft.liveness.pace().pulse(),
                gives_up_at: claim.wait_limit.and_then(|limit| now.checked_add(limit)),
                pace,
                delays: Delays::new(pace, 1),
            },
            memory: Memory::default(),
            slots: Slots::new(&parts, claim.take_witness),
            queue,
            may_guess: pace.checks_claim && claim.bound.slots == 1 && claim.once.is_none(),
            has_superseded: false,
            previous: None,

            tokens: vec![draft.token.clone()],
            key: None,
            ended_pause: None,
            claim,
            parts,
            draft,
            wakeup,
        })
    }

    /// Makes one round. It also pulses what the same claim has `won` already, and ends with
    /// [`Error::Lost`] once one of those is lost or asked to stop.
    pub(super) fn step(&mut self, won: &mut [Lease]) -> Result<Step, Error> {
        if self.claim.stop.is_requested() {
            return Err(Error::Stopped);
        }
        let inside = &mut self.queue.ticket.inside;
        inside.retain(|(stem, _)| won.iter().all(|it| Stem::of(it.role()) != *stem));
        inside.extend(
            won.iter()
                .map(|it| (Stem::of(it.role()), it.token().into())),
        );
        self.terms.is_inside_any = !inside.is_empty();
        won.iter_mut().try_for_each(keep)?;
        let limit = match self
            .held_back()
            .map_or_else(|| self.round(), |it| Ok(Step::Wait(it)))
        {
            Ok(Step::Wait(limit)) => limit,
            Err(error) => {
                let Some(limit) = self.terms.after_trouble(&error, &self.memory, self.now()) else {
                    return Err(error);
                };
                self.seat.iter().for_each(Seat::join);
                self.announce(Obstacle::Trouble, &error);
                limit
            }
            won => return won,
        };
        let limit = won
            .iter()
            .map(Lease::until_next_pulse)
            .fold(limit, Duration::min);
        self.memory.due_back = self.now().saturating_add(limit);
        Ok(Step::Wait(limit))
    }

    /// How long to wait without a round, while it is behind others of this process.
    fn held_back(&mut self) -> Option<Duration> {
        let left = Some(self.terms.wait_left(self.now())).filter(|it| !it.is_zero())?;
        let Standing::Back(news) = self.seat.as_ref()?.standing() else {
            return None;
        };
        if let Some((refusal, observer)) = news.zip(self.claim.on_wait.as_ref()) {
            (observer.0)(&Error::Held(refusal));
        }
        Some(left.min(self.terms.ttl))
    }

    /// Makes the earlier standbys leave, if the claim supersedes them and has not done so yet.
    pub(super) fn supersede(&mut self) -> Result<(), Error> {
        if self.claim.supersedes && !self.has_superseded {
            // A job that will not run must not take the place of one that would.
            let mut seen = Seen::default();
            self.look(Look::Key { may_write: true }, &mut seen)?;
            if seen.key.is_some_and(|it| it != KeyState::Open) {
                return Ok(());
            }
            let (id, standby) = (&self.queue.line.place.id, &self.queue.ticket.standby);
            self.parts.dismiss(|all| all.supersede(id, standby))?;
            self.has_superseded = true;
        }
        Ok(())
    }

    /// After a refusal for its key: if the call came in the last second of its period, goes on with the next.
    /// Says how long it is until that begins.
    pub(super) fn go_to_next_period(&mut self) -> Result<Option<Duration>, Error> {
        let Some(key) = self.key.take_if(|it| it.is_in_last_second()) else {
            return Ok(None);
        };
        let keys = self.claim.asked_for(&self.parts).keys(Part::Keys)?;
        Ok(key
            .next_period(keys.note_of(&key.text))
            .map(|(once, start)| {
                (self.claim.once, self.draft.key) = (Some(once), None);
                age(self.parts.environment.clock.wall(), start).min(Duration::from_secs(1))
            }))
    }

    /// Looks until there is a decision, and acts on it. It waits for nothing but the store's answers.
    fn round(&mut self) -> Result<Step, Error> {
        self.supersede()?;
        let mut seen = Seen {
            began: self.now(),
            ..Seen::default()
        };
        loop {
            let situation = Situation {
                terms: &self.terms,
                memory: &self.memory,
                line: &self.queue.line,
                seen: &seen,
                now: self.now(),
                wakeups: self.wakeup.count(),
            };
            let wakeups = situation.wakeups;
            match situation.decide() {
                Decision::Look(look) => self.look(look, &mut seen)?,
                Decision::Take(take) => return self.take(&take, &seen),
                Decision::Wait(wait) => return Ok(self.wait(wait, &seen, wakeups)),
                Decision::Refuse(why) => return Err(self.refuse(why, &seen)),
                Decision::BeginAgain => return Ok(Step::Wait(Duration::ZERO)),
            }
        }
    }

    pub(super) fn now(&self) -> Duration {
        self.parts.environment.clock.awake()
    }
}

fn keep(lease: &mut Lease) -> Result<(), Error> {
    match lease.until_next_pulse().is_zero().then(|| lease.pulse()) {
        Some(Pulse::Lost(why)) => Err(why),
        _ if lease.asked_to_stop() => lease
            .state
            .note(Err(Error::lost(lease.role(), "it was asked to stop"))),
        _ => Ok(()),
    }
}
