//! The command's parent. It never touches the store, so nothing keeps it from the deadline.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use libc::{SIGCHLD, SIGCONT, SIGKILL};
use rustix::process::{getppid, kill_process_group, setpgid, setsid};
use tenure::internals::{Clock, SystemClock};

use crate::channel::{self, Channel};
use crate::health::Step;
use crate::machine::{Action, Event, Limits, Machine};
use crate::os::{self, Alarm, Forked, OneThread, Pid, Process, Reaped, SignalSet};
use crate::protocol::{Environment, Exit, Order, Report, Tenure};
use crate::signals::{Inherited, SignalQueue};
use crate::tree::Tree;
use crate::tree_socket::{self, TreeSocket};
use crate::{Job, activation, launcher, leftovers};

/// Below this TTL, a busy tree could keep the watchdog from the processor beyond the deadline.
const SHORT_TTL: Duration = Duration::from_secs(10);

/// The watchdog's work, from the fork on. Its exit code is the errno of a failure to set up.
pub fn main(
    one_thread: &OneThread,
    wrapper_pid: Pid,
    wrapper: Channel<Report, Order>,
    job: &Job,
    inherited: Inherited,
) -> i32 {
    match Watchdog::set_up(one_thread, wrapper_pid, wrapper, job, inherited) {
        Ok(watchdog) => watchdog.run(),
        Err(error) => return error.raw_os_error().unwrap_or(libc::EIO),
    }
    0
}

struct Watchdog<'a> {
    one_thread: &'a OneThread,
    job: &'a Job,
    wrapper_pid: Pid,
    wrapper: Channel<Report, Order>,
    launcher: Channel<Environment, Exit>,
    signal_queue: SignalQueue,
    alarm: Alarm,
    tree: Tree,
    /// The wrapper's process group, in which the command starts.
    group: i32,
    /// The health check's process, and so its group.
    check: Option<Pid>,
    environment: Environment,
    witness: Option<OwnedFd>,
    /// Until the launch.
    tree_socket: Option<TreeSocket>,
    launch_failure: Option<Exit>,
    /// How the command ended, until what it left has been reported.
    unreported_exit: Option<Exit>,
    killed_tree: bool,
    last_check: Option<Pid>,
    has_short_ttl: bool,
    /// The nice value that a health check must get back, once we run before other processes.
    nice: Option<i32>,
}

impl<'a> Watchdog<'a> {
    fn set_up(
        one_thread: &'a OneThread,
        wrapper_pid: Pid,
        wrapper: Channel<Report, Order>,
        job: &'a Job,
        inherited: Inherited,
    ) -> io::Result<Self> {
        os::adopt_orphans()?;
        let (launcher, launchers_end) = channel::pair()?;
        let (tree_socket, commands_end) = tree_socket::pair()?;
        let Forked::Parent(command) = os::fork(one_thread)? else {
            drop((wrapper, launcher, tree_socket));
            os::run_and_exit(|| {
                launcher::main(wrapper_pid, launchers_end, commands_end, job, inherited)
            });
        };
        drop((launchers_end, commands_end));
        activation::close_passed_descriptors(wrapper_pid);
        let group = os::process_group(command);
        // In a session of our own, no signal to the job or from its terminal reaches us, and the
        // kernel judges whether the job has a shell to return to as it would without us.
        setsid()?;
        os::give_up_stdio();
        let (signal_queue, alarm) = (SignalQueue::open()?, Alarm::new()?);
        SignalSet::all().without(SIGCHLD).block_only();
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
            check: None,
            environment: Environment::new(),
            witness: None,
            tree_socket: Some(tree_socket),
            launch_failure: None,
            unreported_exit: None,
            killed_tree: false,
            last_check: None,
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
                    // First, because a standby wakes when the last copy is closed.
                    if self.wrapper.is_closed() {
                        self.witness = None;
                    }
                    return drop(self.wrapper.sender.send(&finished, None));
                }
                self.act(action)
                    .into_iter()
                    .for_each(|event| machine.observe(now, event));
            }
            self.alarm.wait(
                [Some(self.signal_queue.as_fd()), self.wrapper.while_open()],
                machine.next_decision(),
            );
        }
    }

    /// Waits until the wrapper has the role, or has given up.
    fn stand_by(&mut self) -> Option<Machine> {
        // A pulse can overtake the start.
        let mut early = Vec::new();
        let Tenure {
            deadline,
            ttl,
            token,
            environment,
        } = loop {
            match self.wrapper.receive()? {
                Order::Start(tenure) => break tenure,
                order => early.extend(self.event_of(order)),
            }
        };
        (self.environment, self.witness) = (environment, self.wrapper.take_descriptor());
        self.environment.extend(
            self.tree_socket
                .iter()
                .map(|socket| socket.variable(&token)),
        );
        self.has_short_ttl = ttl < SHORT_TTL;
        let health = self.job.health.as_ref().map(|health| health.timing);
        let limits = Limits {
            stop_signal: self.job.stop_signal,
            grace: self.job.grace,
            max_hold: self.job.max_hold,
            health,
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
        let _ =
            rustix::process::waitpid(self.tree.command(), rustix::process::WaitOptions::empty());
    }

    /// All that has happened since the last call.
    fn gather(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        self.signal_queue.take();
        loop {
            match os::reap() {
                Reaped::Child(pid, status) => events.extend(self.child_changed(pid, status)),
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
            Order::Forward { signal, to_group } => {
                let has_it =
                    to_group && self.tree.command().map(os::process_group) == Some(self.group);
                (!has_it).then_some(Event::Signal(signal))
            }
            Order::StepDown => Some(Event::StepDown),
            Order::Lost { successor } => Some(Event::Lost { successor }),
            Order::Start(_) => None,
        }
    }

    fn child_changed(&mut self, pid: Pid, status: ExitStatus) -> Option<Event> {
        let is_command = self.tree.command() == Some(pid);
        let Some(exit) = Exit::of(status) else {
            let event = status
                .stopped_signal()
                .map_or(Event::CommandContinued, Event::CommandStopped);
            return is_command.then_some(event);
        };
        self.tree.forget(pid);
        if is_command {
            let exit = self
                .launch_failure
                .or_else(|| self.launcher.try_receive())
                .unwrap_or(exit);
            self.unreported_exit = (!self.killed_tree).then_some(exit);
            Some(Event::CommandEnded(exit))
        } else if self.check == Some(pid) {
            self.kill_check();
            Some(Event::CheckEnded(exit))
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
                    self.signal_command(SIGKILL);
                }
            }
            Action::SignalCommand(signal) => self.signal_command(signal),
            Action::SuspendTree => {
                if !self.tree.suspend() {
                    return Some(Event::NotSuspendable);
                }
                // Whoever stopped the wrapper will continue its whole group, as `fg` does.
                return (os::parent_is_stopped() && self.tree.pin()).then_some(Event::Pinned);
            }
            Action::ResumeTree => self.tree.resume(),
            Action::TerminateTree => self.report_leftovers(self.tree.terminate()),
            Action::KillTree => {
                self.killed_tree = true;
                self.report_leftovers(self.tree.kill());
            }
            Action::Check(Step::Start) => {
                let error = self.start_check().err()?;
                return Some(Event::CheckEnded(Exit::not_executed(&error)));
            }
            Action::Check(Step::Kill) => self.kill_check(),
            Action::ContinueWrapper => {
                // Once the wrapper is dead, our parent is a stranger.
                if let Some(wrapper) = getppid().filter(|parent| *parent == self.wrapper_pid) {
                    os::kill(wrapper, SIGCONT);
                }
            }
            Action::Report(report) => self.wrapper.sender.offer(&report),
        }
        None
    }

    fn launch(&mut self) -> io::Result<()> {
        if let Some(socket) = self.tree_socket.take() {
            socket.fill(self.witness.as_ref().map(AsFd::as_fd))?;
        }
        self.launcher.sender.send(&self.environment, None)?;
        if self.has_short_ttl {
            self.nice = os::run_before_others();
        }
        Ok(())
    }

    fn report_leftovers(&mut self, processes: Vec<Process>) {
        let check = self.last_check.map(Pid::as_raw_pid);
        if let Some(exit) = self.unreported_exit.take()
            && let Some(left) = leftovers::among(processes, exit, self.group, check)
        {
            self.wrapper.sender.offer(&Report::Leftovers(left));
        }
    }

    fn signal_command(&self, signal: os::Signal) {
        self.tree
            .command()
            .into_iter()
            .for_each(|command| os::kill(command, signal));
    }

    /// Starts the health check in a process group of its own.
    fn start_check(&mut self) -> io::Result<()> {
        let Some(health) = &self.job.health else {
            return Ok(());
        };
        // Not `spawn`: that waits for the `exec`, which can hang with the store.
        let Forked::Parent(check) = os::fork(self.one_thread)? else {
            os::run_and_exit(|| {
                if let Some(nice) = self.nice {
                    let _ = rustix::process::setpriority_process(None, nice);
                }
                let _ = setpgid(None, None);
                os::die_with_parent();
                SignalSet::none().block_only();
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
        let _ = setpgid(Some(check), Some(check));
        (self.check, self.last_check) = (Some(check), Some(check));
        Ok(())
    }

    fn kill_check(&mut self) {
        if let Some(group) = self.check.take() {
            // ESRCH: it left nothing behind.
            let _ = kill_process_group(group, rustix::process::Signal::KILL);
        }
    }
}
