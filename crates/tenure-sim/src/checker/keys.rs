//! The attempts and successes of the keys that run once.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use super::verdict::{Promise, Verdict};

#[derive(Default)]
struct Key {
    attempts: u32,
    /// Some holder has set out to record a success, whatever came of that.
    may_be_done: bool,
    succeeded_at: Option<Duration>,
}

pub struct KeyChecker {
    verdict: Verdict,
    limit: Option<NonZeroU32>,
    keys: BTreeMap<String, Key>,
}

impl KeyChecker {
    pub fn new(verdict: &Verdict, limit: Option<NonZeroU32>) -> Self {
        Self {
            verdict: verdict.clone(),
            limit,
            keys: BTreeMap::new(),
        }
    }

    /// The work may begin under a record that was written at `claimed_at`.
    pub(super) fn granted(&mut self, key: &str, claimed_at: Duration) {
        let key = self.keys.entry(key.into()).or_default();
        key.attempts += 1;
        let was_open = key.succeeded_at.is_none_or(|done| claimed_at <= done);
        let why = "a key ran after its success";
        self.verdict.require(was_open, Promise::OnceOnly, why);
        let is_counted = self.limit.is_none_or(|limit| key.attempts <= limit.get());
        let why = "a key ran more often than its attempts allow";
        self.verdict.require(is_counted, Promise::Attempts, why);
    }

    pub fn succeeding(&mut self, key: &str) {
        self.keys.entry(key.into()).or_default().may_be_done = true;
    }

    pub fn succeeded(&mut self, key: &str, now: Duration) {
        let key = self.keys.entry(key.into()).or_default();
        let is_first = key.succeeded_at.replace(now).is_none();
        let why = "a key succeeded twice";
        self.verdict.require(is_first, Promise::OnceOnly, why);
    }

    pub fn skipped(&self, key: &str) {
        let may_be_done = self.keys.get(key).is_some_and(|it| it.may_be_done);
        let why = "a key was skipped that never succeeded";
        self.verdict.require(may_be_done, Promise::OnceOnly, why);
    }
}
