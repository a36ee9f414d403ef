//! Whether anybody is refused, or kept waiting, although there is room for it and for all the others.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::fit;
use super::verdict::{Promise, Verdict};

/// The longest that a writer may stay in a guard, which is on a share.
const GUARD_PATIENCE: Duration = Duration::from_secs(4);

struct Tenure {
    task: usize,
    slot: usize,
    bound: u16,
    until: Duration,
}

pub struct SpareChecker {
    verdict: Verdict,
    /// It holds only where the store and the clocks work, and nothing but holders is in the way.
    pub applies: bool,
    /// How long a standby may take to notice a spare slot.
    patience: Duration,
    tenures: Vec<Tenure>,
    /// For each claim, its count of slots and until when it may have had a ticket. That of a dead one may stay.
    tickets: Vec<(u16, Duration)>,
    /// By their task, the claims that have not been frozen or answered, and when they began.
    healthy: BTreeMap<usize, (usize, Duration)>,
    superseding: BTreeSet<usize>,
}

impl SpareChecker {
    pub fn new(verdict: &Verdict, applies: bool, patience: Duration) -> Self {
        Self {
            verdict: verdict.clone(),
            applies,
            patience,
            tenures: Vec::new(),
            tickets: Vec::new(),
            healthy: BTreeMap::new(),
            superseding: BTreeSet::new(),
        }
    }

    /// A task may claim again and again, so each claim has a number of its own.
    pub fn arrived(&mut self, task: usize, slots: u16, now: Duration) -> usize {
        self.healthy.insert(task, (self.tickets.len(), now));
        self.tickets.push((slots, Duration::MAX));
        self.tickets.len() - 1
    }

    /// It first writes the pause, in whose guard a frozen claim may be waited for.
    pub fn superseding(&mut self, claim: usize) {
        self.superseding.insert(claim);
    }

    pub fn left(&mut self, claim: usize, now: Duration) {
        self.tickets[claim].1 = now;
    }

    pub fn frozen(&mut self, task: usize) {
        self.healthy.remove(&task);
    }

    pub fn released(&mut self, task: usize, slot: usize, now: Duration) {
        self.end(now, |it| (it.task, it.slot) == (task, slot));
    }

    fn end(&mut self, now: Duration, is_meant: impl Fn(&Tenure) -> bool) {
        let ended = self.tenures.iter_mut().filter(|it| is_meant(it));
        ended.for_each(|it| it.until = it.until.min(now));
    }

    pub fn served(&mut self, task: usize, (slot, bound): (usize, u16), now: Duration) {
        let since = now.saturating_sub(self.patience);
        let has_waited = |(claim, began): &(usize, Duration)| {
            *began + GUARD_PATIENCE * u32::from(self.superseding.contains(claim)) < since
        };
        if let Some((claim, _)) = self.healthy.remove(&task).filter(has_waited) {
            self.require_none_spare(claim, since, "a claim was kept waiting beside a spare slot");
        }
        self.end(now, |it| it.slot == slot);
        let until = Duration::MAX;
        self.tenures.push(Tenure {
            task,
            slot,
            bound,
            until,
        });
    }

    pub fn refused(&mut self, task: usize, now: Duration) {
        if let Some((claim, began)) = self.healthy.remove(&task) {
            let since = began.max(now.saturating_sub(self.patience));
            self.require_none_spare(claim, since, "a claim was refused beside a spare slot");
        }
    }

    /// The claim must not fit beside all who have held or wanted the role `since` then.
    fn require_none_spare(&self, claim: usize, since: Duration, otherwise: &str) {
        let tickets = self.tickets.iter().enumerate();
        let wanting = tickets.filter(|(other, it)| *other == claim || it.1 >= since);
        let holding = self.tenures.iter().filter(|it| it.until > since);
        let has_room = fit(wanting
            .map(|(_, it)| it.0)
            .chain(holding.map(|it| it.bound)));
        self.verdict
            .require(!self.applies || !has_room, Promise::NoneSpare, otherwise);
    }
}
