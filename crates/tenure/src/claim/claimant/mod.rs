//! The claim loop, the same for every store and every caller: [look](look), [decide](super::decision)
//! and [act](act). It has I/O and no decisions.

mod act;
mod look;

use std::time::Duration;

use super::builder::Claim;
use super::decision::terms::Terms;
use super::decision::turn::Delays;
use super::decision::{Decision, Memory, Obstacle, Seen, Situation};
use super::judge::OnCorrupt;
use super::queue::Queue;
use super::slots::Slots;
use crate::error::Error;
use crate::lease::held::Lease;
use crate::record::Record;
use crate::record::once::Key;
use crate::store::parts::RoleParts;
use crate::sys::wakeup::Wakeup;

/// What a round of a claim comes to, unless that is a refusal.
enum Step {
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
    wakeup: Wakeup,
    /// Before the queue, so that what it staged is gone when the next standby wakes.
    slots: Slots,
    queue: Queue,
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
        let (pace, now) = (claim.store.about.pace, parts.environment.clock.awake());
        Ok(Self {
            terms: Terms {
                slots: claim.slots,
                has_key: claim.once.is_some(),
                reclaims: claim.policy.on_corrupt == OnCorrupt::Reclaim,
                ttl: draft.liveness.pace().ttl(),
                pulse: draft.liveness.pace().pulse(),
                gives_up_at: claim.wait_limit.and_then(|limit| now.checked_add(limit)),
                pace,
                delays: Delays::new(pace, claim.slots),
            },
            memory: Memory::default(),
            slots: Slots::new(&parts, claim.slots, claim.take_witness),
            queue: Queue::new(&parts, &draft, priority, claim.slots),
            tokens: vec![draft.token.clone()],
            key: None,
            ended_pause: None,
            claim,
            parts,
            draft,
            wakeup,
        })
    }

    /// Goes round on this thread until there is an answer.
    pub(crate) fn finish(mut self, is_cancelled: impl Fn() -> bool) -> Result<Lease, Error> {
        while !self.claim.stop.is_requested() && !is_cancelled() {
            let limit = match self.round() {
                Ok(Step::Won(lease)) => return Ok(lease),
                Ok(Step::Wait(limit)) => limit,
                Err(error) => {
                    let Some(limit) = self.terms.after_trouble(&error, &self.memory, self.now())
                    else {
                        return Err(error);
                    };
                    self.announce(Obstacle::Trouble, &error);
                    limit
                }
            };
            self.memory.due_back = self.now().saturating_add(limit);
            if !limit.is_zero() {
                self.parts.environment.clock.wait(&self.wakeup, limit);
            }
        }
        Err(Error::Stopped)
    }

    /// Looks until there is a decision, and acts on it. It waits for nothing but the store's answers.
    fn round(&mut self) -> Result<Step, Error> {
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

    fn now(&self) -> Duration {
        self.parts.environment.clock.awake()
    }
}
