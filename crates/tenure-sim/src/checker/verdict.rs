//! The promises, and the first of them that a run has broken.

use std::cell::OnceCell;
use std::rc::Rc;

/// The promises of `docs/guarantees.md`. That identity is a token is held by all of them, since every
/// simulated process has the same pid and name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Promise {
    /// A claim replaces exactly the record that it judged, and no two holders of a slot may act at once.
    OneHolder,
    /// No more hold the role than any of them admits, and none that has made room lands a write.
    WithinBounds,
    /// A refusal changes nothing.
    QuietRefusal,
    /// Epochs grow.
    EpochsGrow,
    /// A fenced write lands whole, durably, and only in its tenure.
    FencedWrite,
    /// A held pulse is one that no successor can have missed, and lost is final.
    VerifiedPulse,
    /// No record of ours is ever unjudgeable.
    Judgeable,
    /// Once faults stop, somebody holds the role in time, and no debris is left.
    Liveness,
    /// No tenure begins under a pause.
    Paused,
    /// Once a pause and then a stop have returned, nobody may act.
    Drained,
    /// A standby that was superseded or cancelled never begins, and no other is told that it was.
    Dismissed,
    /// Healthy standbys are served by priority, and then by arrival.
    InOrder,
    /// No healthy claim is refused, or kept waiting, beside a slot that nobody else wants.
    NoneSpare,
    /// Once faults stop, every standby is served in time, however busy its neighbours are.
    NoStarving,
    /// A key succeeds at most once, and is skipped only after a success.
    OnceOnly,
    /// A key gets no more attempts than its limit.
    Attempts,
}

/// A broken promise.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    /// Which.
    pub promise: Promise,
    /// How.
    pub what: String,
}

/// Its clones share one violation.
#[derive(Clone, Default)]
pub struct Verdict(Rc<OnceCell<Violation>>);

impl Verdict {
    pub fn violation(&self) -> Option<&Violation> {
        self.0.get()
    }

    pub fn fail(&self, promise: Promise, what: impl Into<String>) {
        let what = what.into();
        self.0.get_or_init(|| Violation { promise, what });
    }

    pub fn require(&self, holds: bool, promise: Promise, otherwise: &str) {
        if !holds {
            self.fail(promise, otherwise);
        }
    }
}
