//! Scenarios, in milliseconds. The TTL is 10 s, so a pulse at 0 gives a deadline of 9 s.

mod rest;

use libc::SIGUSR1;

use crate::os::meanings::{PAUSE, QUIT};

use super::Action::*;
use super::*;
use crate::protocol::{CheckFailure, Report as Said};

const LIMITS: Limits = Limits {
    stop_signal: TERMINATE,
    grace: ms(3_000),
    max_hold: None,
    health: None,
    leaves_all: false,
};
const HEALTH: HealthTiming = HealthTiming {
    interval: ms(1_000),
    timeout: ms(500),
    start_period: ms(0),
    retries: 2,
};
const KILLED: Exit = Exit::Signal(KILL);

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

struct Scenario(Machine);

impl Scenario {
    fn unlaunched(limits: Limits) -> Self {
        Self(Machine::new(ms(0), limits, ms(10_000), ms(9_000)))
    }

    fn running(limits: Limits) -> Self {
        let mut scenario = Self::unlaunched(limits);
        assert_eq!(scenario.at(0, &[]), [Launch]);
        scenario
    }

    fn suspended() -> Self {
        let mut scenario = Self::running(LIMITS);
        assert_eq!(
            scenario.next(),
            (9_000, vec![SuspendTree, Report(Said::Suspended)])
        );
        scenario
    }

    fn at(&mut self, time: u64, events: &[Event]) -> Vec<Action> {
        events
            .iter()
            .for_each(|event| self.0.observe(ms(time), *event));
        self.0.decide(ms(time))
    }

    /// Sleeps for as long as the machine says.
    fn next(&mut self) -> (u64, Vec<Action>) {
        let time = self.0.next_decision().unwrap().as_millis() as u64;
        (time, self.at(time, &[]))
    }

    /// Sleeps through the sweeps, with `events` after each, until something else happens or `limit` is passed.
    fn sweep_until(&mut self, limit: u64, events: &[Event]) -> (u64, Vec<Action>) {
        loop {
            let (time, actions) = self.next();
            if actions != [SuspendTree] || time >= limit {
                return (time, actions);
            }
            assert_eq!(self.at(time, events), []);
        }
    }

    fn cause(self, time: u64) -> Option<Cause> {
        self.summary(time).cause
    }

    /// Ends the tree, and returns what is reported.
    fn summary(mut self, time: u64) -> Summary {
        match self
            .at(time, &[Event::CommandEnded(KILLED), Event::TreeEmpty])
            .pop()
        {
            Some(Report(Said::Finished(summary))) => summary,
            other => panic!("not finished: {other:?}"),
        }
    }
}

#[test]
fn a_held_pulse_moves_the_deadline() {
    let mut run = Scenario::running(LIMITS);
    assert_eq!(run.at(8_999, &[Event::Verified(ms(17_000))]), []);
    assert_eq!(
        run.next(),
        (17_000, vec![SuspendTree, Report(Said::Suspended)])
    );
}

#[test]
fn only_a_pulse_that_is_still_good_resumes() {
    let mut run = Scenario::suspended();
    assert_eq!(run.at(9_500, &[Event::Verified(ms(9_500))]), [SuspendTree]);
    assert_eq!(
        run.at(9_600, &[Event::Verified(ms(18_000))]),
        [ResumeTree, Report(Said::Resumed)]
    );
}

#[test]
fn a_suspended_tree_is_killed_after_a_further_ttl() {
    let mut run = Scenario::suspended();
    assert_eq!(run.sweep_until(60_000, &[]), (19_000, vec![KillTree]));
    assert_eq!(run.cause(19_001), Some(Cause::Unverified));
}

#[test]
fn time_that_we_slept_is_not_counted_against_the_wrapper() {
    let mut run = Scenario::running(LIMITS);
    assert_eq!(run.at(100_000, &[]), [SuspendTree, Report(Said::Suspended)]);
    assert_eq!(run.at(200_000, &[]), [SuspendTree]);
    assert_eq!(run.sweep_until(300_000, &[]), (210_000, vec![KillTree]));
}

#[test]
fn a_start_that_comes_late_waits_for_a_pulse() {
    let mut run = Scenario::unlaunched(LIMITS);
    assert_eq!(run.at(9_000, &[]), [SuspendTree, Report(Said::Suspended)]);
    assert_eq!(
        run.at(9_001, &[Event::Verified(ms(18_000))]),
        [ResumeTree, Report(Said::Resumed), Launch]
    );
}

#[test]
fn a_tenure_that_ends_before_the_start_launches_nothing() {
    for event in [
        Event::Lost { successor: false },
        Event::StepDown,
        Event::WrapperDied,
    ] {
        assert_eq!(Scenario::unlaunched(LIMITS).at(0, &[event]), [KillTree]);
    }
}

#[test]
fn the_wrappers_death_kills_at_once_and_again_until_nothing_is_left() {
    let mut run = Scenario::running(LIMITS);
    assert_eq!(run.at(5, &[Event::WrapperDied]), [KillTree]);
    assert_eq!(run.at(5, &[Event::CommandEnded(KILLED)]), [KillTree]);
    assert_eq!(
        [run.next(), run.next()],
        [(6, vec![KillTree]), (7, vec![KillTree])]
    );
}

#[test]
fn a_loss_to_a_successor_leaves_no_time_for_a_shutdown() {
    let mut run = Scenario::running(LIMITS);
    assert_eq!(run.at(100, &[Event::Lost { successor: true }]), [KillTree]);
    assert_eq!(run.cause(101), Some(Cause::Lost));
}

#[test]
fn no_grace_reaches_beyond_the_deadline_of_a_lost_tenure() {
    for (lost_at, killed_at) in [(100, 3_100), (8_000, 9_000)] {
        let mut run = Scenario::running(LIMITS);
        assert_eq!(
            run.at(lost_at, &[Event::Lost { successor: false }]),
            [SignalCommand(TERMINATE)]
        );
        assert_eq!(run.next(), (killed_at, vec![KillTree]));
    }
    assert_eq!(
        Scenario::suspended().at(9_001, &[Event::Lost { successor: false }]),
        [KillTree]
    );
}

#[test]
fn stepping_down_asks_once_and_then_kills() {
    let mut run = Scenario::running(LIMITS);
    assert_eq!(run.at(100, &[Event::StepDown]), [SignalCommand(TERMINATE)]);
    assert_eq!(run.at(200, &[Event::StepDown]), []);
    assert_eq!(run.next(), (3_100, vec![KillTree]));
    assert_eq!(run.cause(3_101), Some(Cause::SteppedDown));
}

#[test]
fn an_unverified_shutdown_is_suspended_like_any_work() {
    let mut run = Scenario::running(Limits {
        grace: Duration::MAX,
        ..LIMITS
    });
    run.at(100, &[Event::StepDown]);
    assert_eq!(
        run.next(),
        (9_000, vec![SuspendTree, Report(Said::Suspended)])
    );
}

#[test]
fn a_forwarded_signal_starts_no_countdown() {
    let mut run = Scenario::running(LIMITS);
    let signals = [Event::Signal(TERMINATE), Event::Signal(SIGUSR1)];
    assert_eq!(
        run.at(100, &signals),
        [SignalCommand(TERMINATE), SignalCommand(SIGUSR1)]
    );
    assert_eq!(run.0.next_decision(), Some(ms(9_000)));
}

#[test]
fn what_a_signalled_command_leaves_may_settle_is_asked_and_is_killed_within_half_a_ttl() {
    for (grace, killed_at) in [(3_000, 3_150), (60_000, 5_150)] {
        let mut run = Scenario::running(Limits {
            grace: ms(grace),
            ..LIMITS
        });
        run.at(50, &[Event::Signal(TERMINATE)]);
        assert_eq!(run.at(100, &[Event::CommandEnded(Exit::Code(4))]), []);
        assert_eq!(
            [run.next(), run.next()],
            [(150, vec![TerminateTree]), (killed_at, vec![KillTree])]
        );
        assert_eq!(
            run.at(killed_at, &[Event::TreeEmpty]),
            [Report(Said::Finished(Summary {
                exit: Exit::Code(4),
                cause: None,
                killed: false,
                overdue: false
            }))]
        );
    }
}

#[test]
fn leftovers_of_a_suspended_tree_are_not_woken_to_be_asked() {
    let mut run = Scenario::suspended();
    assert_eq!(run.at(9_000, &[Event::CommandEnded(KILLED)]), []);
    assert_eq!(run.sweep_until(60_000, &[]), (12_000, vec![KillTree]));
}

#[test]
fn a_command_that_ends_after_the_deadline_is_overdue() {
    assert!(!Scenario::running(LIMITS).summary(8_999).overdue);
    assert!(Scenario::running(LIMITS).summary(9_000).overdue);
}

#[test]
fn sigcont_is_held_back_until_a_pulse_is_held() {
    let mut run = Scenario::running(LIMITS);
    assert_eq!(
        run.at(100, &[Event::CommandStopped(PAUSE)]),
        [Report(Said::Stopped(PAUSE))]
    );
    assert_eq!(
        run.at(9_000, &[Event::Signal(CONTINUE)]),
        [SuspendTree, Report(Said::Suspended)]
    );
    let resumed = run.at(9_001, &[Event::Verified(ms(18_000))]);
    assert_eq!(
        resumed,
        [ResumeTree, Report(Said::Resumed), SignalCommand(CONTINUE)]
    );
}

#[test]
fn a_suspended_command_that_somebody_continues_is_stopped_again() {
    let mut run = Scenario::suspended();
    assert_eq!(run.at(9_000, &[Event::CommandStopped(SUSPEND)]), []);
    assert_eq!(run.at(9_000, &[Event::CommandContinued]), [SuspendTree]);
}

#[test]
fn a_job_that_the_user_stopped_may_wait_for_ever_if_it_is_pinned() {
    for (stopped, events, survives) in [
        (true, &[Event::Pinned][..], true),
        (true, &[], false),
        (false, &[Event::Pinned], false),
    ] {
        let mut run = Scenario::running(LIMITS);
        run.at(
            100,
            if stopped {
                &[Event::CommandStopped(PAUSE)]
            } else {
                &[]
            },
        );
        run.next();
        assert_eq!(
            run.sweep_until(100_000, events).1 == [SuspendTree],
            survives
        );
    }
}

#[test]
fn the_wrapper_does_not_stay_stopped_without_its_command() {
    for event in [Event::CommandContinued, Event::CommandEnded(KILLED)] {
        let mut run = Scenario::running(LIMITS);
        run.at(100, &[Event::CommandStopped(PAUSE)]);
        assert_eq!(
            run.at(200, &[event])[..2],
            [Report(Said::Continued), ContinueWrapper]
        );
    }
}

#[test]
fn the_longest_hold_ends_even_a_stopped_command() {
    let mut run = Scenario::running(Limits {
        max_hold: Some(ms(2_000)),
        ..LIMITS
    });
    run.at(100, &[Event::CommandStopped(SUSPEND)]);
    assert_eq!(
        run.next(),
        (
            2_000,
            vec![SignalCommand(TERMINATE), SignalCommand(CONTINUE)]
        )
    );
    assert_eq!(run.cause(2_001), Some(Cause::HeldTooLong));
}

#[test]
fn only_failures_in_a_row_are_unhealthy() {
    let mut run = Scenario::running(Limits {
        health: Some(HEALTH),
        ..LIMITS
    });
    for (time, code) in [(1_000, 1), (2_000, 0), (3_000, 1)] {
        assert_eq!(run.next(), (time, vec![Check(Step::Start)]));
        assert_eq!(run.at(time, &[Event::CheckEnded(Exit::Code(code))]), []);
    }
    assert_eq!(run.next(), (4_000, vec![Check(Step::Start)]));
    assert_eq!(
        run.next(),
        (4_500, vec![Check(Step::Kill), SignalCommand(TERMINATE)])
    );
    assert_eq!(run.next(), (7_500, vec![KillTree]));
    assert_eq!(
        run.cause(7_501),
        Some(Cause::Unhealthy(CheckFailure::TimedOut))
    );
}

#[test]
fn the_start_period_excuses_failures_until_it_ends_or_a_check_passes() {
    for codes in [&[1, 1, 1, 1][..], &[0, 1]] {
        let timing = HealthTiming {
            start_period: ms(3_500),
            retries: 1,
            ..HEALTH
        };
        let mut run = Scenario::running(Limits {
            health: Some(timing),
            ..LIMITS
        });
        for (index, code) in codes.iter().enumerate() {
            let (time, _) = run.next();
            let ended =
                run.at(time, &[Event::CheckEnded(Exit::Code(*code))]) == [SignalCommand(TERMINATE)];
            assert_eq!(ended, index == codes.len() - 1, "{codes:?} at {time}");
        }
    }
}

#[test]
fn a_check_that_the_suspension_cut_off_does_not_count() {
    let timing = HealthTiming {
        interval: ms(8_900),
        retries: 1,
        ..HEALTH
    };
    let mut run = Scenario::running(Limits {
        health: Some(timing),
        ..LIMITS
    });
    assert_eq!(run.next(), (8_900, vec![Check(Step::Start)]));
    assert_eq!(
        run.next(),
        (
            9_000,
            vec![SuspendTree, Check(Step::Kill), Report(Said::Suspended)]
        )
    );
    assert_eq!(
        run.at(10_000, &[Event::Verified(ms(19_000))]),
        [ResumeTree, Report(Said::Resumed)]
    );
    assert_eq!(run.next(), (18_900, vec![Check(Step::Start)]));
}

#[test]
fn no_check_runs_while_the_user_has_stopped_the_job_but_a_command_stopped_alone_is_checked() {
    for (events, next_at) in [
        (&[Event::CommandStopped(PAUSE)][..], 9_000),
        (&[Event::CommandStopped(SUSPEND), Event::JobStopped], 9_000),
        (&[Event::CommandStopped(SUSPEND)], 1_000),
    ] {
        let mut run = Scenario::running(Limits {
            health: Some(HEALTH),
            ..LIMITS
        });
        run.at(100, events);
        assert_eq!(run.0.next_decision(), Some(ms(next_at)));
        run.at(500, &[Event::CommandContinued]);
        assert_eq!(run.next().1, [Check(Step::Start)]);
    }
}

#[test]
fn the_stop_signal_takes_the_place_of_term() {
    for event in [
        Event::StepDown,
        Event::Signal(TERMINATE),
        Event::Lost { successor: false },
    ] {
        let mut run = Scenario::running(Limits {
            stop_signal: QUIT,
            ..LIMITS
        });
        assert_eq!(run.at(100, &[event]), [SignalCommand(QUIT)]);
    }
}

#[test]
fn a_tree_that_cannot_be_suspended_is_killed() {
    let mut run = Scenario::suspended();
    assert_eq!(run.at(9_000, &[Event::NotSuspendable]), [KillTree]);
    assert_eq!(run.cause(9_001), Some(Cause::NotSuspendable));
}
