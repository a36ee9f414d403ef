//! Judging a record on a conditional store, which has a clock of its own.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tenure::conditional::{ConditionalStore, Entry, Put};
use tenure::internals::{self, Environment};
use tenure::{Stopped, Store};
use tenure_testkit::{ManualClock, role};

use super::*;

#[derive(Clone, Debug, Default)]
struct Server {
    /// Each with the time at which it was written.
    entries: Arc<Mutex<BTreeMap<String, (Entry, Duration)>>>,
    clock: ManualClock,
    cannot_tell_age: bool,
}

impl ConditionalStore for Server {
    fn location(&self) -> &str {
        "memory://"
    }

    fn get(&self, key: &str, _: Duration) -> Result<Option<Entry>, Error> {
        Ok(self.entries.lock().unwrap().get(key).map(|it| it.0.clone()))
    }

    fn put(&self, put: &Put<'_>) -> Result<Option<Entry>, Error> {
        if self.get(put.key, put.limit)?.as_ref() != put.replaces {
            return Ok(None);
        }
        let entry = Entry::new(put.value, "");
        let dated = (entry.clone(), self.clock.awake());
        self.entries.lock().unwrap().insert(put.key.into(), dated);
        Ok(Some(entry))
    }

    fn list(&self, _: &str) -> Result<Vec<(String, Option<Entry>)>, Error> {
        let entries = self.entries.lock().unwrap();
        Ok(entries.keys().map(|key| (key.clone(), None)).collect())
    }

    fn age(&self, key: &str, seen: &Entry) -> Result<Option<Duration>, Error> {
        let (entry, written) = &self.entries.lock().unwrap()[key];
        Ok((entry == seen && !self.cannot_tell_age).then(|| self.clock.awake() - *written))
    }
}

impl Server {
    fn with_clock_off_by(&self, seconds: i64) -> Store {
        let clock = Arc::new(self.clock.skewed(seconds));
        let environment = Environment {
            clock,
            ..Environment::default()
        };
        internals::conditional_in(environment, Arc::new(self.clone()))
    }

    fn holder(&self) -> Lease {
        self.with_clock_off_by(0).claim(&role()).acquire().unwrap()
    }
}

#[test]
fn a_pulse_that_looks_stale_is_confirmed_by_the_server_or_watched_for_a_ttl() {
    for (cannot_tell_age, silent_for, watched) in [
        (false, 10 * TTL, 2 * PULSE),
        (false, TTL / 4, TTL - TTL / 4),
        (true, 10 * TTL, TTL),
    ] {
        let server = Server {
            cannot_tell_age,
            ..Server::default()
        };
        let _silent = server.holder();
        server.clock.advance(silent_for);
        let _won = server
            .with_clock_off_by(120)
            .claim(&role())
            .acquire()
            .unwrap();
        assert_eq!(server.clock.awake() - silent_for, watched);
    }
}

#[test]
fn its_own_request_does_not_keep_a_stop_from_a_long_dead_holder() {
    let server = Server::default();
    let _dead = server.holder();
    server.clock.advance(TTL);
    let stop = server
        .with_clock_off_by(0)
        .stop(&role())
        .wait_for(3 * PULSE);
    assert_eq!(stop.send().unwrap()[0].1, Stopped::Vanished);
}

#[test]
fn a_standby_waits_out_the_ttl_of_a_holder_whose_key_is_deleted() {
    let server = Server::default();
    let _frozen = server.holder();
    let (entries, clock) = (server.entries.clone(), server.clock.clone());
    server.clock.on_wait(move || {
        if clock.awake() == TTL / 2 {
            entries.lock().unwrap().clear();
        }
    });
    let _won = server
        .with_clock_off_by(0)
        .claim(&role())
        .wait()
        .acquire()
        .unwrap();
    assert_eq!(server.clock.awake(), TTL / 2 + TTL);
}
