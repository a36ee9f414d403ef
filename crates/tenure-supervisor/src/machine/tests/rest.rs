//! After the command has exited of its own accord.

use super::*;

const JOB: Event = Event::Judged(Remains::Job);
const IDLE_DAEMONS: Event = Event::Judged(Remains::Daemons { is_busy: false });
const BUSY_DAEMONS: Event = Event::Judged(Remains::Daemons { is_busy: true });

/// The command exits at 100.
fn exited(limits: Limits, code: i32) -> Scenario {
    let mut run = Scenario::running(limits);
    assert_eq!(
        run.at(100, &[Event::CommandEnded(Exit::Code(code))]),
        [Judge]
    );
    run
}

/// Answers each look with `found`, until something happens that is not among the `usual`.
fn look_until(run: &mut Scenario, found: Event, usual: &[Action]) -> (u64, Vec<Action>) {
    loop {
        let (time, mut actions) = run.next();
        if actions == [Judge] {
            actions = run.at(time, &[found]);
        }
        if !actions.iter().all(|action| usual.contains(action)) {
            return (time, actions);
        }
    }
}

fn finished(exit: Exit, cause: Option<Cause>, killed: bool) -> Action {
    Report(Said::Finished(Summary {
        exit,
        cause,
        killed,
        overdue: false,
    }))
}

#[test]
fn after_a_success_the_job_is_named_after_a_second_and_waited_for_until_the_deadline() {
    let mut run = exited(LIMITS, 0);
    assert_eq!(look_until(&mut run, JOB, &[]), (1_100, vec![NameRest]));
    assert_eq!(
        look_until(&mut run, JOB, &[NameRest]),
        (9_000, vec![SuspendTree, Report(Said::Suspended)])
    );
    assert_eq!(run.sweep_until(60_000, &[]), (19_000, vec![KillTree]));
}

#[test]
fn after_a_failure_the_job_has_its_grace_and_the_exit_code_stays() {
    let mut run = exited(LIMITS, 4);
    assert_eq!(
        look_until(&mut run, JOB, &[NameRest]),
        (3_100, vec![Judge, TerminateTree])
    );
    assert_eq!(run.at(3_100, &[JOB, Event::RestWasSent(TERMINATE)]), []);
    assert_eq!(run.next(), (6_100, vec![KillTree]));
    assert_eq!(
        run.at(6_101, &[Event::OnlySparedLeft]),
        [finished(Exit::Code(4), None, false)]
    );
}

#[test]
fn daemons_are_left_once_they_have_come_to_rest_or_after_a_second() {
    for (found, left_at) in [(IDLE_DAEMONS, 150), (BUSY_DAEMONS, 1_100)] {
        let mut run = exited(LIMITS, 0);
        assert_eq!(run.at(100, &[found, Event::OnlySparedLeft]), []);
        let left = (left_at, vec![finished(Exit::Code(0), None, false)]);
        assert_eq!(look_until(&mut run, found, &[]), left);
    }
}

#[test]
fn whatever_ends_the_rest_first_spares_the_daemons_and_is_no_success() {
    let lost = |successor| Event::Lost { successor };
    for (event, action, cause) in [
        (Event::StepDown, TerminateTree, Some(Cause::SteppedDown)),
        (Event::Signal(TERMINATE), TerminateTree, None),
        (lost(false), TerminateTree, Some(Cause::Lost)),
        (lost(true), KillTree, Some(Cause::Lost)),
        (Event::WrapperDied, KillTree, None),
    ] {
        let mut run = exited(LIMITS, 0);
        assert_eq!(run.at(101, &[event]), [Judge, action], "{event:?}");
        assert_eq!(
            run.at(102, &[Event::RestWasSent(TERMINATE), Event::OnlySparedLeft]),
            [finished(Exit::Signal(TERMINATE), cause, false)]
        );
    }
}

#[test]
fn another_signal_than_term_goes_to_the_heirs_first() {
    let mut run = exited(
        Limits {
            stop_signal: QUIT,
            ..LIMITS
        },
        0,
    );
    assert_eq!(
        run.at(101, &[Event::Signal(SIGUSR1)]),
        [SignalCommand(SIGUSR1)]
    );
    assert_eq!(
        run.at(102, &[Event::StepDown]),
        [Judge, SignalCommand(QUIT), TerminateDeaf(QUIT)]
    );
    assert_eq!(run.at(200, &[Event::HeirsEnded]), []);
    assert_eq!(
        [run.next(), run.next()],
        [(250, vec![TerminateTree]), (3_102, vec![KillTree])]
    );
    assert_eq!(
        run.at(3_102, &[Event::RestWasSent(KILL), Event::TreeEmpty]),
        [finished(KILLED, Some(Cause::SteppedDown), true)]
    );
}

#[test]
fn nothing_is_spared_after_a_request_to_end_but_a_reload_is_none() {
    for leaves_all in [false, true] {
        for (event, ends_all) in [
            (Event::StepDown, true),
            (Event::Signal(TERMINATE), true),
            (Event::Signal(QUIT), true),
            (Event::SignalToGroup(INTERRUPT), true),
            (Event::Signal(crate::os::meanings::HANG_UP), false),
        ] {
            let mut run = Scenario::running(Limits {
                leaves_all,
                ..LIMITS
            });
            run.at(50, &[event]);
            let expected = match (ends_all, leaves_all) {
                (true, _) => TerminateTree,
                (false, true) => finished(Exit::Code(0), None, false),
                (false, false) => Judge,
            };
            run.0.observe(ms(100), Event::CommandEnded(Exit::Code(0)));
            assert_eq!(run.at(150, &[]), [expected], "{event:?}");
        }
    }
}

#[test]
fn a_rest_that_ends_after_the_deadline_is_overdue() {
    let mut run = exited(LIMITS, 0);
    let said = run.at(9_000, &[Event::TreeEmpty]);
    assert!(matches!(&said[..], [Report(Said::Finished(summary))] if summary.overdue));
}
