//! Whether anybody is refused, or kept waiting, beside a slot that nobody else can want.

use std::collections::BTreeMap;
use std::time::Duration;

use super::verdict::{Promise, Verdict};

#[derive(Clone, Copy)]
enum Slot {
    FreeSince(Duration),
    TakenBy(usize),
}

pub struct SpareChecker {
    verdict: Verdict,
    /// It holds only where the store and the clocks work, and nothing but holders is in the way.
    pub applies: bool,
    /// How long a standby may take to notice a spare slot.
    patience: Duration,
    slots: Vec<Slot>,
    /// By their task, until when each claim may have had a ticket. That of a dead one may stay.
    tickets: BTreeMap<usize, Duration>,
    /// When the claims began that have not been frozen or answered.
    healthy: BTreeMap<usize, Duration>,
}

impl SpareChecker {
    pub fn new(verdict: &Verdict, applies: bool, slots: u16, patience: Duration) -> Self {
        Self {
            verdict: verdict.clone(),
            applies,
            patience,
            slots: vec![Slot::FreeSince(Duration::ZERO); slots.into()],
            tickets: BTreeMap::new(),
            healthy: BTreeMap::new(),
        }
    }

    /// A task may claim again and again, so each claim has a number of its own in `tickets`.
    pub fn arrived(&mut self, task: usize, now: Duration) -> usize {
        self.healthy.insert(task, now);
        self.tickets.insert(self.tickets.len(), Duration::MAX);
        self.tickets.len() - 1
    }

    pub fn left(&mut self, claim: usize, now: Duration) {
        self.tickets.insert(claim, now);
    }

    pub fn frozen(&mut self, task: usize) {
        self.healthy.remove(&task);
    }

    pub fn released(&mut self, task: usize, slot: usize, now: Duration) {
        if matches!(self.slots[slot], Slot::TakenBy(holder) if holder == task) {
            self.slots[slot] = Slot::FreeSince(now);
        }
    }

    pub fn served(&mut self, task: usize, slot: usize, now: Duration) {
        let since = now.saturating_sub(self.patience);
        if self
            .healthy
            .remove(&task)
            .is_some_and(|began| began < since)
        {
            self.require_none_spare(since, "a claim was kept waiting beside a spare slot");
        }
        self.slots[slot] = Slot::TakenBy(task);
    }

    pub fn refused(&mut self, task: usize, now: Duration) {
        if let Some(began) = self.healthy.remove(&task) {
            let since = began.max(now.saturating_sub(self.patience));
            self.require_none_spare(since, "a claim was refused beside a spare slot");
        }
    }

    fn require_none_spare(&self, since: Duration, otherwise: &str) {
        let is_free = |it: &&Slot| matches!(it, Slot::FreeSince(free) if *free <= since);
        let free = self.slots.iter().filter(is_free).count();
        // This claim is one of them.
        let wanted = self.tickets.values().filter(|it| **it >= since).count();
        let holds = !self.applies || free < wanted;
        self.verdict.require(holds, Promise::NoneSpare, otherwise);
    }
}
