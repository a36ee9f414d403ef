//! Decides what happens to the command's tree, and when. No I/O and no clock.
//!
//! The watchdog shows the machine all that has happened ([`Machine::observe`]), and only then asks
//! what to do ([`Machine::decide`]), so that it never acts on a backlog's stale half.

mod rest;
#[cfg(test)]
mod tests;

use std::time::Duration;

use tenure::internals::Work;

use crate::os::meanings::{CONTINUE, INTERRUPT, KILL, QUIT, SUSPEND, TERMINATE};

pub use self::rest::Remains;
use self::rest::{Phase, Rest};
use crate::health::{Health, HealthTiming, Step};
use crate::os::Signal;
use crate::protocol::{Cause, Exit, Report, Summary};

/// What an ended command leaves behind gets this long to finish unasked: a `tee` has output to flush.
const SETTLE: Duration = Duration::from_millis(50);
const FIRST_SWEEP: Duration = Duration::from_millis(1);

/// The user's limits on the command.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub stop_signal: Signal,
    pub grace: Duration,
    pub max_hold: Option<Duration>,
    pub health: Option<HealthTiming>,
    pub leaves_all: bool,
}

/// Something that happened.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    Verified(Duration),
    Signal(Signal),
    /// It has reached the wrapper's process group already.
    SignalToGroup(Signal),
    StepDown,
    Lost {
        successor: bool,
    },
    WrapperDied,
    CommandStopped(Signal),
    CommandContinued,
    CommandEnded(Exit),
    /// The last of the command's known heirs has ended.
    HeirsEnded,
    Judged(Remains),
    /// This signal, which was to end them, has reached processes that outlived the command.
    RestWasSent(Signal),
    CheckEnded(Exit),
    /// The wrapper is stopped, and nobody but us can make the suspended tree run.
    Pinned,
    /// The wrapper is stopped, and this system lets whoever continues its group make the tree run.
    CannotPin,
    /// The wrapper is stopped along with the command, as after Ctrl-Z.
    JobStopped,
    /// Some processes may have escaped the suspension.
    NotSuspendable,
    /// No process is left but those that were daemons at the last look.
    OnlySparedLeft,
    TreeEmpty,
}

/// Something to do.
#[derive(Debug, PartialEq)]
pub enum Action {
    Launch,
    /// Or its heirs.
    SignalCommand(Signal),
    /// The same, for those that are not in the wrapper's process group.
    SignalOutsideGroup(Signal),
    /// Send TERM to each process that ignores this signal, as a script's background jobs do with INT.
    TerminateDeaf(Signal),
    /// Tell the daemons from the job, and spare them from now on.
    Judge,
    /// Say what is being waited for.
    NameRest,
    KillChecks,
    SuspendTree,
    ResumeTree,
    TerminateTree,
    KillTree,
    Check(Step),
    ContinueWrapper,
    Report(Report),
}

/// While there is a [`Rest`], that runs and stops in the command's place.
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
    leaves_all: bool,
    command: Command,
    rest: Option<Rest>,
    /// The command was passed a signal that means its end.
    was_signalled: bool,
    rest_ended_by: Option<Signal>,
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
            leaves_all: limits.leaves_all,
            command: Command::Unlaunched,
            rest: None,
            was_signalled: false,
            rest_ended_by: None,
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
            Event::Signal(CONTINUE) => self.wants_continue = self.command == Command::Stopped,
            Event::Signal(TERMINATE) => self.pass_on(now, self.stop_signal, Action::SignalCommand),
            Event::Signal(signal) => self.pass_on(now, signal, Action::SignalCommand),
            Event::SignalToGroup(signal) => self.pass_on(now, signal, Action::SignalOutsideGroup),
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
                    self.job_stopped = signal != SUSPEND;
                    self.actions.push(Action::Report(Report::Stopped(signal)));
                }
            }
            Event::JobStopped => self.job_stopped = self.command == Command::Stopped,
            Event::NotSuspendable => self.lose(now, Cause::NotSuspendable, now),
            // After Ctrl-Z, `fg` would let it run beside a successor.
            Event::CannotPin if self.command == Command::Stopped => {
                self.lose(now, Cause::NotSuspendable, now)
            }
            Event::CannotPin => {}
            Event::CommandContinued => {
                self.become_unstopped(Command::Running);
                if let Tree::Suspended { sweeps, .. } = &mut self.tree {
                    *sweeps = Sweeps {
                        first: now,
                        next: now,
                    };
                }
            }
            Event::CommandEnded(exit) => self.command_ended(now, exit),
            Event::HeirsEnded => match &mut self.rest {
                Some(rest) if rest.phase == Phase::Waiting => rest.look_at_once(now),
                Some(rest) if rest.phase == Phase::Asked => {
                    (rest.phase, self.terminate_tree_at) = (Phase::Ending, Some(now + SETTLE));
                }
                _ => {}
            },
            Event::Judged(remains) => self.judged(now, remains),
            Event::RestWasSent(signal) => {
                self.rest_ended_by = Some(signal);
                self.killed |= signal == KILL && self.rest.is_some();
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
                    *give_up_at = Work::CanPause.gives_up_at(self.ttl, None, now, Duration::ZERO);
                }
            }
            Event::OnlySparedLeft if self.is_waiting() && matches!(self.tree, Tree::Free) => {}
            Event::OnlySparedLeft | Event::TreeEmpty => self.finish(now),
        }
    }

    pub fn decide(&mut self, now: Duration) -> Vec<Action> {
        if !matches!(self.tree, Tree::Empty) {
            self.apply_limits(now);
            self.govern_tree(now);
        }
        if matches!(self.tree, Tree::Free) {
            self.let_run(now);
            self.attend_to_rest(now);
        }
        std::mem::take(&mut self.actions)
    }

    /// When to [`decide`](Self::decide) again if nothing happens.
    pub fn next_decision(&self) -> Option<Duration> {
        if !self.actions.is_empty() {
            return Some(Duration::ZERO);
        }
        let of_rest = self.rest.as_ref().and_then(Rest::next_step);
        let of_tree = match self.tree {
            Tree::Free => [Some(self.deadline), self.terminate_tree_at.or(of_rest)],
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

    fn command_ended(&mut self, now: Duration, exit: Exit) {
        let is_own_accord =
            matches!(exit, Exit::Code(_)) && self.kill_at.is_none() && !self.was_signalled;
        if is_own_accord {
            self.become_unstopped(Command::Running);
            self.rest = Some(Rest::new(now, exit, self.grace));
            if self.leaves_all {
                self.finish(now);
            } else if exit != Exit::Code(0) {
                self.end_checks();
            }
            return;
        }
        self.killed = self.command != Command::Unlaunched
            && matches!(self.tree, Tree::Dying(_))
            && exit == Exit::Signal(KILL);
        self.overdue = self.deadline <= now;
        self.become_unstopped(Command::Ended(exit));
        if let Tree::Dying(sweeps) = &mut self.tree {
            // Its children are ours now, and the last sweep may have missed them on their way.
            sweeps.next = now;
        }
        self.end_stragglers(match exit {
            Exit::Code(_) => now + SETTLE,
            _ => now,
        });
    }

    fn end_stragglers(&mut self, time: Duration) {
        self.terminate_tree_at = Some(time);
        // They never keep a successor waiting as long as a crash would.
        self.kill_by(time.saturating_add(self.grace.min(self.ttl / 2)));
    }

    fn end_checks(&mut self) {
        let step = self
            .health
            .take()
            .and_then(|mut it| it.advance(Duration::ZERO, false));
        self.actions.extend(step.map(Action::Check));
    }

    fn is_waiting(&self) -> bool {
        self.rest
            .as_ref()
            .is_some_and(|rest| rest.phase == Phase::Waiting)
    }

    fn attend_to_rest(&mut self, now: Duration) {
        let is_waiting = self.is_waiting();
        let Some(rest) = self.rest.as_mut().filter(|_| is_waiting) else {
            return;
        };
        if rest.until.is_some_and(|time| time <= now) {
            self.stop_waiting(Phase::Ending);
            self.end_stragglers(now);
            self.let_run(now);
        } else if rest.begin_look(now) {
            self.actions.push(Action::Judge);
        }
    }

    fn judged(&mut self, now: Duration, remains: Remains) {
        let is_waiting = self.is_waiting();
        let Some(rest) = self.rest.as_mut().filter(|_| is_waiting) else {
            // The last look may find nothing to end.
            if matches!(remains, Remains::Daemons { .. }) {
                self.finish(now);
            }
            return;
        };
        if rest.end_look(now, remains) {
            self.finish(now);
        } else if remains == Remains::Checks {
            self.actions.push(Action::KillChecks);
        } else if remains == Remains::Job && rest.is_long(now) {
            self.actions.push(Action::NameRest);
        }
    }

    /// Ends the wait for the rest with a last look, and returns whether there was such a wait.
    fn stop_waiting(&mut self, next: Phase) -> bool {
        let Some(rest) = self
            .rest
            .as_mut()
            .filter(|rest| rest.phase == Phase::Waiting)
        else {
            return false;
        };
        rest.phase = next;
        // A process that we have suspended must not be left so.
        if matches!(self.tree, Tree::Free) {
            self.actions.push(Action::Judge);
        }
        true
    }

    fn pass_on(&mut self, now: Duration, signal: Signal, send: fn(Signal) -> Action) {
        if [INTERRUPT, QUIT, TERMINATE, self.stop_signal].contains(&signal) {
            self.was_signalled = true;
            return self.ask_to_end(now, signal, send);
        }
        self.actions.push(send(signal));
    }

    fn ask_to_end(&mut self, now: Duration, signal: Signal, send: fn(Signal) -> Action) {
        let phase = if signal == TERMINATE {
            Phase::Ending
        } else {
            Phase::Asked
        };
        if !self.stop_waiting(phase) {
            return self.actions.push(send(signal));
        }
        self.kill_by(now.saturating_add(self.grace));
        if phase == Phase::Ending {
            self.terminate_tree_at = Some(now);
        } else {
            self.actions
                .extend([send(signal), Action::TerminateDeaf(signal)]);
        }
    }

    fn finish(&mut self, now: Duration) {
        let exit = match (self.command, &self.rest) {
            _ if matches!(self.tree, Tree::Empty) => return,
            (Command::Ended(exit), _) => exit,
            (_, Some(rest)) => {
                self.overdue = self.deadline <= now;
                rest.exit
            }
            (_, None) => return,
        };
        self.become_unstopped(Command::Ended(exit));
        self.end_checks();
        if self.leaves_all && matches!(self.tree, Tree::Suspended { .. }) {
            self.actions.push(Action::ResumeTree);
        }
        self.tree = Tree::Empty;
        self.actions.push(Action::Report(Report::Finished(Summary {
            // Work that was cut short is no success.
            exit: match (exit, self.rest_ended_by) {
                (Exit::Code(0), Some(signal)) => Exit::Signal(signal),
                _ => exit,
            },
            cause: self.cause,
            killed: self.killed,
            overdue: self.overdue,
        })));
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
            let slept = now.saturating_sub(sweeps.next);
            *give_up_at = Work::CanPause.gives_up_at(self.ttl, Some(*give_up_at), now, slept);
            if *give_up_at <= now && !verified {
                self.lose(now, Cause::Unverified, now);
            }
        }
        let first = Sweeps {
            first: now,
            next: now,
        };
        match self.tree {
            Tree::Free | Tree::Suspended { .. } if self.kill_at.is_some_and(|time| time <= now) => {
                self.stop_waiting(Phase::Ending);
                self.tree = Tree::Dying(first);
            }
            Tree::Free if !verified => {
                self.tree = Tree::Suspended {
                    sweeps: first,
                    give_up_at: Work::CanPause.gives_up_at(self.ttl, None, now, Duration::ZERO),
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
            // Only a look comes first, since it says which processes to spare.
            self.actions.insert(0, action);
            self.actions.sort_by_key(|action| *action != Action::Judge);
        }
    }

    /// The actions that make a process run, which only a verified holder may take.
    fn let_run(&mut self, now: Duration) {
        if self.command == Command::Unlaunched && self.kill_at.is_none() {
            self.command = Command::Running;
            self.actions.push(Action::Launch);
        }
        if std::mem::take(&mut self.wants_continue) {
            self.actions.push(Action::SignalCommand(CONTINUE));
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
        self.ask_to_end(now, self.stop_signal, Action::SignalCommand);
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
