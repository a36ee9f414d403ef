//! What the watchdog does about the processes that outlive the command.

use crate::os::meanings::{HANG_UP, INTERRUPT, KILL, QUIT, TERMINATE};

use super::Watchdog;
use crate::daemons::Start;
use crate::leftovers::Survey;
use crate::machine::{Event, Remains};
use crate::os::signals;
use crate::os::{self, BelowHidden, Pid, Process, Signal};
use crate::program::OwnProgram;
use crate::protocol::{Exit, Leftovers, Report};

impl Watchdog<'_> {
    pub(super) fn judge(&mut self) -> Remains {
        let mut survey = self.survey.take().unwrap_or_else(|| self.begin_survey());
        let daemons_before = survey.daemon_pids();
        let remains = survey.look(os::walk(|_| false, BelowHidden::Skip, |_| ()));
        self.tree.spare(survey.spared());
        self.heirs = survey.heirs().collect();
        if survey.daemon_pids() != daemons_before {
            self.wrapper
                .sender
                .offer(&Report::Spared(survey.daemon_pids()));
        }
        self.survey = Some(survey);
        remains
    }

    fn begin_survey(&self) -> Survey {
        let start = Start {
            session: self.session,
            pid: self.command.as_raw_pid(),
            ignores_hangup: signals::is_ignored(HANG_UP),
            session_of_checks: session_of_checks(),
        };
        let words = self.job.command.iter();
        let words = Vec::from_iter(words.map(|word| word.to_string_lossy().into_owned()));
        let program = OwnProgram::new(&words, &self.program_file, self.last_name.as_deref());
        Survey::new(start, program, self.token.clone())
    }

    pub(super) fn has_only_spared(&self) -> bool {
        self.heirs.is_empty() && self.tree.spares_some() && self.tree.list().is_empty()
    }

    pub(super) fn heir_ended(&mut self, pid: Pid, exit: Exit) -> Option<Event> {
        if let Exit::Signal(signal) = exit {
            self.wrapper.sender.offer(&Report::HeirDied(signal));
        }
        self.heirs.remove(&pid);
        self.heirs.is_empty().then_some(Event::HeirsEnded)
    }

    pub(super) fn name_rest(&mut self) {
        if self.survey.as_ref().is_some_and(|it| !it.has_named_job()) {
            self.name_daemons();
        }
        if let Some(job) = self.survey.as_mut().and_then(Survey::name_job) {
            self.wrapper.sender.offer(&Report::Waiting(job));
        }
    }

    pub(super) fn name_daemons(&mut self) {
        if let Some(daemons) = self.survey.as_mut().and_then(Survey::name_daemons) {
            self.wrapper.sender.offer(&Report::Daemons(daemons));
        }
    }

    pub(super) fn kill_checks(&mut self) {
        self.kill_check();
        for pid in self.survey.iter().flat_map(Survey::checks) {
            os::kill(*pid, KILL);
        }
    }

    /// Signals the command or else its heirs, except in a process group that has the signal already.
    pub(super) fn signal_command(&mut self, signal: Signal, has_it: Option<i32>) -> Option<Event> {
        let lacks_it = |pid| Some(os::process_group(pid)) != has_it;
        let means_end = [INTERRUPT, QUIT, TERMINATE, self.job.stop_signal].contains(&signal);
        if let Some(command) = self.tree.command() {
            if (!lacks_it(command) || self.tree.signal_command(signal)) && means_end {
                self.report_reach();
            }
            return None;
        }
        // A command that did not exit of its own accord has no heirs.
        self.survey.as_ref()?;
        let mut heirs = self.job_processes();
        heirs.retain(|process| process.parent.is_none());
        self.heirs = heirs.iter().map(|process| process.pid).collect();
        let (to_signal, mut reached): (Vec<_>, _) =
            heirs.into_iter().partition(|it| lacks_it(it.pid));
        reached.extend(self.tree.signal(to_signal, signal));
        means_end.then(|| self.ended(reached, signal))?
    }

    pub(super) fn terminate_deaf(&mut self, signal: Signal) -> Option<Event> {
        let mut deaf = self.job_processes();
        deaf.retain(|process| os::ignores(process, signal));
        let asked = self.tree.terminate(deaf);
        // The signal that they ignored stays the reason.
        self.ended(asked, signal)
    }

    fn job_processes(&self) -> Vec<Process> {
        let mut processes = self.tree.list();
        processes.retain(is_job);
        processes
    }

    /// Tells of processes that a signal has reached in order to end them.
    pub(super) fn ended(&mut self, mut processes: Vec<Process>, signal: Signal) -> Option<Event> {
        processes.retain(|process| !process.dead && is_job(process));
        if processes.is_empty() {
            return None;
        }
        self.report_reach();
        if let Some(exit) = self.unreported_exit.take() {
            // The ordinary children of a command that died of a signal are no surprise.
            let is_expected = |process: &Process| {
                let group = os::process_group(process.pid);
                (group == self.group || group < 0) && matches!(exit, Exit::Signal(_))
            };
            if let Some(left) = Leftovers::among(processes.iter().filter(|it| !is_expected(it))) {
                self.wrapper.sender.offer(&Report::Leftovers(left));
            }
        }
        Some(Event::RestWasSent(signal))
    }

    fn report_reach(&mut self) {
        if !std::mem::replace(&mut self.has_reached, true) {
            self.wrapper.sender.offer(&Report::Reached);
        }
    }
}

fn session_of_checks() -> i32 {
    os::own_pid().as_raw_pid()
}

fn is_job(process: &Process) -> bool {
    os::session(process.pid) != session_of_checks()
}
