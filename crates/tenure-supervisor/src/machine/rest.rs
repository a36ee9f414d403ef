//! When to look at what a command left as it exited of its own accord, and when that is only daemons.

use std::time::Duration;

use super::SETTLE;
use crate::protocol::Exit;

const FIRST_LOOK: Duration = Duration::from_millis(5);
/// The longest time between two looks, and the time after which the user hears of the wait.
const PATIENCE: Duration = Duration::from_secs(1);
/// Looks at a large tree take no more than about one part in this many of the time.
const LOOK_SHARE: u32 = 20;

/// What a look has found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Remains {
    Job,
    /// No job, but processes of a health check.
    Checks,
    /// Nothing else. One that is busy may be on its way to becoming the command's own program.
    Daemons {
        is_busy: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    /// It may go on, and is judged again and again.
    Waiting,
    /// The heirs have been asked to end. From here on, the last judgement stands.
    Asked,
    /// All of it gets TERM.
    Ending,
}

/// The rest of the job. Its orphans are the command's heirs: they get the signals that it would.
#[derive(Debug)]
pub struct Rest {
    pub exit: Exit,
    pub phase: Phase,
    /// After a failure, it has only so long.
    pub until: Option<Duration>,
    since: Duration,
    last_look: Duration,
    next_look: Duration,
    only_daemons_since: Option<Duration>,
}

impl Rest {
    pub fn new(now: Duration, exit: Exit, grace: Duration) -> Self {
        Self {
            exit,
            phase: Phase::Waiting,
            until: (exit != Exit::Code(0)).then(|| now.saturating_add(grace.max(SETTLE))),
            since: now,
            last_look: now,
            next_look: now,
            only_daemons_since: None,
        }
    }

    pub fn next_step(&self) -> Option<Duration> {
        let next = self
            .until
            .map_or(self.next_look, |it| it.min(self.next_look));
        (self.phase == Phase::Waiting).then_some(next)
    }

    pub fn look_at_once(&mut self, now: Duration) {
        self.next_look = now;
    }

    /// Whether a look is due, which then counts as begun.
    pub fn begin_look(&mut self, now: Duration) -> bool {
        let is_due = self.phase == Phase::Waiting && self.next_look <= now;
        if is_due {
            let next = now + now.saturating_sub(self.since).clamp(FIRST_LOOK, PATIENCE);
            self.last_look = now;
            self.next_look = match self.is_long(now) {
                true => next,
                false => next.min(self.since + PATIENCE),
            };
        }
        is_due
    }

    /// Takes a look's result, and returns whether the job is over.
    pub fn end_look(&mut self, now: Duration, remains: Remains) -> bool {
        let Remains::Daemons { is_busy } = remains else {
            let took = now.saturating_sub(self.last_look);
            self.next_look = self.next_look.max(self.last_look + took * LOOK_SHARE);
            self.only_daemons_since = None;
            return false;
        };
        // Between `setsid` and `exec`, the command's own program looks like a daemon too.
        let since = *self.only_daemons_since.get_or_insert(now);
        self.next_look = now + SETTLE;
        since + if is_busy { PATIENCE } else { SETTLE } <= now
    }

    /// Whether the user should know what is being waited for.
    pub fn is_long(&self, now: Duration) -> bool {
        self.since + PATIENCE <= now
    }
}
