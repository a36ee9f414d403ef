//! Who is claiming, and whether they are served in order. It never looks at a ticket.

use std::collections::BTreeMap;
use std::time::Duration;

use super::fit;
use super::verdict::{Promise, Verdict};
use crate::setting::{PULSE, TTL};

struct Claim {
    process: usize,
    /// `None` for one that does not wait, which ranks after all who do.
    priority: Option<i32>,
    slots: u16,
    began: Duration,
    gives_up_at: Duration,
    /// When it first said that it waits.
    queued_at: Option<Duration>,
    /// It has not been frozen, and has not had its turn.
    is_bound_by_order: bool,
}

impl Claim {
    /// A higher priority counts once it has had time to `settle`.
    fn is_due_before(&self, other: &Self, now: Duration, settle: Duration) -> bool {
        let is_ahead = |queued_at| {
            (self.priority >= other.priority && queued_at < other.began)
                || (self.priority > other.priority && queued_at + settle < now)
        };
        self.is_bound_by_order && now < self.gives_up_at && self.queued_at.is_some_and(is_ahead)
    }
}

pub struct QueueChecker {
    verdict: Verdict,
    /// The queue is advice, so order is promised only where the store and the clocks work.
    is_orderly: bool,
    /// Ample time for others to see a newcomer, and for it to see that the holder is gone.
    settle: Duration,
    /// By their task.
    claims: BTreeMap<usize, Claim>,
}

impl QueueChecker {
    pub fn new(verdict: &Verdict, is_orderly: bool, tells_ages: bool) -> Self {
        Self {
            verdict: verdict.clone(),
            is_orderly,
            settle: if tells_ages { PULSE } else { TTL + PULSE },
            claims: BTreeMap::new(),
        }
    }

    pub fn arrived(
        &mut self,
        (task, process): (usize, usize),
        (priority, wait, slots): (i32, Duration, u16),
        now: Duration,
    ) {
        let claim = Claim {
            process,
            priority: (!wait.is_zero()).then_some(priority),
            slots,
            began: now,
            gives_up_at: now.saturating_add(wait),
            queued_at: None,
            is_bound_by_order: true,
        };
        self.claims.insert(task, claim);
    }

    pub fn queued(&mut self, task: usize, now: Duration) {
        if let Some(claim) = self.claims.get_mut(&task) {
            claim.queued_at.get_or_insert(now);
        }
    }

    pub fn frozen(&mut self, task: usize) {
        if let Some(claim) = self.claims.get_mut(&task) {
            claim.is_bound_by_order = false;
        }
    }

    /// The task's record has taken a slot, beside `holders` with these bounds. Any claim may take one that
    /// `is_open_to_all`, and it may go before those for whom there is room too.
    pub fn served(&mut self, task: usize, now: Duration, is_open_to_all: bool, holders: Vec<u16>) {
        let Some(claim) = self.claims.get_mut(&task) else {
            return;
        };
        if std::mem::take(&mut claim.is_bound_by_order) && self.is_orderly && !is_open_to_all {
            let claim = &self.claims[&task];
            let due = self
                .claims
                .values()
                .filter(|it| it.is_due_before(claim, now, self.settle));
            let due = Vec::from_iter(due.map(|it| it.slots));
            let has_jumped = !due.is_empty() && !fit([holders, due, vec![claim.slots]].concat());
            let why = "a claim was served before a healthy standby that was ahead of it";
            self.verdict.require(!has_jumped, Promise::InOrder, why);
        }
    }

    pub fn began(&self, task: usize) -> Option<Duration> {
        self.claims.get(&task).map(|it| it.began)
    }

    pub fn left(&mut self, task: usize) {
        self.claims.remove(&task);
    }

    pub(super) fn died(&mut self, process: usize) {
        self.claims.retain(|_, claim| claim.process != process);
    }

    /// Whether a claim that had begun by then is still unanswered.
    pub fn has_claim_from(&self, time: Duration) -> bool {
        self.claims.values().any(|claim| claim.began <= time)
    }
}
