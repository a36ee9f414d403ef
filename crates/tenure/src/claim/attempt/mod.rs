//! The claim loop, the same for every store and every caller: look, then take a slot, wait or refuse.

mod free_slot;
mod held_slots;
mod pause_and_key;
mod place;

use std::time::Duration;

use super::builder::Claim;
use super::judge::Verdict;
use super::order::{Delays, Vacancy};
use super::queue::Queue;
use super::refusals::Request;
use super::slots::Slots;
use crate::error::Error;
use crate::lease::held::Lease;
use crate::record::Record;
use crate::record::key::token_in;
use crate::record::once::Key;
use crate::store::parts::RoleParts;
use crate::sys::wakeup::Wakeup;

/// How soon a standby tries again after trouble, at the latest.
const RETRY_TROUBLE: Duration = Duration::from_secs(1);
const SLOW_LOOK: Duration = Duration::from_millis(50);
const LONGEST_REST: Duration = Duration::from_secs(2);

/// What a step of a claim comes to, unless that is a refusal.
pub(crate) enum Step {
    Won(Lease),
    /// Take the next step at the claimant's wakeup, or after this long.
    Wait(Duration),
}

/// What a claimant waits for, to tell the observer of each only once.
#[derive(PartialEq)]
enum Obstacle {
    Tenure(String),
    Damage,
    Pause,
    Queue,
    Trouble,
}

pub(crate) struct Claimant {
    claim: Claim,
    parts: RoleParts,
    draft: Record,
    /// Known once the role's time zone is.
    key: Option<Key>,
    /// Names this claim's attempt at its key, which is counted once however often the role is given back.
    attempt: String,
    /// The version of the role's pause when that was last read and not in force.
    ended_pause: Option<String>,
    pub(crate) wakeup: Wakeup,
    /// Before the queue, so that what it staged is gone when the next standby wakes.
    slots: Slots,
    queue: Queue,
    delays: Delays,
    vacancy: Vacancy,
    began: Duration,
    /// The count of the wakeup at the last listing, and when the present wait should end.
    listed: (u64, Duration),
    is_listed_in_this_step: bool,
    /// The store has worked, so whatever goes wrong from now on is no mistake of the caller's.
    has_waited: bool,
    /// How many races were lost in a row, and since when.
    races: Option<(u32, Duration)>,
    announced: Option<Obstacle>,
}

impl Claim {
    /// Claims the role.
    ///
    /// A live holder is left untouched. Even a claim that does not wait may first watch a doubtful
    /// record, usually for two of its pulses and for at most its TTL, or a silent standby for a moment.
    ///
    /// A claim that waits outlasts any trouble with the store, unless that shows a mistake at the first attempt.
    ///
    /// # Errors
    /// [`Error::Held`] says what is in the way. [`Error::Unjudgeable`], [`Error::Unverified`] and the
    /// errors of the store say why it is not known whether there is a holder. [`Error::Stopped`]
    /// follows a [`Stop`](crate::Stop), and [`Error::AlreadyDone`] a success with the same [key](Claim::once).
    pub fn acquire(self) -> Result<Lease, Error> {
        let wakeup = self.stop.wakeup();
        Claimant::new(self, wakeup)?.finish(|| false)
    }
}

impl Claimant {
    pub(crate) fn new(claim: Claim, wakeup: Wakeup) -> Result<Self, Error> {
        let (draft, parts) = (claim.draft()?, claim.parts());
        let priority = (claim.wait_limit != Some(Duration::ZERO)).then_some(claim.priority);
        Ok(Self {
            slots: Slots::new(&parts, claim.slots, claim.take_witness),
            queue: Queue::new(&parts, &draft, priority, claim.slots),
            delays: Delays::new(claim.store.backend.pace(), claim.slots),
            vacancy: Vacancy::default(),
            began: parts.environment.clock.awake(),
            listed: (0, Duration::ZERO),
            is_listed_in_this_step: false,
            has_waited: false,
            races: None,
            announced: None,
            key: None,
            attempt: draft.token.clone(),
            ended_pause: None,
            claim,
            parts,
            draft,
            wakeup,
        })
    }

    /// Takes steps on this thread until there is an answer.
    pub(crate) fn finish(mut self, is_cancelled: impl Fn() -> bool) -> Result<Lease, Error> {
        while !self.claim.stop.is_requested() && !is_cancelled() {
            match self.step()? {
                Step::Won(lease) => return Ok(lease),
                Step::Wait(Duration::ZERO) => {}
                Step::Wait(limit) => self.parts.environment.clock.wait(&self.wakeup, limit),
            }
        }
        Err(Error::Stopped)
    }

    /// Looks once, and acts on what it sees. It waits for nothing but the store's answers.
    pub(crate) fn step(&mut self) -> Result<Step, Error> {
        self.is_listed_in_this_step = false;
        let began = self.now();
        let step = match self.look_and_act(began) {
            Err(trouble) if self.outlasts(&trouble) => {
                self.announce(Obstacle::Trouble, &trouble);
                let pause = RETRY_TROUBLE.min(self.draft.liveness.pace().pulse());
                Step::Wait(pause.min(self.wait_left()))
            }
            Ok(Step::Wait(limit)) if self.has_waited && self.races.is_none() => {
                Step::Wait(limit.max(self.rest_after(began)))
            }
            step => step?,
        };
        if let Step::Wait(limit) = step {
            self.listed.1 = self.now().saturating_add(limit);
        }
        Ok(step)
    }

    /// Standbys that poll a slow share without rest leave it no time for the one whose turn it is.
    fn rest_after(&self, began: Duration) -> Duration {
        let took = self.now().saturating_sub(began);
        if took < SLOW_LOOK || self.claim.store.path().is_none() {
            return Duration::ZERO;
        }
        let longest = self.draft.liveness.pace().ttl() / 5;
        (4 * took)
            .min(longest)
            .min(LONGEST_REST)
            .min(self.wait_left())
    }

    fn outlasts(&self, error: &Error) -> bool {
        let is_answer = matches!(
            error,
            Error::Held(_) | Error::AlreadyDone { .. } | Error::Invalid { .. } | Error::Lost { .. }
        );
        !is_answer && !self.wait_left().is_zero() && (self.has_waited || error.is_passing())
    }

    fn look_and_act(&mut self, began: Duration) -> Result<Step, Error> {
        let (mut taken, mut contested, mut has_heeded) = (Vec::new(), None, false);
        self.slots.begin_round()?;
        for slot in 0..self.claim.slots {
            let judged =
                self.slots
                    .judge(slot, self.claim.policy, &token_in(slot, &self.draft.token))?;
            if !matches!(judged.verdict, Verdict::Claim(_)) {
                taken.push(judged);
                continue;
            }
            if !has_heeded && !self.leaves_it_to_those_ahead(&judged, &taken) {
                has_heeded = true;
                // After the record, so that the last attempt's success is seen if its release was.
                if let Some(step) = self.heed_key(Some(&judged))? {
                    return Ok(step);
                }
                if !self.leaves_pause_to_the_claim(&judged, &taken)
                    && let Some(step) = self.heed_pause()?
                {
                    return Ok(step);
                }
            }
            match self.ahead_for(&judged, &taken) {
                ahead if ahead.is_empty() => return self.take(&judged),
                ahead => drop(contested.get_or_insert((judged, ahead))),
            }
        }
        match contested {
            Some((free, ahead)) => self.await_turn(&free, &ahead, began),
            None => self.await_holders(&taken),
        }
    }

    fn wait(&mut self, obstacle: Obstacle, refusal: &Error, limit: Duration) -> Step {
        (self.has_waited, self.races) = (true, None);
        self.announce(obstacle, refusal);
        Step::Wait(limit)
    }

    fn poll(&self) -> Duration {
        self.delays.poll.min(self.draft.liveness.pace().pulse())
    }

    fn now(&self) -> Duration {
        self.parts.environment.clock.awake()
    }

    fn wait_left(&self) -> Duration {
        let waited = self.now().saturating_sub(self.began);
        self.claim
            .wait_limit
            .map_or(Duration::MAX, |limit| limit.saturating_sub(waited))
    }

    fn request(&self) -> Request<'_> {
        Request {
            parts: self.claim.asked_for(&self.parts),
            draft: &self.draft,
        }
    }

    fn note_recovery(&mut self) {
        if self
            .announced
            .take_if(|it| *it == Obstacle::Trouble)
            .is_some()
        {
            tracing::debug!(role = %self.claim.role, "the store works again");
            self.claim
                .on_recovery
                .iter()
                .for_each(|observer| (observer.0)(&()));
        }
    }

    fn announce(&mut self, obstacle: Obstacle, error: &Error) {
        if self.announced.as_ref() != Some(&obstacle) {
            self.note_recovery();
            self.announced = Some(obstacle);
            let summary = error.to_string();
            tracing::debug!(role = %self.claim.role, "waiting: {}", summary.lines().next().unwrap_or_default());
            self.claim
                .on_wait
                .iter()
                .for_each(|observer| (observer.0)(error));
        }
    }
}
