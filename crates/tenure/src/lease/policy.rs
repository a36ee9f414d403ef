//! What a passed deadline means, and whether work has succeeded, for the command and for every language.
//! There is no I/O and no clock here.

use std::time::Duration;

use crate::record::ending::Ending;

/// Time for one pulse.
const AFTER_FREEZE: Duration = Duration::from_millis(250);

/// What becomes of a holder's work while its deadline has passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// It rests, as a suspended command does, and may go on.
    CanPause,
    /// It can only be ended, as a task or an `AbortSignal` can.
    CannotPause,
}

impl Work {
    /// When to give up a tenure whose deadline has passed, unless a pulse is held before.
    ///
    /// `earlier` is the last answer since the deadline. `slept` is how much later than planned this
    /// look has come: a process that was frozen has had no chance to pulse.
    pub fn gives_up_at(
        self,
        ttl: Duration,
        earlier: Option<Duration>,
        now: Duration,
        slept: Duration,
    ) -> Duration {
        match (self, earlier) {
            (Self::CanPause, Some(time)) if slept <= ttl / 2 => time,
            (Self::CanPause, _) => now.saturating_add(ttl),
            (Self::CannotPause, Some(time)) => time,
            (Self::CannotPause, None) if slept >= AFTER_FREEZE.min(ttl / 10) => {
                now.saturating_add(AFTER_FREEZE)
            }
            (Self::CannotPause, None) => now,
        }
    }

    /// Why the tenure is then over.
    pub(super) fn reason(self) -> &'static str {
        match self {
            Self::CanPause => "it could not be verified for a further TTL",
            Self::CannotPause => "the store did not confirm it before its deadline",
        }
    }
}

/// What is recorded of work that ended as it `says`, if it says so.
///
/// Work that knew that it should stop may be half done, however it ended. Only a success that it has
/// recorded counts then.
pub fn ending_of(
    says: Option<Ending>,
    was_told_to_stop: bool,
    has_succeeded: bool,
) -> Option<Ending> {
    match says {
        Some(Ending::Killed) => says,
        _ if was_told_to_stop && !has_succeeded => Some(Ending::Stopped),
        Some(Ending::Failed) => says,
        _ if has_succeeded => Some(Ending::Succeeded),
        _ => says,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_is_given_up_at_its_deadline_unless_it_can_pause_or_was_frozen() {
        use Work::*;
        // In milliseconds, with a TTL of 10 s, at 20 s.
        for (work, earlier, slept, expected) in [
            (CanPause, None, 0, 30_000),
            (CanPause, Some(25_000), 5_000, 25_000),
            (CanPause, Some(15_000), 5_001, 30_000),
            (CannotPause, None, 249, 20_000),
            (CannotPause, None, 250, 20_250),
            (CannotPause, Some(19_000), 9_000, 19_000),
        ] {
            let ms = Duration::from_millis;
            let found = work.gives_up_at(ms(10_000), earlier.map(ms), ms(20_000), ms(slept));
            assert_eq!(found, ms(expected), "{work:?} {earlier:?} {slept}");
        }
    }

    #[test]
    fn work_that_was_told_to_stop_has_succeeded_only_if_it_recorded_that() {
        use Ending::*;
        // As it is, told to stop, after a success, and with both.
        for (says, expected) in [
            (Some(Succeeded), [Succeeded, Stopped, Succeeded, Succeeded]),
            (Some(Failed), [Failed, Stopped, Failed, Failed]),
            (Some(Stopped), [Stopped, Stopped, Succeeded, Succeeded]),
            (Some(Killed), [Killed; 4]),
        ] {
            let found = [0, 1, 2, 3].map(|case| ending_of(says, case % 2 == 1, case > 1));
            assert_eq!(found, expected.map(Some), "{says:?}");
        }
        assert_eq!(ending_of(None, false, false), None);
        assert_eq!(ending_of(None, true, false), Some(Stopped));
        assert_eq!(ending_of(None, true, true), Some(Succeeded));
    }
}
