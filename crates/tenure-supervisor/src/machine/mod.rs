//! Decides what happens to the command's tree, and when. No I/O and no clock.
//!
//! The watchdog shows the machine all that has happened ([`Machine::observe`]), and only then asks
//! what to do ([`Machine::decide`]), so that it never acts on a backlog's stale half.

#[cfg(test)]
mod tests;

use std::time::Duration;

use libc::{SIGCONT, SIGKILL, SIGSTOP, SIGTERM};

use crate::health::{Health, HealthTiming, Step};
use crate::os::Signal;
use crate::protocol::{Cause, Exit, Report, Summary};

/// What the command leaves behind gets this long to finish unasked: a `tee` has output to flush.
const SETTLE: Duration = Duration::from_millis(50);
const FIRST_SWEEP: Duration = Duration::from_millis(1);

/// The user's limits on the command.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub stop_signal: Signal,
    pub grace: Duration,
    pub max_hold: Option<Duration>,
    pub health: Option<HealthTiming>,
}

/// Something that happened.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    Verified(Duration),
    Signal(Signal),
    StepDown,
    Lost {
        successor: bool,
    },
    WrapperDied,
    CommandStopped(Signal),
    CommandContinued,
    CommandEnded(Exit),
    CheckEnded(Exit),
    /// The wrapper is stopped, and nobody but us can make the suspended tree run.
    Pinned,
    /// The wrapper is stopped along with the command, as after Ctrl-Z.
    JobStopped,
    /// Some processes may have escaped the suspension.
    NotSuspendable,
    TreeEmpty,
}

/// Something to do.
#[derive(Debug, PartialEq)]
pub enum Action {
    Launch,
    SignalCommand(Signal),
    SuspendTree,
    ResumeTree,
    TerminateTree,
    KillTree,
    Check(Step),
    ContinueWrapper,
    Report(Report),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Command {
    Unlaunched,
    Running,
    /// By job control or by hand, not by us.
    Stopped,
    Ended(Exit),
}

/// An action that is repeated, ever more rarely, for the processes that it missed.
#[derive(Clone, Copy, Debug)]
struct Sweeps {
    first: Duration,
    next: Duration,
}

#[derive(Clone, Copy, Debug)]
enum Tree {
    Free,
    Suspended {
        sweeps: Sweeps,
        give_up_at: Duration,
    },
    Dying(Sweeps),
    Empty,
}

/// The state of one tenure's tree.
#[derive(Debug)]
pub struct Machine {
    ttl: Duration,
    stop_signal: Signal,
    grace: Duration,
    deadline: Duration,
    command: Command,
    tree: Tree,
    health: Option<Health>,
    cause: Option<Cause>,
    killed: bool,
    overdue: bool,
    /// The user has stopped the job. A command that is stopped alone counts as hung instead.
    job_stopped: bool,
    hold_until: Option<Duration>,
    terminate_tree_at: Option<Duration>,
    kill_at: Option<Duration>,
    /// SIGCONT for the command, which is held back while the tree may not run.
    wants_continue: bool,
    actions: Vec<Action>,
}

impl Machine {
    pub fn new(now: Duration, limits: Limits, ttl: Duration, deadline: Duration) -> Self {
        Self {
            ttl,
            stop_signal: limits.stop_signal,
            grace: limits.grace,
            deadline,
            command: Command::Unlaunched,
            tree: Tree::Free,
            health: limits.health.map(|timing| Health::new(timing, now)),
            cause: None,
            killed: false,
            overdue: false,
            job_stopped: false,
            hold_until: limits.max_hold.map(|longest| now.saturating_add(longest)),
            terminate_tree_at: None,
            kill_at: None,
            wants_continue: false,
            actions: Vec::new(),
        }
    }

    pub fn observe(&mut self, now: Duration, event: Event) {
        match event {
            Event::Verified(deadline) => self.deadline = deadline,
            Event::Signal(SIGCONT) => self.wants_continue = self.command == Command::Stopped,
            Event::Signal(SIGTERM) => self.actions.push(Action::SignalCommand(self.stop_signal)),
            Event::Signal(signal) => self.actions.push(Action::SignalCommand(signal)),
            Event::StepDown => self.end(now, Cause::SteppedDown),
            Event::Lost { successor } => self.lose(
                now,
                Cause::Lost,
                if successor { now } else { self.deadline },
            ),
            Event::WrapperDied => self.kill_by(now),
            Event::CommandStopped(signal) => {
                if matches!((self.command, self.tree), (Command::Running, Tree::Free)) {
                    self.command = Command::Stopped;
                    self.job_stopped = signal != SIGSTOP;
                    self.actions.push(Action::Report(Report::Stopped(signal)));
                }
            }
            Event::JobStopped => self.job_stopped = self.command == Command::Stopped,
            Event::NotSuspendable => self.lose(now, Cause::NotSuspendable, now),
            Event::CommandContinued => {
                self.become_unstopped(Command::Running);
                if let Tree::Suspended { sweeps, .. } = &mut self.tree {
                    *sweeps = Sweeps {
                        first: now,
                        next: now,
                    };
                }
            }
            Event::CommandEnded(exit) => {
                self.killed = self.command != Command::Unlaunched
                    && matches!(self.tree, Tree::Dying(_))
                    && exit == Exit::Signal(SIGKILL);
                self.overdue = self.deadline <= now;
                self.become_unstopped(Command::Ended(exit));
                if let Tree::Dying(sweeps) = &mut self.tree {
                    // Its children are ours now, and the last sweep may have missed them on their way.
                    sweeps.next = now;
                }
                let settle = if matches!(exit, Exit::Code(_)) {
                    SETTLE
                } else {
                    Duration::ZERO
                };
                self.terminate_tree_at = Some(now + settle);
                // Stragglers never keep a successor waiting as long as a crash would.
                self.kill_by((now + settle).saturating_add(self.grace.min(self.ttl / 2)));
            }
            Event::CheckEnded(_) if self.job_stopped => {}
            Event::CheckEnded(exit) => self
                .health
                .iter_mut()
                .for_each(|health| health.check_ended(now, exit)),
            Event::Pinned => {
                // The user stopped the whole job, and may come back to it at any time.
                if let (Command::Stopped, Tree::Suspended { give_up_at, .. }) =
                    (self.command, &mut self.tree)
                {
                    *give_up_at = now.saturating_add(self.ttl);
                }
            }
            Event::TreeEmpty => {
                if let Command::Ended(exit) = self.command {
                    self.tree = Tree::Empty;
                    self.actions.push(Action::Report(Report::Finished(Summary {
                        exit,
                        cause: self.cause,
                        killed: self.killed,
                        overdue: self.overdue,
                    })));
                }
            }
        }
    }

    pub fn decide(&mut self, now: Duration) -> Vec<Action> {
        if !matches!(self.tree, Tree::Empty) {
            self.apply_limits(now);
            self.govern_tree(now);
        }
        if matches!(self.tree, Tree::Free) {
            self.let_run(now);
        }
        std::mem::take(&mut self.actions)
    }

    /// When to [`decide`](Self::decide) again if nothing happens.
    pub fn next_decision(&self) -> Option<Duration> {
        let of_tree = match self.tree {
            Tree::Free => [Some(self.deadline), self.terminate_tree_at],
            Tree::Suspended { sweeps, give_up_at } => [Some(sweeps.next), Some(give_up_at)],
            Tree::Dying(sweeps) => return Some(sweeps.next),
            Tree::Empty => return None,
        };
        let of_limits = [
            self.kill_at,
            self.hold_until,
            self.health.as_ref().and_then(Health::next_step),
        ];
        of_tree.into_iter().chain(of_limits).flatten().min()
    }

    fn apply_limits(&mut self, now: Duration) {
        if self.hold_until.take_if(|time| *time <= now).is_some() {
            self.end(now, Cause::HeldTooLong);
        }
        let may_answer = now < self.deadline && self.kill_at.is_none() && !self.job_stopped;
        let Some(health) = &mut self.health else {
            return;
        };
        self.actions
            .extend(health.advance(now, may_answer).map(Action::Check));
        if let Some(failure) = health.verdict() {
            self.health = None;
            self.end(now, Cause::Unhealthy(failure));
        }
    }

    fn govern_tree(&mut self, now: Duration) {
        let verified = now < self.deadline;
        if let Tree::Suspended { sweeps, give_up_at } = &mut self.tree {
            if now.saturating_sub(sweeps.next) > self.ttl / 2 {
                // We slept ourselves, so the wrapper has had no chance to verify.
                *give_up_at = now.saturating_add(self.ttl);
            } else if *give_up_at <= now && !verified {
                self.lose(now, Cause::Unverified, now);
            }
        }
        let first = Sweeps {
            first: now,
            next: now,
        };
        match self.tree {
            Tree::Free | Tree::Suspended { .. } if self.kill_at.is_some_and(|time| time <= now) => {
                self.tree = Tree::Dying(first);
            }
            Tree::Free if !verified => {
                self.tree = Tree::Suspended {
                    sweeps: first,
                    give_up_at: now.saturating_add(self.ttl),
                };
                self.actions.push(Action::Report(Report::Suspended));
            }
            Tree::Suspended { .. } if verified => {
                self.tree = Tree::Free;
                self.actions
                    .extend([Action::ResumeTree, Action::Report(Report::Resumed)]);
            }
            _ => {}
        }
        let (sweeps, action) = match &mut self.tree {
            Tree::Suspended { sweeps, .. } => (sweeps, Action::SuspendTree),
            Tree::Dying(sweeps) => (sweeps, Action::KillTree),
            Tree::Free | Tree::Empty => return,
        };
        if sweeps.next <= now {
            sweeps.next = now
                + now
                    .saturating_sub(sweeps.first)
                    .min(self.ttl / 20)
                    .max(FIRST_SWEEP);
            // Before all else: every moment counts, and a doomed process must not act on a signal.
            self.actions.insert(0, action);
        }
    }

    /// The actions that make a process run, which only a verified holder may take.
    fn let_run(&mut self, now: Duration) {
        if self.command == Command::Unlaunched && self.kill_at.is_none() {
            self.command = Command::Running;
            self.actions.push(Action::Launch);
        }
        if std::mem::take(&mut self.wants_continue) {
            self.actions.push(Action::SignalCommand(SIGCONT));
        }
        if self
            .terminate_tree_at
            .take_if(|time| *time <= now)
            .is_some()
        {
            self.actions.push(Action::TerminateTree);
        }
    }

    /// Asks the command to end, unless it has ended or been asked.
    fn end(&mut self, now: Duration, cause: Cause) {
        if self.kill_at.is_some() {
            return;
        }
        self.cause = Some(cause);
        if self.command == Command::Unlaunched {
            return self.kill_by(now);
        }
        self.actions.push(Action::SignalCommand(self.stop_signal));
        self.wants_continue = self.command == Command::Stopped;
        self.kill_by(now.saturating_add(self.grace));
    }

    fn lose(&mut self, now: Duration, cause: Cause, kill_by: Duration) {
        if now < kill_by {
            self.end(now, cause);
        }
        if !matches!(self.command, Command::Ended(_)) {
            self.cause = Some(cause);
        }
        self.kill_by(kill_by);
    }

    fn kill_by(&mut self, time: Duration) {
        self.kill_at = Some(self.kill_at.map_or(time, |earlier| earlier.min(time)));
    }

    fn become_unstopped(&mut self, next: Command) {
        if self.command == Command::Stopped {
            // The wrapper may have stopped with the command, and must not stay behind.
            self.actions
                .extend([Action::Report(Report::Continued), Action::ContinueWrapper]);
        }
        if self.command == Command::Stopped || next != Command::Running {
            (self.command, self.wants_continue, self.job_stopped) = (next, false, false);
        }
    }
}
