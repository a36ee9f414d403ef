//! The claim loop, the same for every store and every caller: look, then take a slot, wait or refuse.

use std::time::Duration;

use super::builder::Claim;
use super::judge::{OnCorrupt, Verdict};
use super::order::{Delays, Turn, Vacancy};
use super::queue::Queue;
use super::refusals::Request;
use super::slots::{Judged, Slots};
use super::takeover::{Conditions, Taken, Takeover, is_verified};
use crate::error::Error;
use crate::lease::held::Lease;
use crate::record::Record;
use crate::record::ending::Report;
use crate::record::key::{Part, token_in};
use crate::record::once::KeyState;
use crate::record::pause::Pause;
use crate::record::ticket::Place;
use crate::store::interface::{Content, Standby, Wake};
use crate::store::parts::RoleParts;
use crate::sys::wakeup::Wakeup;

/// A claimant that only ever loses races gives up after this many, and after this long. That
/// outlasts the wait for a Neo.mjs process that died inside the guard.
const MAX_RACES: u32 = 8;
const MAX_RACING: Duration = Duration::from_secs(15);
const AFTER_MANY_RACES: Duration = Duration::from_millis(20);

/// How soon a standby tries again after trouble, at the latest.
const RETRY_TROUBLE: Duration = Duration::from_secs(1);
const SLOW_LOOK: Duration = Duration::from_millis(50);
const LONGEST_REST: Duration = Duration::from_secs(2);
/// Being woken takes a thread for each slot, so more than this many are polled.
const MAX_WATCHED_SLOTS: u16 = 32;

/// What a step of a claim comes to, unless that is a refusal.
#[expect(clippy::large_enum_variant, reason = "it is matched at once")]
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
        let step = match self.look_and_act() {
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
            Error::Held(_) | Error::AlreadyDone { .. } | Error::Invalid { .. }
        );
        !is_answer && !self.wait_left().is_zero() && (self.has_waited || error.is_passing())
    }

    fn look_and_act(&mut self) -> Result<Step, Error> {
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
            Some((free, ahead)) => self.await_turn(&free, &ahead),
            None => self.await_holders(&taken),
        }
    }

    fn ahead_for(&mut self, free: &Judged, taken: &[Judged]) -> Vec<Place> {
        self.list_queue(taken);
        if let Some(record) = free.seen.record() {
            self.queue.note_served(record);
        }
        self.queue.ahead(free.slot)
    }

    /// A handover should not make every standby read the pause and the keys.
    fn leaves_it_to_those_ahead(&mut self, free: &Judged, taken: &[Judged]) -> bool {
        let version = (free.slot, &*free.seen.version);
        self.has_waited
            && !self.wait_left().is_zero()
            && self.announced != Some(Obstacle::Pause)
            && self.vacancy.is_new(version, self.delays, self.now())
            && !self.ahead_for(free, taken).is_empty()
    }

    fn leaves_pause_to_the_claim(&mut self, free: &Judged, taken: &[Judged]) -> bool {
        self.races.is_none()
            && self.announced != Some(Obstacle::Pause)
            && self.require_pause(free.slot)
            && self.ahead_for(free, taken).is_empty()
    }

    fn require_pause(&mut self, slot: u16) -> bool {
        let attempt = &mut self.slots.get(slot).attempt;
        attempt.require_pause(self.ended_pause.as_deref())
    }

    /// Skips work that is done. Attempts are only used up once the last has ended, and so the role is `free`.
    fn heed_key(&mut self, free: Option<&Judged>) -> Result<Option<Step>, Error> {
        let Some(once) = &self.claim.once else {
            return Ok(None);
        };
        match (self.parts.keys()?.state_for(once, &self.attempt), free) {
            (KeyState::Done, _) => Err(Error::already_done(&self.claim.role, once)),
            (KeyState::UsedUp(made), Some(free)) => {
                // The last attempt may have begun since the record was read.
                if self.slots.get(free.slot).handle.read()?.version != free.seen.version {
                    return Ok(Some(Step::Wait(Duration::ZERO)));
                }
                let request = self.request();
                Err(request.used_up(once, made, free.seen.record(), free.now))
            }
            _ => Ok(None),
        }
    }

    fn heed_pause(&mut self) -> Result<Option<Step>, Error> {
        let document = self.parts.handle.get(Part::Pause)?;
        let now = self.parts.environment.clock.wall();
        let Some(pause) = (document.as_ref()).and_then(|it| Pause::in_force(&it.bytes, now)) else {
            self.ended_pause = document.map(|it| it.version);
            return Ok(None);
        };
        let refusal = self.request().paused(&pause, now);
        if self.wait_left().is_zero() {
            return Err(refusal);
        }
        self.vacancy = Vacancy::default();
        self.keep_place(&[]);
        Ok(Some(self.wait(
            Obstacle::Pause,
            &refusal,
            self.poll().min(self.wait_left()),
        )))
    }

    fn take(&mut self, free: &Judged) -> Result<Step, Error> {
        let conditions = Conditions {
            store_checks_pause: self.require_pause(free.slot),
            attempt: &self.attempt,
        };
        let takeover = Takeover {
            claim: &self.claim,
            parts: &self.parts,
            draft: &self.draft,
        };
        let taken = takeover.take(self.slots.get(free.slot), free, &conditions);
        let taken = taken.map(|taken| match taken {
            Taken::Won(lease) => self.leave_queue(lease),
            other => other,
        });
        // That tenure may have begun and ended, and no later one may answer to its token.
        if !matches!(taken, Ok(Taken::Won(_) | Taken::Raced) | Err((_, false))) {
            self.draft.token = self.parts.environment.tokens.draw();
        }
        if let Taken::Won(lease) = taken.map_err(|(error, _)| error)? {
            self.note_recovery();
            return Ok(Step::Won(lease));
        }
        let now = self.now();
        let (lost, since) = self.races.get_or_insert((0, now));
        *lost = lost.saturating_add(1);
        if *lost >= MAX_RACES && now.saturating_sub(*since) >= MAX_RACING {
            let record = self.slots.get(free.slot).handle.describe();
            return Err(Error::unverified(format!(
                "no claim on {record} could be completed: the store is contended, or too slow for the TTL"
            )));
        }
        Ok(Step::Wait(if *lost >= MAX_RACES {
            AFTER_MANY_RACES
        } else {
            Duration::ZERO
        }))
    }

    /// Tidying up takes calls to the store, any of which may outlast the TTL.
    fn leave_queue(&mut self, mut lease: Lease) -> Taken {
        lease.put_off(Box::new(self.queue.take_for_winner()));
        if !self.claim.is_hurried {
            lease.tidy();
        }
        if is_verified(&mut lease) {
            return Taken::Won(lease);
        }
        let _ = lease.give_up(Report::UNUSED);
        self.queue.return_to(&self.parts);
        Taken::GivenBack
    }

    /// A slot is free, but others came first. This ends by itself, so no wait limit cuts it short.
    fn await_turn(&mut self, free: &Judged, ahead: &[Place]) -> Result<Step, Error> {
        let (now, waits) = (self.now(), !self.wait_left().is_zero());
        let turn = self
            .vacancy
            .judge((free.slot, &free.seen.version), ahead, self.delays, now);
        let again = match turn {
            Turn::PassOver => {
                tracing::debug!(role = %self.claim.role, "passing over {} that did not answer", ahead.len());
                self.queue.pass(|place| ahead.contains(place));
                return self.take(free);
            }
            Turn::GoAhead => return self.take(free),
            Turn::Wait(again) | Turn::Answer(again) => again,
            Turn::Theirs => self.delays.answer(),
        };
        let is_untold = waits && self.announced.is_none();
        if is_untold || (!waits && turn == Turn::Theirs) {
            let first = self.queue.first_of(ahead);
            match first.map(|first| self.request().queued(first.as_holder(), free.now)) {
                Some(refusal) if !waits => return Err(refusal),
                Some(refusal) => {
                    self.keep_place(&[]);
                    self.announce(Obstacle::Queue, &refusal);
                }
                None => {}
            }
        }
        self.races = None;
        if !waits {
            // The first usually claims within milliseconds.
            let soon = (self.vacancy.age(now) / 2).max(Duration::from_millis(2));
            return Ok(Step::Wait(again.min(soon)));
        }
        self.has_waited = true;
        if matches!(turn, Turn::Answer(_)) || self.queue.until_due().is_zero() {
            self.queue.write();
        }
        ahead
            .last()
            .into_iter()
            .for_each(|last| self.queue.wake_when_gone(last, &self.wakeup));
        Ok(Step::Wait(again))
    }

    /// No slot is free.
    fn await_holders(&mut self, taken: &[Judged]) -> Result<Step, Error> {
        self.vacancy = Vacancy::default();
        self.heed_key(None)?;
        let left = |it: &Judged| match it.verdict {
            Verdict::Watch(_, left) | Verdict::Refuse(_, Some(left)) => left,
            _ => Duration::MAX,
        };
        let is_watched = |it: &Judged| matches!(it.verdict, Verdict::Watch(..));
        let nearest = taken
            .iter()
            .min_by_key(|it| (!is_watched(it), self.is_hopeless(it), left(it)));
        let Some(nearest) = nearest else {
            return Err(Error::invalid("a role needs at least one slot"));
        };
        let encloses = !self.has_waited && taken.len() == 1 && self.is_started_by(nearest);
        let handle = self.slots.get(nearest.slot).handle.clone();
        let refusal = self
            .request()
            .held(nearest, &*handle, self.claim.slots, encloses);
        let wait_left = self.wait_left();
        if encloses || self.is_hopeless(nearest) {
            return Err(refusal);
        }
        // A watch ends by itself, so no wait limit cuts it short.
        if wait_left.is_zero() && !is_watched(nearest) {
            // The holder is a good enough answer where the pause cannot be read.
            let pause = self.parts.pause().ok().flatten();
            return Err(pause.map_or(refusal, |pause| self.request().paused(&pause, nearest.now)));
        }
        let soonest = taken.iter().map(left).min().unwrap_or(Duration::MAX);
        let limit = match wait_left {
            Duration::ZERO => self.stand_by(taken, false).min(left(nearest)),
            _ => self.stand_by(taken, true).min(soonest).min(wait_left),
        };
        let holder = nearest.seen.record().map(|record| record.token.clone());
        Ok(self.wait(
            holder.map_or(Obstacle::Damage, Obstacle::Tenure),
            &refusal,
            limit,
        ))
    }

    /// Arranges to be woken, and says when to look again in any case. Only the first in the queue
    /// watches the role, and each other the ticket before its own. So a handover wakes one standby.
    fn stand_by(&mut self, taken: &[Judged], waits: bool) -> Duration {
        let pulse = |it: &Judged| {
            it.seen
                .record()
                .unwrap_or(&self.draft)
                .liveness
                .pace()
                .pulse()
        };
        let mut limit = taken.iter().map(pulse).min().unwrap_or(Duration::MAX);
        let mut first_own_slot = 0;
        if waits {
            self.keep_place(taken);
            let ahead = self.queue.ahead(0);
            ahead
                .last()
                .into_iter()
                .for_each(|last| self.queue.wake_when_gone(last, &self.wakeup));
            first_own_slot = ahead.iter().map(|place| place.slots).max().unwrap_or(0);
            limit = limit.min(self.queue.until_due());
        }
        if self.claim.slots > MAX_WATCHED_SLOTS {
            return self.delays.poll;
        }
        if first_own_slot > 0 {
            limit = limit.min(self.delays.poll);
        }
        for judged in taken.iter().skip(first_own_slot.into()) {
            let takeover = Takeover {
                claim: &self.claim,
                parts: &self.parts,
                draft: &self.draft,
            };
            let record = (waits && taken.len() == 1).then(|| takeover.successor_of(judged, 0));
            let standby = Standby {
                seen: &judged.seen,
                wakeup: &self.wakeup,
                record: record.as_ref().and_then(Option::as_ref),
                is_crowded: self.queue.has_others(),
            };
            if let Wake::Within(soon) = self.slots.get(judged.slot).attempt.stand_by(&standby) {
                limit = limit.min(soon);
            }
        }
        limit
    }

    /// Joins the queue, or stays in it. It is listed again only when something may have changed for us.
    fn keep_place(&mut self, taken: &[Judged]) {
        let has_slept = self.now() > self.listed.1.saturating_add(self.delays.poll);
        if has_slept || self.wakeup.count() != self.listed.0 || self.queue.until_due().is_zero() {
            self.list_queue(taken);
        }
        if self.queue.until_due().is_zero() {
            self.queue.write();
        }
    }

    fn list_queue(&mut self, taken: &[Judged]) {
        if !std::mem::replace(&mut self.is_listed_in_this_step, true) {
            self.listed.0 = self.wakeup.count();
            self.queue.list();
            taken
                .iter()
                .filter_map(|it| it.seen.record())
                .for_each(|it| self.queue.note_served(it));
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

    /// Whether only a person can free the slot.
    fn is_hopeless(&self, judged: &Judged) -> bool {
        let reclaims = self.claim.policy.on_corrupt == OnCorrupt::Reclaim;
        matches!(&judged.seen.content, Content::Unjudgeable(damage) if !(reclaims && damage.replaceable))
    }

    /// Whether the holder is a `tenure run` above this process, which would wait for us as we do for it.
    fn is_started_by(&self, judged: &Judged) -> bool {
        let holder = judged.seen.record().filter(|record| record.supervised);
        let processes = &self.parts.environment.processes;
        holder.is_some_and(|it| {
            it.process
                .as_ref()
                .is_some_and(|mark| processes.is_ancestor(it.pid, mark))
        })
    }

    fn request(&self) -> Request<'_> {
        Request {
            parts: &self.parts,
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
