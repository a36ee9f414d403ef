//! Holds the promises against what really happened in the store, and what each process was told. It
//! shares no logic with the lease.

mod keys;
mod pause;
mod queue;
mod slot;
mod spare;
mod verdict;

use std::time::Duration;

use crate::plan::Plan;
use keys::KeyChecker;
use pause::PauseChecker;
use queue::QueueChecker;
use slot::SlotChecker;
use spare::SpareChecker;
use verdict::Verdict;
pub use verdict::{Promise, Violation};

pub struct Checker {
    pub verdict: Verdict,
    pub slots: Vec<SlotChecker>,
    pub queue: QueueChecker,
    pub spare: SpareChecker,
    pub pause: PauseChecker,
    pub keys: KeyChecker,
}

impl Checker {
    pub fn new(plan: &Plan) -> Self {
        let verdict = Verdict::default();
        let slot = |_| SlotChecker::new(&verdict, plan.is_skewed, plan.is_shared);
        Self {
            slots: (0..plan.slots.max(1)).map(slot).collect(),
            queue: QueueChecker::new(&verdict, plan.is_orderly),
            spare: SpareChecker::new(
                &verdict,
                plan.is_orderly && !plan.is_drained,
                plan.slots.max(1),
                plan.mount.pass_over(),
            ),
            pause: PauseChecker::new(&verdict),
            keys: KeyChecker::new(&verdict, plan.attempts),
            verdict,
        }
    }

    pub fn fail(&self, promise: Promise, what: impl Into<String>) {
        self.verdict.fail(promise, what);
    }

    pub fn mutated(&mut self, task: usize) {
        self.slots[0].mutated(task);
    }

    /// A claim returned the lease with this token.
    pub fn granted(&mut self, slot: usize, token: &str, key: Option<&str>) {
        if let Some(claimed_at) = self.slots[slot].granted(token) {
            self.pause.granted(claimed_at);
            if let Some(key) = key {
                self.keys.granted(key, claimed_at);
            }
        }
    }

    /// Holds a drain against those who believe that they may act now.
    pub fn check_drain(&self, now: Duration) {
        let is_working = || self.slots.iter().any(|it| it.is_surely_in_use(now));
        self.pause.check_drain(is_working);
    }

    pub fn died(&mut self, process: usize, now: Duration) {
        self.slots
            .iter_mut()
            .for_each(|slot| slot.died(process, now));
        self.queue.died(process);
    }
}
