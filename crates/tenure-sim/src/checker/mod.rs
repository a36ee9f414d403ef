//! Holds the promises against what really happened in the store, and what each process was told. It
//! shares no logic with the lease.

mod dismissal;
mod keys;
mod pause;
mod queue;
mod slot;
mod spare;
mod verdict;

use std::time::Duration;

use crate::plan::Plan;
use crate::setting::READERS_SLOTS;
use dismissal::DismissalChecker;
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
    pub dismissals: DismissalChecker,
}

impl Checker {
    pub fn new(plan: &Plan) -> Self {
        let verdict = Verdict::default();
        let slot = |_| SlotChecker::new(&verdict, plan.is_skewed, plan.is_shared);
        let count = if plan.has_readers {
            READERS_SLOTS
        } else {
            plan.slots.max(1).into()
        };
        Self {
            dismissals: DismissalChecker::new(&verdict, plan.is_pruned),
            slots: (0..count).map(slot).collect(),
            queue: QueueChecker::new(&verdict, plan.is_orderly, !plan.has_coarse_dates),
            spare: SpareChecker::new(
                &verdict,
                plan.is_orderly && !plan.is_drained,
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
    pub fn granted(&mut self, (process, slot): (usize, usize), token: &str, key: Option<&str>) {
        if let Some(claimed_at) = self.slots[slot].granted(token) {
            self.pause.granted(claimed_at);
            self.dismissals.granted(process, claimed_at);
            if let Some(key) = key {
                self.keys.granted(key, claimed_at);
            }
        }
    }

    /// Counts those who may act or pass a check now, and the tenure of a slot that has just `written`.
    pub fn check_bounds(&self, now: Duration, written: Option<usize>) {
        let slots = self.slots.iter().enumerate();
        let bounds = slots.filter_map(|(slot, it)| it.bound_in_force(now, written == Some(slot)));
        let why = match written {
            Some(_) => "a write landed beside more holders than one of them admits",
            None => "more hold the role than one of them admits",
        };
        self.verdict
            .require(fit(bounds), Promise::WithinBounds, why);
    }

    /// A fenced write of this slot got its name.
    pub fn landed(&mut self, slot: usize, bytes: &[u8], now: Duration) {
        self.slots[slot].landed(bytes);
        self.check_bounds(now, Some(slot));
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
        self.dismissals.ended(process, now);
    }
}

/// Whether so many may hold the role together, if each admits that many.
fn fit(bounds: impl IntoIterator<Item = u16>) -> bool {
    let bounds = Vec::from_iter(bounds);
    bounds.iter().all(|it| usize::from(*it) >= bounds.len())
}
