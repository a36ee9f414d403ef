//! The command's parent. It never touches the store, so nothing keeps it from the deadline.

mod heirs;

use std::collections::HashSet;
use std::io;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use crate::os::meanings::{CHILD_CHANGED, CONTINUE, KILL, TERMINATE};
use tenure::internals::{Clock, SystemClock};

use crate::health::Step;
use crate::launcher::Launch;
use crate::leftovers::Survey;
use crate::machine::{Action, Event, Limits, Machine};
use crate::os::channel::{self, Channel};
use crate::os::signals::{Inherited, SignalQueue};
use crate::os::tree_socket::{CommandEnd, TreeSocket};
use crate::os::{self, Alarm, Forked, OneThread, Pid, Reaped, SignalSet, activation};
use crate::program::ProgramFile;
use crate::protocol::{Environment, Exit, Grant, Order, Report};
use crate::tree::Tree;
use crate::{Job, launcher};

/// Below this TTL, a busy tree could keep the watchdog from the processor beyond the deadline.
const SHORT_TTL: Duration = Duration::from_secs(10);

/// Without `tenure` in it, so that `killall tenure` leaves somebody to end the tree.
pub const NAME: &std::ffi::CStr = c"role-watchdog";

/// The watchdog's work, from the fork on. Its exit code is the errno of a failure to set up.
pub fn main(
    one_thread: &OneThread,
    wrapper_pid: Pid,
    wrapper: Channel<Report, Order>,
    socket: (TreeSocket, CommandEnd),
    job: &Job,
    inherited: Inherited,
) -> i32 {
    match Watchdog::set_up(one_thread, wrapper_pid, wrapper, socket, job, inherited) {
        Ok(watchdog) => watchdog.run(),
        Err(error) => return os::number_of(&error),
    }
    0
}

struct Watchdog<'a> {
    one_thread: &'a OneThread,
    job: &'a Job,
    wrapper_pid: Pid,
    wrapper: Channel<Report, Order>,
    launcher: Channel<Environment, Launch>,
    signal_queue: SignalQueue,
    alarm: Alarm,
    tree: Tree,
    /// The wrapper's process group, in which the command starts.
    group: i32,
    /// The same for its session.
    session: i32,
    command: Pid,
    /// The health check's process, and so its group.
    check: Option<Pid>,
    environment: Environment,
    token: String,
    witnesses: Vec<os::Descriptor>,
    presences: Vec<os::Descriptor>,
    /// Until the launch.
    tree_socket: Option<TreeSocket>,
    commands_end: CommandEnd,
    launch_failure: Option<Exit>,
    program_file: ProgramFile,
    /// The name with which the command's process ended.
    last_name: Option<String>,
    /// From the first look at what the command has left.
    survey: Option<Survey>,
    /// The orphans of the job that were last seen, and still live.
    heirs: HashSet<Pid>,
    /// How the command ended, until the ending of what it left has been reported.
    unreported_exit: Option<Exit>,
    killed_tree: bool,
    has_reached: bool,
    has_short_ttl: bool,
    /// The nice value that a health check must get back, once we run before other processes.
    nice: Option<i32>,
}

impl<'a> Watchdog<'a> {
    fn set_up(
        one_thread: &'a OneThread,
        wrapper_pid: Pid,
        wrapper: Channel<Report, Order>,
        (tree_socket, commands_end): (TreeSocket, CommandEnd),
        job: &'a Job,
        inherited: Inherited,
    ) -> io::Result<Self> {
        os::adopt_orphans(wrapper_pid, commands_end.lend())?;
        let (launcher, launchers_end) = channel::pair()?;
        let Forked::Parent(command) = os::fork(one_thread)? else {
            drop((wrapper, launcher, tree_socket));
            os::run_and_exit(|| {
                launcher::main(wrapper_pid, launchers_end, commands_end, job, inherited)
            });
        };
        drop(launchers_end);
        activation::close_passed_descriptors(wrapper_pid);
        os::rename(one_thread, NAME);
        let (group, session) = (os::process_group(command), os::session(command));
        // In a session of our own, no signal to the job or from its terminal reaches us, and the
        // kernel judges whether the job has a shell to return to as it would without us.
        os::begin_session()?;
        os::give_up_stdio();
        let (signal_queue, alarm) = (SignalQueue::open()?, Alarm::new()?);
        SignalSet::all().without(CHILD_CHANGED).block_only();
        Ok(Self {
            one_thread,
            job,
            wrapper_pid,
            wrapper,
            launcher,
            signal_queue,
            alarm,
            tree: Tree::of(command),
            group,
            session,
            command,
            commands_end,
            token: String::new(),
            program_file: ProgramFile::default(),
            last_name: None,
            survey: None,
            heirs: HashSet::new(),
            has_reached: false,
            check: None,
            environment: Environment::new(),
            witnesses: Vec::new(),
            presences: Vec::new(),
            tree_socket: Some(tree_socket),
            launch_failure: None,
            unreported_exit: None,
            killed_tree: false,
            has_short_ttl: false,
            nice: None,
        })
    }

    fn run(mut self) {
        let Some(mut machine) = self.stand_by() else {
            return self.dismiss_launcher();
        };
        loop {
            let events = self.gather();
            let now = SystemClock.elapsed();
            events
                .into_iter()
                .for_each(|event| machine.observe(now, event));
            for action in machine.decide(now) {
                if let Action::Report(finished @ Report::Finished(..)) = action {
                    self.name_daemons();
                    self.commands_end.empty();
                    // First, because a standby wakes when the last copy is closed.
                    if self.wrapper.is_closed() {
                        self.presences.clear();
                        self.witnesses.clear();
                    }
                    return drop(self.wrapper.sender.send(&finished, None));
                }
                if let Some(event) = self.act(action) {
                    machine.observe(SystemClock.elapsed(), event);
                }
                for (signal, processes) in self.tree.take_refusals() {
                    self.wrapper
                        .sender
                        .offer(&Report::Refused(signal, processes));
                }
            }
            self.alarm.wait(
                [Some(self.signal_queue.lend()), self.wrapper.while_open()],
                machine.next_decision(),
            );
        }
    }

    /// Waits until the wrapper has the role, or has given up.
    fn stand_by(&mut self) -> Option<Machine> {
        // A pulse can overtake the start.
        let mut early = Vec::new();
        let Grant {
            deadline,
            ttl,
            token,
            tokens,
            environment,
        } = loop {
            match self.wrapper.receive()? {
                Order::Presence => self.presences.extend(self.wrapper.take_descriptor()),
                Order::Witness => self.witnesses.extend(self.wrapper.take_descriptor()),
                Order::Start(tenure) => break tenure,
                order => early.extend(self.event_of(order)),
            }
        };
        self.witnesses.extend(self.wrapper.take_descriptor());
        self.environment = environment;
        self.environment.extend(
            self.tree_socket
                .iter()
                .map(|socket| socket.variable(&tokens)),
        );
        os::follow_orphans(&token);
        (self.token, self.has_short_ttl) = (token, ttl < SHORT_TTL);
        let health = self.job.health.as_ref().map(|health| health.timing);
        let limits = Limits {
            stop_signal: self.job.stop_signal,
            grace: self.job.grace,
            max_hold: self.job.max_hold,
            health,
            leaves_all: self.job.leaves_all,
        };
        let now = SystemClock.elapsed();
        let mut machine = Machine::new(now, limits, ttl, deadline);
        early
            .into_iter()
            .for_each(|event| machine.observe(now, event));
        Some(machine)
    }

    fn dismiss_launcher(self) {
        self.launcher.hang_up();
        // Reaped here, because a container may have no init that would.
        os::await_end(self.tree.command());
    }

    /// All that has happened since the last call.
    fn gather(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        self.signal_queue.take();
        loop {
            let reaped = os::reap_after(|child| {
                if self.tree.command() == Some(child) {
                    self.last_name = os::last_name(child);
                }
            });
            match reaped {
                Reaped::Child(pid, status) => events.extend(self.child_changed(pid, status)),
                Reaped::NoChange if self.has_only_spared() => {
                    break events.push(Event::OnlySparedLeft);
                }
                Reaped::NoChange => break,
                Reaped::NoChildren => break events.push(Event::TreeEmpty),
            }
        }
        if self.job.health.is_some() && os::parent_is_stopped() {
            // Before the result of a check, which a stopped job could not have passed.
            let first_result = events
                .iter()
                .position(|event| matches!(event, Event::CheckEnded(_)));
            events.insert(first_result.unwrap_or(events.len()), Event::JobStopped);
        }
        self.tree.finish_resuming();
        while let Some(order) = self.wrapper.try_receive() {
            events.extend(self.event_of(order));
        }
        events.extend(self.wrapper.is_closed().then_some(Event::WrapperDied));
        events
    }

    fn event_of(&self, order: Order) -> Option<Event> {
        match order {
            Order::Verified(deadline) => Some(Event::Verified(deadline)),
            Order::Forward { signal, to_group } if to_group => Some(Event::SignalToGroup(signal)),
            Order::Forward { signal, .. } => Some(Event::Signal(signal)),
            Order::StepDown => Some(Event::StepDown),
            Order::Lost { successor } => Some(Event::Lost { successor }),
            Order::Presence | Order::Witness | Order::Start(_) => None,
        }
    }

    fn child_changed(&mut self, pid: Pid, status: ExitStatus) -> Option<Event> {
        let is_command = self.tree.command() == Some(pid);
        let Some(exit) = Exit::of(status) else {
            let event =
                os::stopped_by(status).map_or(Event::CommandContinued, Event::CommandStopped);
            return (is_command || self.heirs.contains(&pid)).then_some(event);
        };
        let was_spared = self.tree.is_spared(pid);
        self.tree.forget(pid);
        if is_command {
            while let Some(message) = self.launcher.try_receive() {
                match message {
                    Launch::Found(file) => self.program_file = file,
                    Launch::Failed(exit) => _ = self.launch_failure.get_or_insert(exit),
                }
            }
            let exit = self.launch_failure.unwrap_or(exit);
            self.unreported_exit = (!self.killed_tree).then_some(exit);
            Some(Event::CommandEnded(exit))
        } else if self.check == Some(pid) {
            self.kill_check();
            Some(Event::CheckEnded(exit))
        } else if self.survey.is_some() && !was_spared {
            self.heir_ended(pid, exit)
        } else {
            None
        }
    }

    fn act(&mut self, action: Action) -> Option<Event> {
        match action {
            Action::Launch => {
                if let Err(error) = self.launch() {
                    // EPIPE: the launcher is dead, and how it died says more.
                    self.launch_failure = (error.kind() != io::ErrorKind::BrokenPipe)
                        .then(|| Exit::not_executed(&error));
                    self.tree.signal_command(KILL);
                }
            }
            Action::SignalCommand(signal) => return self.signal_command(signal, None),
            Action::SignalOutsideGroup(signal) => {
                return self.signal_command(signal, Some(self.group));
            }
            Action::TerminateDeaf(signal) => return self.terminate_deaf(signal),
            Action::Judge => return Some(Event::Judged(self.judge())),
            Action::NameRest => self.name_rest(),
            Action::KillChecks => self.kill_checks(),
            Action::SuspendTree => {
                if !self.tree.suspend() {
                    return Some(Event::NotSuspendable);
                }
                // Whoever stopped the wrapper will continue its whole group, as `fg` does.
                return match os::parent_is_stopped() {
                    true if !os::CAN_PIN => Some(Event::CannotPin),
                    true => self.tree.pin().then_some(Event::Pinned),
                    false => None,
                };
            }
            Action::ResumeTree => self.tree.resume(),
            Action::TerminateTree => {
                // Listed first: the children of a parent that has ended are no longer found below it.
                let asked = self.tree.terminate(self.tree.list());
                return self.ended(asked, TERMINATE);
            }
            Action::KillTree => {
                self.killed_tree = true;
                let killed = self.tree.kill();
                return self.ended(killed, KILL);
            }
            Action::Check(Step::Start) => {
                let error = self.start_check().err()?;
                return Some(Event::CheckEnded(Exit::not_executed(&error)));
            }
            Action::Check(Step::Kill) => self.kill_check(),
            Action::ContinueWrapper => {
                // Once the wrapper is dead, our parent is a stranger.
                if let Some(wrapper) = os::parent().filter(|parent| *parent == self.wrapper_pid) {
                    os::kill(wrapper, CONTINUE);
                }
            }
            Action::Report(report) => self.wrapper.sender.offer(&report),
        }
        None
    }

    fn launch(&mut self) -> io::Result<()> {
        if let Some(socket) = self.tree_socket.take() {
            socket.fill(self.witnesses.iter().map(os::lend))?;
        }
        self.launcher.sender.send(&self.environment, None)?;
        if self.has_short_ttl {
            self.nice = os::run_before_others();
        }
        Ok(())
    }

    /// Starts the health check in a process group of its own.
    fn start_check(&mut self) -> io::Result<()> {
        let Some(health) = &self.job.health else {
            return Ok(());
        };
        // Not `spawn`: that waits for the `exec`, which can hang with the store.
        let Forked::Parent(check) = os::fork(self.one_thread)? else {
            os::run_and_exit(|| {
                os::become_helper(self.nice);
                let mut shell = Command::new("/bin/sh");
                os::exec(
                    shell
                        .arg("-c")
                        .arg(&health.command)
                        .envs(self.environment.iter().cloned()),
                );
                127
            });
        };
        // On both sides, so that the group exists whichever runs first.
        os::begin_group(Some(check));
        self.check = Some(check);
        Ok(())
    }

    fn kill_check(&mut self) {
        if let Some(group) = self.check.take() {
            os::kill_group(group);
        }
    }
}
