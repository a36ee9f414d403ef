//! The one connection of a process, which carries all its requests and hears of changes.
//!
//! Callers take turns on it. Whoever's turn it is sends all the requests that are ready in one message.

mod listener;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tenure::internals::{PerProcess, locked};

use crate::batch::{Batch, Request, Rows};
use crate::failure::{Failure, code};
use crate::statements::CHANNEL;
use crate::wire::{Answer, Connection, Row, Servers};
use listener::Subscribers;

/// A firewall may have forgotten a connection that was idle for this long, so it is tried before use.
const TRUSTED_FOR: Duration = Duration::from_secs(10);
/// So many of the longest values fit the limit of an answer.
const MAX_BATCH: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// It may be sent again.
    Read,
    Write,
    /// A write that goes before the others.
    Pulse,
}

pub(crate) struct SharedConnection {
    servers: Arc<Servers>,
    line: PerProcess<Arc<Line>>,
}

#[derive(Default)]
struct Line {
    state: Mutex<State>,
    changed: Condvar,
    subscribers: Mutex<Subscribers>,
}

#[derive(Default)]
struct State {
    idle: Option<Connection>,
    is_taken: bool,
    waiting: VecDeque<Waiting>,
    /// For each request that another caller has sent, its answer once that has come.
    sent: BTreeMap<u64, Option<Sent>>,
    last_id: u64,
    last_answer: Option<Instant>,
    last_pulse: Option<Instant>,
    /// The last turn had a pulse, so the next is that of whoever has waited longest.
    has_pulsed: bool,
    is_pooled: bool,
}

struct Waiting {
    id: u64,
    kind: Kind,
    /// Unless it goes alone.
    request: Option<Arc<Request>>,
}

/// A request's answer, and how it was sent.
struct Sent {
    rows: Result<Rows, Failure>,
    had_company: bool,
    was_connection_new: bool,
}

/// A caller's use of the connection, which ends when it is dropped.
struct Turn<'a> {
    line: &'a Line,
    servers: &'a Servers,
    connection: Option<Connection>,
    deadline: Instant,
}

enum Served<'a> {
    ByAnother(Sent),
    OwnTurn(Turn<'a>),
}

impl SharedConnection {
    pub(crate) fn new(servers: Arc<Servers>) -> Self {
        Self {
            servers,
            line: PerProcess::new(),
        }
    }

    /// Whether the last connection led to a pooler.
    pub(crate) fn is_pooled(&self) -> bool {
        locked(&self.line.get().state).is_pooled
    }

    /// Has the next request connect again.
    pub(crate) fn close(&self) {
        let closed = locked(&self.line.get().state).idle.take();
        drop(closed);
    }

    /// The same, unless a lease or a subscriber is about to need it.
    pub(crate) fn close_if_spare(&self) {
        let line = self.line.get();
        let is_pulsing = locked(&line.state)
            .last_pulse
            .is_some_and(|it| it.elapsed() < TRUSTED_FOR);
        if !is_pulsing && locked(&line.subscribers).is_empty() {
            self.close();
        }
    }

    /// Sends any statements as a message of their own, and gives all their rows.
    pub(crate) fn query(
        &self,
        sql: &str,
        kind: Kind,
        mut deadline: Instant,
    ) -> Result<Vec<Row>, Failure> {
        let Served::OwnTurn(mut turn) =
            self.line
                .get()
                .wait(&self.servers, None, kind, &mut deadline)?
        else {
            return Err(Failure::not_understood());
        };
        loop {
            let is_new = turn.connect()?;
            match turn.send(sql).rows() {
                Err(Failure::Broken(_))
                    if kind == Kind::Read && !is_new && Instant::now() < deadline => {}
                rows => return rows,
            }
        }
    }

    /// Sends the request, together with others if it `may_share`. The deadline moves on while the server answers others.
    pub(crate) fn request(
        &self,
        (request, kind): (&Arc<Request>, Kind),
        (mut may_share, lock_timeout): (bool, Duration),
        deadline: &mut Instant,
    ) -> Result<Rows, Failure> {
        loop {
            let shared = may_share.then(|| request.clone());
            let sent = match self
                .line
                .get()
                .wait(&self.servers, shared, kind, deadline)?
            {
                Served::ByAnother(sent) => sent,
                Served::OwnTurn(turn) => turn.lead(request, may_share, lock_timeout)?,
            };
            match sent.rows {
                // It was rolled back, perhaps for another's fault.
                Err(Failure::Server { .. }) if sent.had_company => may_share = false,
                Err(Failure::Broken(_))
                    if kind == Kind::Read
                        && !sent.was_connection_new
                        && Instant::now() < *deadline => {}
                rows => return rows,
            }
        }
    }
}

impl Line {
    fn wait<'a>(
        &'a self,
        servers: &'a Servers,
        request: Option<Arc<Request>>,
        kind: Kind,
        deadline: &mut Instant,
    ) -> Result<Served<'a>, Failure> {
        let (now, mut state) = (Instant::now(), locked(&self.state));
        let limit = deadline.saturating_duration_since(now);
        state.last_id += 1;
        let id = state.last_id;
        state.waiting.push_back(Waiting { id, kind, request });
        if kind == Kind::Pulse {
            state.last_pulse = Some(now);
        }
        loop {
            if let Some(sent) = state.sent.get_mut(&id).and_then(Option::take) {
                state.sent.remove(&id);
                return Ok(Served::ByAnother(sent));
            }
            // Time in this line is not the server's silence.
            *deadline = (*deadline).max(state.last_answer.map_or(now, |it| it + limit));
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() {
                state.waiting.retain(|it| it.id != id);
                state.sent.remove(&id);
                self.changed.notify_all();
                return Err(Failure::Outage("it did not answer in time".into()));
            }
            if !state.is_taken && state.next() == Some(id) {
                state.waiting.retain(|it| it.id != id);
                state.has_pulsed = kind == Kind::Pulse;
                return Ok(Served::OwnTurn(self.take(&mut state, servers, *deadline)));
            }
            state = self.sleep(state, left);
        }
    }

    fn take<'a>(&'a self, state: &mut State, servers: &'a Servers, deadline: Instant) -> Turn<'a> {
        state.is_taken = true;
        Turn {
            line: self,
            servers,
            connection: state.idle.take(),
            deadline,
        }
    }

    fn sleep<'a>(&self, state: MutexGuard<'a, State>, limit: Duration) -> MutexGuard<'a, State> {
        let waited = self.changed.wait_timeout(state, limit);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

impl State {
    fn next(&self) -> Option<u64> {
        let pulse = self
            .waiting
            .iter()
            .find(|it| it.kind == Kind::Pulse && !self.has_pulsed);
        pulse.or(self.waiting.front()).map(|it| it.id)
    }

    /// Takes the requests that may go along with another, the pulses first.
    fn gather(&mut self) -> Vec<(u64, Arc<Request>)> {
        let mut ready = Vec::from_iter(self.waiting.iter().filter(|it| it.request.is_some()));
        ready.sort_by_key(|it| it.kind != Kind::Pulse);
        let ready = ready
            .into_iter()
            .filter_map(|it| Some((it.id, it.request.clone()?)));
        let gathered = Vec::from_iter(ready.take(MAX_BATCH - 1));
        self.sent.extend(gathered.iter().map(|it| (it.0, None)));
        self.waiting.retain(|it| !self.sent.contains_key(&it.id));
        gathered
    }
}

impl Turn<'_> {
    /// Sees to it that there is a connection, which listens if anybody wants that. Says whether it is new.
    fn connect(&mut self) -> Result<bool, Failure> {
        let deadline = self.deadline;
        self.connection.take_if(|it| !is_usable(it, deadline));
        if self.connection.is_some() {
            return Ok(false);
        }
        self.connection = Some(
            self.servers
                .connect(deadline)
                .inspect_err(|_| self.servers.move_on())?,
        );
        if !locked(&self.line.subscribers).is_empty() {
            self.listen()?;
            locked(&self.line.subscribers).tell_all();
        }
        Ok(true)
    }

    fn listen(&mut self) -> Result<(), Failure> {
        // A pooler's session would go on listening for its next client.
        if self
            .connection
            .as_ref()
            .is_some_and(|it| !it.is_listening && !it.is_pooled)
        {
            self.send(&format!("LISTEN {CHANNEL}")).rows()?;
            self.connection
                .iter_mut()
                .for_each(|it| it.is_listening = true);
        }
        Ok(())
    }

    fn send(&mut self, sql: &str) -> Answer {
        let Some(connection) = &mut self.connection else {
            return Answer {
                results: Vec::new(),
                failure: Some(Failure::not_understood()),
            };
        };
        let answer = connection.ask(sql, self.deadline);
        // After any other error it may lead to a server that is no longer the primary.
        let harmless = [
            code::LOCK_TIMEOUT,
            code::DEADLOCK,
            code::NO_TABLE,
            code::NO_FUNCTION,
        ];
        if answer
            .failure
            .as_ref()
            .is_some_and(|failure| !harmless.iter().any(|it| failure.has_code(it)))
        {
            self.connection = None;
            self.servers.move_on();
        } else {
            locked(&self.line.state).last_answer = Some(connection.last_answer);
        }
        answer
    }

    fn lead(
        mut self,
        own: &Request,
        may_share: bool,
        lock_timeout: Duration,
    ) -> Result<Sent, Failure> {
        let was_connection_new = self.connect()?;
        let others = if may_share {
            locked(&self.line.state).gather()
        } else {
            Vec::new()
        };
        let batch = Batch::of(
            &Vec::from_iter(others.iter().map(|it| &*it.1).chain([own])),
            lock_timeout,
        );
        let sent = |rows| Sent {
            rows,
            had_company: !others.is_empty(),
            was_connection_new,
        };
        let mut answers = batch.divide(self.send(&batch.sql)).into_iter().map(sent);
        let mut state = locked(&self.line.state);
        for ((id, _), answer) in others.iter().zip(&mut answers) {
            state.sent.entry(*id).and_modify(|it| *it = Some(answer));
        }
        answers.next().ok_or_else(Failure::not_understood)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let heard = self.connection.as_mut().map(Connection::take_notifications);
        for payload in heard.unwrap_or_default() {
            locked(&self.line.subscribers).tell(&self.servers.settings.schema, &payload);
        }
        let mut state = locked(&self.line.state);
        state.is_pooled = self
            .connection
            .as_ref()
            .map_or(state.is_pooled, |it| it.is_pooled);
        (state.idle, state.is_taken) = (self.connection.take(), false);
        drop(state);
        self.line.changed.notify_all();
    }
}

fn is_usable(connection: &mut Connection, deadline: Instant) -> bool {
    let now = Instant::now();
    let soon = now + deadline.saturating_duration_since(now) / 3;
    let is_recent = now < connection.last_answer + TRUSTED_FOR;
    connection.catch_up() && (is_recent || connection.query("", soon).is_ok())
}
