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
    /// For each claim, its count of slots and until when it may have had a ticket. That of a dead one may stay.
    tickets: Vec<(usize, Duration)>,
    /// By their task, the claims that have not been frozen or answered, and when they began.
    healthy: BTreeMap<usize, (usize, Duration)>,
}

impl SpareChecker {
    pub fn new(verdict: &Verdict, applies: bool, slots: u16, patience: Duration) -> Self {
        Self {
            verdict: verdict.clone(),
            applies,
            patience,
            slots: vec![Slot::FreeSince(Duration::ZERO); slots.into()],
            tickets: Vec::new(),
            healthy: BTreeMap::new(),
        }
    }

    /// A task may claim again and again, so each claim has a number of its own.
    pub fn arrived(&mut self, task: usize, slots: usize, now: Duration) -> usize {
        self.healthy.insert(task, (self.tickets.len(), now));
        self.tickets.push((slots, Duration::MAX));
        self.tickets.len() - 1
    }

    pub fn left(&mut self, claim: usize, now: Duration) {
        self.tickets[claim].1 = now;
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
        if let Some((claim, _)) = self.healthy.remove(&task).filter(|it| it.1 < since) {
            self.require_none_spare(claim, since, "a claim was kept waiting beside a spare slot");
        }
        self.slots[slot] = Slot::TakenBy(task);
    }

    pub fn refused(&mut self, task: usize, now: Duration) {
        if let Some((claim, began)) = self.healthy.remove(&task) {
            let since = began.max(now.saturating_sub(self.patience));
            self.require_none_spare(claim, since, "a claim was refused beside a spare slot");
        }
    }

    /// The others must be able to take every slot of this claim's that has been free `since` then.
    fn require_none_spare(&self, claim: usize, since: Duration, otherwise: &str) {
        let is_free =
            |slot: &usize| matches!(self.slots[*slot], Slot::FreeSince(free) if free <= since);
        let mut free = (0..self.tickets[claim].0).filter(is_free).peekable();
        let others = self
            .tickets
            .iter()
            .enumerate()
            .filter(|(other, it)| *other != claim && it.1 >= since);
        let mut counts = Vec::from_iter(others.map(|(_, it)| it.0));
        counts.sort_unstable();
        for count in counts {
            free.next_if(|slot| *slot < count);
        }
        let holds = !self.applies || free.peek().is_none();
        self.verdict.require(holds, Promise::NoneSpare, otherwise);
    }
}
