//! What the end of a tree means, for the record and for the caller. No I/O.

use std::collections::HashSet;

use tenure::internals::ending_of;
use tenure::{EndCause, Ending as Recorded};

use crate::Ending;
use crate::lease_thread::Loss;
use crate::os::Signal;
use crate::protocol::{Cause, Exit, Summary};

/// What came of the signals that were sent to the tree.
#[derive(Debug, Default)]
pub struct Effects {
    /// A process could not be sent one.
    pub refused: bool,
    /// One that was meant to end a process has reached one.
    pub reached: bool,
    /// Those of which the command's heirs have died, whoever sent them.
    pub fatal: HashSet<Signal>,
}

impl Effects {
    /// Whether the job went on to its own end, because tenure was not allowed to end any of it.
    pub fn were_in_vain(&self) -> bool {
        self.refused && !self.reached
    }
}

/// The summary, in the light of what the signals did.
pub fn amended(mut summary: Summary, effects: &Effects, passed_on: &HashSet<Signal>) -> Summary {
    if let (Exit::Code(0), Some(signal)) =
        (summary.exit, effects.fatal.intersection(passed_on).min())
    {
        summary.exit = Exit::Signal(*signal);
    }
    if effects.were_in_vain() {
        summary.cause.take_if(|cause| {
            matches!(
                cause,
                Cause::SteppedDown | Cause::HeldTooLong | Cause::Unhealthy(_)
            )
        });
    }
    summary
}

/// How the work ended, for the record. `signalled` is whether a signal asked the command to end.
pub fn recorded(summary: Summary, signalled: bool) -> Recorded {
    let (says, was_told_to_stop) = match summary.cause {
        _ if matches!(summary.exit, Exit::NotExecuted(_)) => (Recorded::Failed, false),
        Some(Cause::SteppedDown) if summary.killed => (Recorded::Killed, true),
        None | Some(Cause::SteppedDown) => (
            if summary.exit == Exit::Code(0) {
                Recorded::Succeeded
            } else {
                Recorded::Failed
            },
            signalled || summary.cause.is_some(),
        ),
        // tenure has ended it, because something was wrong.
        Some(_) => (Recorded::Failed, false),
    };
    ending_of(Some(says), was_told_to_stop, false).unwrap_or(says)
}

/// What ended the work, for the record.
pub fn cause(summary: Summary, signalled: bool) -> Option<EndCause> {
    match summary.cause {
        Some(Cause::HeldTooLong) => Some(EndCause::MaxHold),
        Some(Cause::Unhealthy(_)) => Some(EndCause::Unhealthy),
        Some(Cause::Unverified | Cause::NotSuspendable) => Some(EndCause::Deadline),
        Some(Cause::Lost) => summary.overdue.then_some(EndCause::Deadline),
        Some(Cause::SteppedDown) => Some(EndCause::Stop),
        None => (signalled || matches!(summary.exit, Exit::Signal(_))).then_some(EndCause::Signal),
    }
}

/// How the run ended, for the caller.
pub fn ending<E>(summary: Summary, loss: Option<Loss>) -> Ending<E> {
    let Summary {
        exit,
        cause,
        killed,
        overdue,
    } = summary;
    let may_have_overlapped = |loss: &Loss| match cause {
        Some(Cause::Lost | Cause::Unverified | Cause::NotSuspendable) => true,
        _ if matches!(exit, Exit::NotExecuted(_)) => false,
        None | Some(Cause::SteppedDown) => loss.before_deadline || overdue,
        // A successor that waited for the deadline found this tree ended or suspended.
        Some(Cause::HeldTooLong | Cause::Unhealthy(_)) => loss.before_deadline,
    };
    if let Some(loss) = loss.filter(may_have_overlapped) {
        return Ending::Lost(loss.error);
    }
    match cause {
        Some(Cause::Lost | Cause::Unverified) => Ending::Unverified,
        Some(Cause::NotSuspendable) => Ending::NotSuspendable,
        Some(Cause::HeldTooLong) => Ending::HeldTooLong,
        Some(Cause::Unhealthy(failure)) => Ending::Unhealthy(failure),
        Some(Cause::SteppedDown) if killed => Ending::KilledAfterGrace(exit),
        Some(Cause::SteppedDown) => Ending::SteppedDown(exit),
        None => Ending::Exited(exit),
    }
}
