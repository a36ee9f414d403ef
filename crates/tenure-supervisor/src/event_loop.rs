//! Where everything arrives at the wrapper's main thread: signals, children, the lease thread's events and
//! the watchdog's reports. Nothing here waits for the store or for stderr.

use std::io;
use std::process::ExitStatus;
use std::sync::mpsc;
use std::time::Duration;

use tenure::internals::{Clock, SystemClock};
use tenure::{Error, Stop};

use crate::lease_thread::{self, Acquired, LeaseEvent, Loss, Request};
use crate::notice_printer::NoticePrinter;
use crate::os::channel::Channel;
use crate::os::signals::{self, Inherited, SignalQueue};
use crate::os::{self, Alarm, OneThread, Pid, Reaped, Signal};
use crate::outcome::Effects;
use crate::protocol::{Exit, Order, Report, Summary};
use crate::relay::{Relay, Response};
use crate::tree::Tree;
use crate::{ClaimSetup, Notice, Won};

/// How long a run that was told to end waits for a full stderr.
pub const STDERR_TIMEOUT: Duration = Duration::from_millis(250);

/// What has happened so far.
pub struct Progress<E> {
    pub claim: Option<Result<Acquired, E>>,
    /// The signal that ended the standby.
    pub told_to_stop: Option<Signal>,
    pub watchdog_ended: Option<ExitStatus>,
    pub finished: Option<Summary>,
    pub effects: Effects,
    /// The daemons that the watchdog last told of.
    pub daemons: Vec<i32>,
    pub loss: Option<Loss>,
    /// As of the last look.
    pub has_children: bool,
    pub recorded: Option<Result<(), Error>>,
    pub released: Option<Result<(), Error>>,
    pub is_done_with_store: bool,
    contention: Option<Error>,
    is_waiting: bool,
}

/// Hears of each notice, on the main thread.
pub type Observer = Box<dyn Fn(Notice, &NoticePrinter)>;

pub struct EventLoop<E> {
    pub progress: Progress<E>,
    pub watchdog: Channel<Order, Report>,
    pub lease_thread: mpsc::Sender<Request>,
    pub stop: Stop,
    pub relay: Relay,
    pub printer: NoticePrinter,
    observer: Observer,
    pub tree: Tree,
    watchdog_pid: Pid,
    lease_events: mpsc::Receiver<LeaseEvent<E>>,
    signal_queue: SignalQueue,
    alarm: Alarm,
}

impl<E: Send + 'static> EventLoop<E> {
    /// Starts the lease thread, and lets signals in.
    pub fn open(
        _no_more_forks: OneThread,
        (watchdog_pid, watchdog): (Pid, Channel<Order, Report>),
        tree: Tree,
        inherited: Inherited,
        acquire: impl FnOnce(&ClaimSetup) -> Result<Won, E> + Send + 'static,
        stop_signal: Signal,
        observer: Observer,
    ) -> io::Result<Self> {
        let (signal_queue, alarm, stop) = (SignalQueue::open()?, Alarm::new()?, Stop::new());
        let ((lease_thread, requests), (event_sender, lease_events)) =
            (mpsc::channel(), mpsc::channel());
        let (waker, orders, claims_stop) =
            (signal_queue.waker(), watchdog.sender.clone(), stop.clone());
        signals::spawn_without_signals(move || {
            let tell = move |event| event_sender.send(event).map_or((), |()| waker.wake());
            match acquire(&ClaimSetup(claims_stop)) {
                Ok(won) => lease_thread::keep(won, &orders, &requests, tell),
                Err(error) => tell(LeaseEvent::Claim(Err(error))),
            }
        })?;
        os::give_up_stdio();
        let relay = Relay::new(
            signals::catch_forwarded(inherited),
            Vec::from_iter(
                crate::os::stop_signal::of_outer_run()
                    .into_iter()
                    .chain([stop_signal]),
            ),
            os::leads_session(),
        );
        let progress = Progress {
            claim: None,
            told_to_stop: None,
            watchdog_ended: None,
            finished: None,
            loss: None,
            has_children: true,
            recorded: None,
            released: None,
            is_done_with_store: false,
            contention: None,
            is_waiting: false,
            effects: Effects::default(),
            daemons: Vec::new(),
        };
        Ok(Self {
            progress,
            watchdog,
            lease_thread,
            stop,
            relay,
            printer: NoticePrinter::new(waker),
            observer,
            tree,
            watchdog_pid,
            lease_events,
            signal_queue,
            alarm,
        })
    }
}

impl<E> EventLoop<E> {
    /// Handles what happens until the progress is as `wanted`, or the `limit` has come.
    pub fn run_until(&mut self, limit: Option<Duration>, wanted: impl Fn(&Progress<E>) -> bool) {
        while !wanted(&self.progress) && limit.is_none_or(|limit| SystemClock.elapsed() < limit) {
            self.wait(limit);
            self.handle_pending();
        }
    }

    pub fn wait(&self, limit: Option<Duration>) {
        self.alarm.wait(
            [Some(self.signal_queue.lend()), self.watchdog.while_open()],
            limit,
        );
    }

    /// Handles all that has happened. The signal queue comes first, since it is what wakes us for the rest.
    pub fn handle_pending(&mut self) {
        self.handle_signals();
        // As pid 1, these are the container's other orphans too.
        self.progress.has_children = loop {
            match os::reap() {
                Reaped::Child(pid, status) => self.child_changed(pid, status),
                Reaped::NoChange => break true,
                Reaped::NoChildren => break false,
            }
        };
        while let Ok(event) = self.lease_events.try_recv() {
            match event {
                LeaseEvent::Claim(result) => self.progress.claim = Some(result),
                LeaseEvent::Contention(error) => self.progress.contention = error,
                LeaseEvent::Lost(loss) => _ = self.progress.loss.get_or_insert(loss),
                LeaseEvent::Recorded(result) => self.progress.recorded = Some(result),
                LeaseEvent::Released(result) => self.progress.released = Some(result),
                LeaseEvent::Done => self.progress.is_done_with_store = true,
            }
        }
        while let Some(report) = self.watchdog.try_receive() {
            self.handle_report(report);
        }
        if let Some(signal) = self.relay.take_stop() {
            signals::take_default_action(signal);
        }
    }

    pub fn handle_signals(&mut self) {
        for arrival in self.signal_queue.take() {
            match self.relay.respond(arrival) {
                Response::Nothing => {}
                Response::StopStandingBy => {
                    self.progress.told_to_stop = self.progress.told_to_stop.or(Some(arrival.signal))
                }
                Response::Pass(order) => self.watchdog.sender.offer(&order),
            }
        }
    }

    pub fn notify(&self, notice: Notice) {
        (self.observer)(notice, &self.printer);
    }

    /// Waits until all messages are printed, but not for long once a signal has asked for the end.
    pub fn finish_printing(&mut self) {
        let mut limit = None;
        while !self.printer.is_idle() {
            let now = SystemClock.elapsed();
            if self.relay.was_asked_to_end() && *limit.get_or_insert(now + STDERR_TIMEOUT) <= now {
                if os::stderr_is_full() {
                    return;
                }
                limit = Some(now + STDERR_TIMEOUT);
            }
            self.wait(limit);
            self.handle_pending();
        }
    }

    fn child_changed(&mut self, pid: Pid, status: ExitStatus) {
        let is_watchdog = pid == self.watchdog_pid && self.progress.watchdog_ended.is_none();
        if Exit::of(status).is_some() {
            self.tree.forget(pid);
            self.progress.watchdog_ended = self
                .progress
                .watchdog_ended
                .or(is_watchdog.then_some(status));
        } else if is_watchdog && os::stopped_by(status).is_some() {
            // Stopped, it would keep no deadline.
            os::kill(pid, os::meanings::CONTINUE);
        }
    }

    pub fn handle_report(&mut self, report: Report) {
        match report {
            Report::Stopped(signal) => self.relay.command_stopped(Some(signal)),
            Report::Continued => self.relay.command_stopped(None),
            Report::Suspended => {
                // The lease thread's own timer does not count the time that the machine slept.
                let _ = self.lease_thread.send(Request::PulseNow);
                let why = self.progress.contention.take();
                self.notify(Notice::Suspended(why));
            }
            Report::Resumed => self.notify(Notice::Resumed),
            Report::Leftovers(left) => self.notify(Notice::Leftovers(left)),
            Report::Waiting(job) => {
                if !std::mem::replace(&mut self.progress.is_waiting, true) {
                    self.notify(Notice::Waiting(job.clone()));
                }
                let _ = self.lease_thread.send(Request::NoteLeftovers(job));
            }
            Report::Daemons(daemons) => self.notify(Notice::Daemons(daemons)),
            Report::Spared(daemons) => self.progress.daemons = daemons,
            Report::Refused(signal, processes) => {
                self.progress.effects.refused = true;
                self.notify(Notice::Refused(signal, processes));
            }
            Report::Reached => self.progress.effects.reached = true,
            Report::HeirDied(signal) => _ = self.progress.effects.fatal.insert(signal),
            Report::Finished(summary) => self.progress.finished = Some(summary),
        }
    }
}
