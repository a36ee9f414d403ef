//! What the wrapper does about a signal, so that it seems not to be there. No I/O.

use std::collections::HashSet;

use crate::os::meanings::{
    CHILD_CHANGED, CONTINUE, HANG_UP, INTERRUPT, PAUSE, QUIT, RESIZED, SUSPEND, TERMINATE,
};

use crate::os::Signal;
use crate::os::signals::Arrival;
use crate::protocol::Order;

/// What to do about one signal.
#[derive(Debug, PartialEq)]
pub enum Response {
    Nothing,
    StopStandingBy,
    Pass(Order),
}

/// Follows the signals that arrive, and the stops of the command.
#[derive(Debug, Default)]
pub struct Relay {
    /// The signals that end a standby: not those that tenure was started to ignore, as by `nohup`.
    ending: Vec<Signal>,
    leads_session: bool,
    started: bool,
    asked_to_pause: bool,
    command_stopped_by: Option<Signal>,
    interrupted_by_terminal: bool,
    stop_signals: Vec<Signal>,
    asked_to_end: bool,
    passed_on: HashSet<Signal>,
}

impl Relay {
    pub fn new(ending: Vec<Signal>, stop_signals: Vec<Signal>, leads_session: bool) -> Self {
        Self {
            ending,
            stop_signals,
            leads_session,
            ..Self::default()
        }
    }

    pub fn respond(
        &mut self,
        Arrival {
            signal,
            from_kernel,
        }: Arrival,
    ) -> Response {
        match signal {
            CHILD_CHANGED => return Response::Nothing,
            PAUSE => self.asked_to_pause = true,
            CONTINUE => (self.asked_to_pause, self.command_stopped_by) = (false, None),
            INTERRUPT => self.interrupted_by_terminal = from_kernel,
            _ => {}
        }
        // One that tenure was started to ignore counts too, unless it is a hangup or a terminal's.
        self.asked_to_end |= self.ending.contains(&signal)
            || (self.started && self.stop_signals.contains(&signal))
            || (self.started && !from_kernel && [INTERRUPT, QUIT, TERMINATE].contains(&signal));
        if !self.started {
            return if self.ending.contains(&signal) {
                Response::StopStandingBy
            } else {
                Response::Nothing
            };
        }
        self.passed_on.insert(signal);
        // A terminal signals the whole foreground group, except that a hangup goes to the session's leader.
        let terminal_sends_to_group = [INTERRUPT, QUIT, PAUSE, RESIZED].contains(&signal)
            || (signal == HANG_UP && !self.leads_session);
        Response::Pass(Order::Forward {
            signal,
            to_group: from_kernel && terminal_sends_to_group,
        })
    }

    /// Whether a signal has come whose meaning is that the run should end.
    pub fn was_asked_to_end(&self) -> bool {
        self.asked_to_end
    }

    pub fn passed_on(&self) -> &HashSet<Signal> {
        &self.passed_on
    }

    pub fn command_started(&mut self) {
        self.started = true;
    }

    pub fn command_stopped(&mut self, by: Option<Signal>) {
        self.command_stopped_by = by;
    }

    /// The signal with which the wrapper should now stop itself, so that the shell sees its job stop.
    pub fn take_stop(&mut self) -> Option<Signal> {
        let signal = match self.command_stopped_by {
            // `top` answers Ctrl-Z with SIGSTOP. Without Ctrl-Z, that is somebody pausing the command alone.
            Some(SUSPEND) => self.asked_to_pause.then_some(PAUSE)?,
            Some(signal) => signal,
            None => (self.asked_to_pause && !self.started).then_some(PAUSE)?,
        };
        (self.asked_to_pause, self.command_stopped_by) = (false, None);
        Some(signal)
    }

    /// Whether to die of SIGINT if the command did. A shell script goes on after Ctrl-C otherwise.
    pub fn shares_interrupt(&self) -> bool {
        self.interrupted_by_terminal && !self.leads_session
    }
}

#[cfg(test)]
mod tests {
    use libc::{SIGTTIN, SIGUSR1};

    use super::*;

    fn holding(leads_session: bool) -> Relay {
        Relay {
            started: true,
            ..Relay::new(vec![], vec![TERMINATE], leads_session)
        }
    }

    fn typed(signal: Signal) -> Arrival {
        Arrival {
            signal,
            from_kernel: true,
        }
    }

    fn sent(signal: Signal) -> Arrival {
        Arrival {
            signal,
            from_kernel: false,
        }
    }

    fn pass(signal: Signal, to_group: bool) -> Response {
        Response::Pass(Order::Forward { signal, to_group })
    }

    #[test]
    fn a_standby_ends_only_on_the_signals_that_it_was_not_told_to_ignore() {
        let mut relay = Relay::new(vec![TERMINATE], vec![TERMINATE], false);
        assert_eq!(relay.respond(sent(HANG_UP),), Response::Nothing);
        assert_eq!(relay.respond(sent(SIGUSR1),), Response::Nothing);
        assert_eq!(relay.respond(sent(TERMINATE),), Response::StopStandingBy);
    }

    #[test]
    fn a_terminals_signals_have_reached_the_group_except_a_leaders_hangup() {
        assert_eq!(
            holding(false).respond(typed(INTERRUPT),),
            pass(INTERRUPT, true)
        );
        assert_eq!(
            holding(false).respond(sent(INTERRUPT),),
            pass(INTERRUPT, false)
        );
        assert_eq!(holding(false).respond(typed(HANG_UP),), pass(HANG_UP, true));
        assert_eq!(holding(true).respond(typed(HANG_UP),), pass(HANG_UP, false));
    }

    #[test]
    fn the_wrapper_stops_only_once_the_command_has() {
        let mut relay = holding(false);
        relay.respond(typed(PAUSE));
        assert_eq!(relay.take_stop(), None);
        relay.command_stopped(Some(SUSPEND));
        assert_eq!([relay.take_stop(), relay.take_stop()], [Some(PAUSE), None]);
        relay.command_stopped(Some(SIGTTIN));
        assert_eq!(relay.take_stop(), Some(SIGTTIN));
    }

    #[test]
    fn a_command_that_is_paused_by_hand_keeps_its_wrapper_pulsing() {
        let mut relay = holding(false);
        relay.command_stopped(Some(SUSPEND));
        assert_eq!(relay.take_stop(), None);
    }
}
