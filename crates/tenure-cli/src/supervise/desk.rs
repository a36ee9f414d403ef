//! Where everything arrives at the wrapper's main thread: signals, children, the keeper's news and
//! the watchdog's reports. Nothing here waits for the store or for stderr.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::mpsc;
use std::time::Duration;

use tenure::internals::{Clock, SystemClock};
use tenure::{Error, Stop};

use super::channel::Channel;
use super::keeper::{self, Acquired, News, Request};
use super::os::{self, Alarm, Pid, Reaped, Signal};
use super::protocol::{Cause, Exit, Order, Report};
use super::relay::{Relay, Response};
use super::signals::{self, Inbox, Inherited};
use super::teller::Teller;
use super::tree::Tree;
use super::{Notice, Won};

/// What has happened so far.
pub struct Facts<E> {
    pub claim: Option<Result<Acquired, E>>,
    /// The signal that ended the standby.
    pub told_to_stop: Option<Signal>,
    pub watchdog_ended: Option<ExitStatus>,
    pub finished: Option<(Exit, Option<Cause>)>,
    pub loss: Option<Error>,
    pub released: Option<Result<(), Error>>,
    contention: Option<Error>,
}

pub struct Desk<E> {
    pub facts: Facts<E>,
    pub watchdog: Channel<Order, Report>,
    pub keeper: mpsc::Sender<Request>,
    pub stop: Stop,
    pub relay: Relay,
    pub teller: Teller,
    pub tree: Tree,
    watchdog_pid: Pid,
    news: mpsc::Receiver<News<E>>,
    inbox: Inbox,
    alarm: Alarm,
}

impl<E: Send + 'static> Desk<E> {
    /// Starts the keeper, and lets signals in.
    pub fn open(
        (watchdog_pid, watchdog): (Pid, Channel<Order, Report>),
        tree: Tree,
        inherited: Inherited,
        acquire: impl FnOnce(&Stop) -> Result<Won, E> + Send + 'static,
        teller: Teller,
    ) -> io::Result<Self> {
        let (inbox, alarm, stop) = (Inbox::open()?, Alarm::new()?, Stop::new());
        let ((keeper, requests), (news_sender, news)) = (mpsc::channel(), mpsc::channel());
        let (wake, orders, keepers_stop) = (inbox.waker(), watchdog.sender.clone(), stop.clone());
        signals::spawn_deaf(move || {
            let tell = |news| news_sender.send(news).map_or((), |()| wake());
            match acquire(&keepers_stop) {
                Ok(won) => keeper::keep(won, &orders, &requests, tell),
                Err(error) => tell(News::Claim(Err(error))),
            }
        })?;
        os::give_up_stdio();
        let relay = Relay::new(signals::catch_forwarded(inherited), os::leads_session());
        let facts = Facts {
            claim: None,
            told_to_stop: None,
            watchdog_ended: None,
            finished: None,
            loss: None,
            released: None,
            contention: None,
        };
        Ok(Self {
            facts,
            watchdog,
            keeper,
            stop,
            relay,
            teller,
            tree,
            watchdog_pid,
            news,
            inbox,
            alarm,
        })
    }
}

impl<E> Desk<E> {
    /// Attends to what happens until the facts are as `wanted`, or the `limit` has come.
    pub fn attend_until(&mut self, limit: Option<Duration>, wanted: impl Fn(&Facts<E>) -> bool) {
        while !wanted(&self.facts) && limit.is_none_or(|limit| SystemClock.elapsed() < limit) {
            self.wait(limit);
            self.attend();
        }
    }

    pub fn wait(&self, limit: Option<Duration>) {
        self.alarm.wait(
            [Some(self.inbox.as_fd()), self.watchdog.while_open()],
            limit,
        );
    }

    /// Attends to all that has happened. The inbox comes first, since it is what wakes us for the rest.
    pub fn attend(&mut self) {
        for arrival in self.inbox.take() {
            match self.relay.respond(arrival) {
                Response::Nothing => {}
                Response::StopStandingBy => {
                    self.facts.told_to_stop = self.facts.told_to_stop.or(Some(arrival.signal))
                }
                Response::Pass(order) => self.watchdog.sender.offer(&order),
            }
        }
        // As pid 1, these are the container's other orphans too.
        while let Reaped::Child(pid, status) = os::reap() {
            self.child_changed(pid, status);
        }
        while let Ok(news) = self.news.try_recv() {
            match news {
                News::Claim(result) => self.facts.claim = Some(result),
                News::Contention(error) => self.facts.contention = error,
                News::Lost(error) => self.facts.loss = Some(error),
                News::Released(result) => self.facts.released = Some(result),
            }
        }
        while let Some(report) = self.watchdog.try_receive() {
            self.hear(report);
        }
        if let Some(signal) = self.relay.take_stop() {
            signals::suffer(signal);
        }
    }

    fn child_changed(&mut self, pid: Pid, status: ExitStatus) {
        let is_watchdog = pid == self.watchdog_pid && self.facts.watchdog_ended.is_none();
        if Exit::of(status).is_some() {
            self.tree.forget(pid);
            self.facts.watchdog_ended = self.facts.watchdog_ended.or(is_watchdog.then_some(status));
        } else if is_watchdog && status.stopped_signal().is_some() {
            // Stopped, it would keep no deadline.
            os::kill(pid, libc::SIGCONT);
        }
    }

    fn hear(&mut self, report: Report) {
        match report {
            Report::Stopped(signal) => self.relay.command_stopped(Some(signal)),
            Report::Continued => self.relay.command_stopped(None),
            Report::Suspended => {
                // The keeper's own timer does not count the time that the machine slept.
                let _ = self.keeper.send(Request::PulseNow);
                self.teller
                    .tell(Notice::Suspended(self.facts.contention.take()));
            }
            Report::Resumed => self.teller.tell(Notice::Resumed),
            Report::Finished(exit, cause) => self.facts.finished = Some((exit, cause)),
        }
    }
}
