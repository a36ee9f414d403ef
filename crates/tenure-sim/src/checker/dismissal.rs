//! Whether exactly those standbys leave that were superseded or cancelled.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::verdict::{Promise, Verdict};

/// A claim that supersedes.
struct Claim {
    priority: i32,
    began: Duration,
    /// When it was first refused for now, or served.
    waits_since: Duration,
    ended: Duration,
}

pub struct DismissalChecker {
    verdict: Verdict,
    /// Pruning forgets who is the newest.
    is_pruned: bool,
    /// By their process.
    claims: BTreeMap<usize, Claim>,
    /// When an operator was told that it had cancelled this process.
    cancelled: BTreeMap<usize, Duration>,
    /// Those that an operator may have seen in the queue.
    cancellable: BTreeSet<usize>,
}

impl DismissalChecker {
    pub fn new(verdict: &Verdict, is_pruned: bool) -> Self {
        Self {
            verdict: verdict.clone(),
            is_pruned,
            claims: BTreeMap::new(),
            cancelled: BTreeMap::new(),
            cancellable: BTreeSet::new(),
        }
    }

    pub fn superseding(&mut self, process: usize, priority: i32, began: Duration) {
        let (waits_since, ended) = (Duration::MAX, Duration::MAX);
        self.claims.insert(
            process,
            Claim {
                priority,
                began,
                waits_since,
                ended,
            },
        );
    }

    pub fn waits(&mut self, process: usize, now: Duration) {
        if let Some(claim) = self.claims.get_mut(&process) {
            claim.waits_since = claim.waits_since.min(now);
        }
    }

    pub(super) fn ended(&mut self, process: usize, now: Duration) {
        if let Some(claim) = self.claims.get_mut(&process) {
            claim.ended = now;
        }
    }

    pub fn cancelling(&mut self, process: usize) {
        self.cancellable.insert(process);
    }

    pub fn cancelled(&mut self, process: usize, now: Duration) {
        self.cancelled.entry(process).or_insert(now);
    }

    /// Work may begin under a record that was written at `claimed_at`.
    pub(super) fn granted(&mut self, process: usize, claimed_at: Duration) {
        let is_superseded = self.claims.get(&process).is_some_and(|own| {
            let is_newer = |it: &Claim| it.priority >= own.priority && own.waits_since < it.began;
            self.claims
                .values()
                .any(|it| is_newer(it) && it.waits_since < claimed_at)
        });
        let is_cancelled = self
            .cancelled
            .get(&process)
            .is_some_and(|at| *at < claimed_at);
        let why = "a standby began after it was superseded or cancelled";
        self.verdict
            .require(!is_superseded && !is_cancelled, Promise::Dismissed, why);
        self.waits(process, claimed_at);
    }

    pub fn told_superseded(&self, process: usize) {
        let has_cause = self.claims.get(&process).is_some_and(|own| {
            let mut others = self.claims.iter().filter(|it| *it.0 != process);
            self.is_pruned
                || others.any(|(_, it)| it.priority >= own.priority && it.ended >= own.began)
        });
        self.verdict.require(
            has_cause,
            Promise::Dismissed,
            "a standby was superseded by nobody",
        );
    }

    pub fn told_cancelled(&self, process: usize) {
        let why = "a standby was cancelled by nobody";
        self.verdict
            .require(self.cancellable.contains(&process), Promise::Dismissed, why);
    }
}
