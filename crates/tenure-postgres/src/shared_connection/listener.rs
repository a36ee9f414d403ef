//! Hears of changes for all of a store's subscribers. Its thread reads the connection only between requests.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, process};

use tenure::conditional::{Subscription, Tell};
use tenure::internals::{locked, spawn};

use super::{Kind, Line, Served, SharedConnection};
use crate::statements::change_in;
use crate::wire::Servers;

/// This often the thread ends if nobody subscribes.
const ROUND: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(5);

/// A key, or `None` for all keys, and a number of its own.
type Id = (Option<String>, u64);

#[derive(Default)]
pub(super) struct Subscribers {
    all: BTreeMap<Id, Tell>,
    last_number: u64,
    has_thread: bool,
}

impl Subscribers {
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn tell(&self, schema: &str, payload: &str) {
        let Some((key, removed)) = change_in(schema, payload) else {
            return;
        };
        for wanted in [None, Some(key.to_owned())] {
            let subscribers = self.all.range((wanted.clone(), 0)..=(wanted, u64::MAX));
            subscribers.for_each(|(_, tell)| tell(Some(key), removed));
        }
    }

    /// For when changes may have gone unheard.
    pub(super) fn tell_all(&self) {
        self.all.values().for_each(|tell| tell(None, None));
    }
}

struct Subscriber(Arc<Line>, Id, u32);

impl fmt::Debug for Subscriber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.1.fmt(f)
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        // A forked child has only a copy.
        if self.2 == process::id() {
            locked(&self.0.subscribers).all.remove(&self.1);
        }
    }
}

impl SharedConnection {
    pub(crate) fn subscribe(&self, key: Option<&str>, tell: Tell) -> Option<Subscription> {
        let line = self.line.get();
        let Ok(Served::OwnTurn(mut turn)) = line.wait(
            &self.servers,
            None,
            Kind::Write,
            &mut (Instant::now() + PATIENCE),
        ) else {
            return None;
        };
        turn.connect()
            .ok()
            .filter(|_| turn.connection.as_ref().is_some_and(|it| !it.is_pooled))?;
        let mut subscribers = locked(&line.subscribers);
        if !subscribers.has_thread {
            let (line, servers) = (line.clone(), self.servers.clone());
            spawn("tenure-listen", move || line.keep_listening(&servers)).ok()?;
        }
        (subscribers.has_thread, subscribers.last_number) = (true, subscribers.last_number + 1);
        let id = (key.map(str::to_owned), subscribers.last_number);
        subscribers.all.insert(id.clone(), tell);
        drop(subscribers);
        let subscriber = Subscriber(line.clone(), id, process::id());
        turn.listen().ok().map(|()| Box::new(subscriber) as _)
    }
}

impl Line {
    fn keep_listening(&self, servers: &Servers) {
        let mut wanted_at = Instant::now();
        loop {
            let state = locked(&self.state);
            let socket = state.idle.as_ref().map(|it| it.socket());
            let has_input = match socket {
                Some(socket) => {
                    drop(state);
                    socket.awaits_input(ROUND)
                }
                None => {
                    drop(self.sleep(state, ROUND));
                    false
                }
            };
            if !locked(&self.subscribers).is_empty() {
                wanted_at = Instant::now();
            }
            let (is_over, mut state) = (wanted_at.elapsed() >= ROUND, locked(&self.state));
            if state.is_taken || !(has_input || is_over) {
                continue;
            }
            let mut turn = self.take(&mut state, servers, Instant::now() + PATIENCE);
            drop(state);
            if turn.connection.take_if(|it| !it.catch_up()).is_some() {
                // Their next request connects again.
                locked(&self.subscribers).tell_all();
            }
            // Nobody subscribes during this turn.
            if is_over && locked(&self.subscribers).is_empty() {
                locked(&self.subscribers).has_thread = false;
                // Notifications that nobody reads would pile up in the server.
                turn.connection.take_if(|it| {
                    std::mem::take(&mut it.is_listening)
                        && it.query("UNLISTEN *", turn.deadline).is_err()
                });
                return;
            }
        }
    }
}
