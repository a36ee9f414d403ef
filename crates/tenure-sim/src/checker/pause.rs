//! What an operator may rely on once a pause, and then a stop, have returned.

use std::time::Duration;

use super::verdict::{Promise, Verdict};

pub struct PauseChecker {
    verdict: Verdict,
    paused_at: Option<Duration>,
    is_drained: bool,
}

impl PauseChecker {
    pub fn new(verdict: &Verdict) -> Self {
        Self {
            verdict: verdict.clone(),
            paused_at: None,
            is_drained: false,
        }
    }

    pub fn paused(&mut self, now: Duration) {
        self.paused_at.get_or_insert(now);
    }

    /// A stop that was sent under the pause has said that every tenure is over.
    pub fn drained(&mut self) {
        self.is_drained = true;
    }

    pub fn resuming(&mut self) {
        (self.paused_at, self.is_drained) = (None, false);
    }

    /// Work may begin under a record that was written at `claimed_at`.
    pub(super) fn granted(&self, claimed_at: Duration) {
        let is_earlier = self.paused_at.is_none_or(|paused| claimed_at <= paused);
        let why = "a tenure began under a pause";
        self.verdict.require(is_earlier, Promise::Paused, why);
    }

    pub(super) fn check_drain(&self, is_working: impl Fn() -> bool) {
        if self.is_drained && is_working() {
            let why = "a holder may act after a pause and a stop";
            self.verdict.fail(Promise::Drained, why);
        }
    }
}
