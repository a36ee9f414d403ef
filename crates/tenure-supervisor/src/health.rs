//! When a health check is due, and when the command counts as unhealthy. No I/O and no clock.

use std::time::Duration;

use crate::protocol::{CheckFailure, Exit};

/// How often to check, and how patiently.
#[derive(Clone, Copy, Debug)]
pub struct HealthTiming {
    /// From the command's start, or the end of one check, to the next check.
    pub interval: Duration,
    /// A check that takes longer is killed, and has failed.
    pub timeout: Duration,
    /// Checks that start this soon after the command do not count as failures, until one has passed.
    pub start_period: Duration,
    /// This many failures in a row make the command unhealthy.
    pub retries: u32,
}

/// What to do about the check.
#[derive(Debug, PartialEq)]
pub enum Step {
    Start,
    Kill,
}

#[derive(Debug)]
enum Check {
    Due(Duration),
    Running { since: Duration },
    Paused,
}

/// The checks of one command.
#[derive(Debug)]
pub struct Health {
    timing: HealthTiming,
    check: Check,
    lenient_until: Duration,
    failures: u32,
    last_failure: Option<CheckFailure>,
}

impl Health {
    pub fn new(timing: HealthTiming, now: Duration) -> Self {
        let lenient_until = now.saturating_add(timing.start_period);
        Self {
            timing,
            check: Check::Paused,
            lenient_until,
            failures: 0,
            last_failure: None,
        }
    }

    /// The last failure, once there have been too many.
    pub fn verdict(&self) -> Option<CheckFailure> {
        self.last_failure
            .filter(|_| self.failures >= self.timing.retries)
    }

    pub fn check_ended(&mut self, now: Duration, exit: Exit) {
        self.conclude(
            now,
            (exit != Exit::Code(0)).then_some(CheckFailure::Ended(exit)),
        );
    }

    /// Moves on to `now`. A command that is not `running` cannot answer, so it is not asked.
    pub fn advance(&mut self, now: Duration, running: bool) -> Option<Step> {
        let is_time = self.next_step().is_some_and(|time| time <= now);
        match self.check {
            Check::Running { .. } if !running => {
                self.check = Check::Paused;
                return Some(Step::Kill);
            }
            _ if !running => self.check = Check::Paused,
            Check::Paused => self.check = Check::Due(now.saturating_add(self.timing.interval)),
            Check::Due(_) if is_time => {
                self.check = Check::Running { since: now };
                return Some(Step::Start);
            }
            Check::Running { .. } if is_time => {
                self.conclude(now, Some(CheckFailure::TimedOut));
                return Some(Step::Kill);
            }
            Check::Due(_) | Check::Running { .. } => {}
        }
        None
    }

    pub fn next_step(&self) -> Option<Duration> {
        match self.check {
            Check::Due(time) => Some(time),
            Check::Running { since } => Some(since.saturating_add(self.timing.timeout)),
            Check::Paused => None,
        }
    }

    fn conclude(&mut self, now: Duration, failure: Option<CheckFailure>) {
        let Check::Running { since } = self.check else {
            return;
        };
        self.check = Check::Due(now.saturating_add(self.timing.interval));
        self.last_failure = failure;
        if failure.is_none() {
            (self.failures, self.lenient_until) = (0, Duration::ZERO);
        } else if since >= self.lenient_until {
            self.failures = self.failures.saturating_add(1);
        }
    }
}
