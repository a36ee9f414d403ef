//! The one connection that carries all of a store's requests, one at a time.

use std::process;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tenure::internals::locked;

use crate::failure::{Failure, code};
use crate::wire::{Connection, Row, Servers};

/// A firewall may have forgotten a connection that was idle for this long, so it is tried before use.
const TRUSTED_FOR: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// It may be sent again.
    Read,
    Write,
    /// A write that goes before all others.
    Pulse,
}

pub(crate) struct SharedConnection {
    servers: Arc<Servers>,
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    /// A forked child has none of the threads that the rest speaks of.
    pid: u32,
    idle: Option<Connection>,
    is_taken: bool,
    waiting_pulses: usize,
    is_pooled: bool,
}

impl SharedConnection {
    pub(crate) fn new(servers: Arc<Servers>) -> Self {
        Self {
            servers,
            state: Mutex::default(),
            freed: Condvar::new(),
        }
    }

    /// Whether the last connection led to a pooler.
    pub(crate) fn is_pooled(&self) -> bool {
        locked(&self.state).is_pooled
    }

    pub(crate) fn query(
        &self,
        sql: &str,
        kind: Kind,
        deadline: Instant,
    ) -> Result<Vec<Row>, Failure> {
        let mut connection = self.take(kind, deadline)?;
        let answer = self.query_on(&mut connection, sql, kind, deadline);
        // After any other error it may lead to a server that is no longer the primary.
        let harmless = [
            code::LOCK_TIMEOUT,
            code::DEADLOCK,
            code::NO_TABLE,
            code::NO_FUNCTION,
        ];
        if (answer.as_ref()).is_err_and(|failure| !harmless.iter().any(|it| failure.has_code(it))) {
            connection = None;
            self.servers.move_on();
        }
        let mut state = locked(&self.state);
        state.is_pooled = connection
            .as_ref()
            .map_or(state.is_pooled, |it| it.is_pooled);
        (state.idle, state.is_taken) = (connection, false);
        self.freed.notify_all();
        answer
    }

    /// Has the next request look for the primary again.
    pub(crate) fn close(&self) {
        locked(&self.state).idle = None;
    }

    fn take(&self, kind: Kind, deadline: Instant) -> Result<Option<Connection>, Failure> {
        let is_pulse = kind == Kind::Pulse;
        let mut state = locked(&self.state);
        if state.pid != process::id() {
            *state = State {
                pid: process::id(),
                is_pooled: state.is_pooled,
                ..State::default()
            };
        }
        state.waiting_pulses += usize::from(is_pulse);
        let must_wait = |it: &mut State| it.is_taken || (!is_pulse && it.waiting_pulses > 0);
        let left = deadline.saturating_duration_since(Instant::now());
        let waited = self.freed.wait_timeout_while(state, left, must_wait);
        let (mut state, waited) = waited.unwrap_or_else(PoisonError::into_inner);
        state.waiting_pulses -= usize::from(is_pulse);
        if waited.timed_out() {
            return Err(Failure::Outage(
                "it has not answered this process's earlier requests".into(),
            ));
        }
        state.is_taken = true;
        Ok(state.idle.take())
    }

    fn query_on(
        &self,
        connection: &mut Option<Connection>,
        sql: &str,
        kind: Kind,
        deadline: Instant,
    ) -> Result<Vec<Row>, Failure> {
        connection.take_if(|it| !is_usable(it, deadline));
        if let Some(used_before) = connection {
            match used_before.query(sql, deadline) {
                Err(Failure::Broken(_)) if kind == Kind::Read && Instant::now() < deadline => {}
                answer => return answer,
            }
            *connection = None;
        }
        connection
            .insert(self.servers.connect(deadline)?)
            .query(sql, deadline)
    }
}

fn is_usable(connection: &mut Connection, deadline: Instant) -> bool {
    let now = Instant::now();
    let soon = now + deadline.saturating_duration_since(now) / 3;
    let is_recent = now < connection.last_answer + TRUSTED_FOR;
    connection.seems_open() && (is_recent || connection.query("", soon).is_ok())
}
