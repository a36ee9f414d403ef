//! A store of one's own, which loses the reply to one write that has landed.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};

use tenure::conditional::{ConditionalStore, Entry, Put};
use tenure::internals::{Environment, conditional_in};
use tenure::{Stopped, Store};
use tenure_testkit::ManualClock;

use super::*;

#[derive(Debug, Default)]
struct Memory(Mutex<Content>);

#[derive(Debug, Default)]
struct Content {
    entries: BTreeMap<String, Entry>,
    writes: usize,
    unanswered: Option<usize>,
}

impl ConditionalStore for Memory {
    fn location(&self) -> &str {
        "memory://"
    }

    fn get(&self, key: &str, _: Duration) -> Result<Option<Entry>, Error> {
        Ok(self.0.lock().unwrap().entries.get(key).cloned())
    }

    fn put(&self, put: &Put<'_>) -> Result<Option<Entry>, Error> {
        let mut content = self.0.lock().unwrap();
        if content.entries.get(put.key) != put.replaces {
            return Ok(None);
        }
        content.writes += 1;
        let (write, entry) = (
            content.writes,
            Entry::new(put.value, content.writes.to_string()),
        );
        content.entries.insert(put.key.into(), entry.clone());
        match content.unanswered.take_if(|it| *it == write) {
            Some(_) => Err(Error::unverified("the reply was lost")),
            None => Ok(Some(entry)),
        }
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, Option<Entry>)>, Error> {
        let content = self.0.lock().unwrap();
        let keys = content.entries.keys().filter(|key| key.starts_with(prefix));
        Ok(keys.map(|key| (key.clone(), None)).collect())
    }
}

/// Loses the reply to each write of `work` in turn.
fn for_each_write<T>(prepare: impl Fn(&Store) -> T, work: impl Fn(&Store)) {
    let lost = (1..).take_while(|index| {
        let memory = Arc::new(Memory::default());
        let environment = Environment {
            clock: Arc::new(ManualClock::default()),
            ..Environment::default()
        };
        let store = conditional_in(environment, memory.clone());
        let _prepared = prepare(&store);
        let mut content = memory.0.lock().unwrap();
        content.unanswered = Some(content.writes + index);
        drop(content);
        work(&store);
        memory.0.lock().unwrap().unanswered.is_none()
    });
    assert!(lost.count() > 2);
}

#[test]
fn no_lost_reply_spends_the_only_attempt_of_a_claimant_that_waits() {
    for_each_write(
        |_| (),
        |store| {
            let claim = store.claim(&role()).once(key().attempts(NonZeroU32::MIN));
            let mut lease = claim.clone().wait().acquire().unwrap();
            lease.succeeded().unwrap();
            drop(lease);
            assert!(matches!(claim.acquire(), Err(Error::AlreadyDone { .. })));
        },
    );
}

#[test]
fn no_lost_reply_leaves_the_role_with_the_stop_that_ended_a_vanished_tenure() {
    for_each_write(
        |store| store.claim(&role()).acquire().unwrap(),
        |store| {
            let stopped = store.stop(&role()).send();
            if stopped.is_ok_and(|it| it[0].1 != Stopped::StillHolds) {
                assert_eq!(store.status(&role()).unwrap().state, State::Free);
            }
        },
    );
}

/// Gives the role a queue with these tickets, each of another host and last renewed at that time.
fn fill_queue(memory: &Memory, count: usize, renewed_at: &str) {
    let ticket = serde_json::json!({"owner": "x".repeat(200), "pid": 1, "host": "other", "priority": 0,
        "since": renewed_at, "renewedAt": renewed_at, "renewEveryMs": 5000});
    let name = |number| format!("2147483648-{number:012}-other{number}-1-1");
    let tickets = BTreeMap::from_iter((1..=count).map(|it| (name(it), ticket.to_string())));
    let queue = serde_json::json!({"formatVersion": 1, "tickets": tickets}).to_string();
    let mut content = memory.0.lock().unwrap();
    content
        .entries
        .insert("job.queue".into(), Entry::new(queue, "filled"));
}

#[test]
fn expired_tickets_keep_nobody_out_of_a_full_queue() {
    let memory = Arc::new(Memory::default());
    let store = conditional_in(Environment::default(), memory.clone());
    let _holder = store.claim(&role()).acquire().unwrap();
    fill_queue(&memory, 620, "2001-01-01T00:00:00Z");
    assert!(memory.0.lock().unwrap().entries["job.queue"].value.len() > 240 * 1024);
    let _standby = store.claim(&role()).owner("new").wait().start();
    tenure_testkit::eventually("it has a ticket", || {
        store.status(&role()).unwrap().standbys.len() == 1
    });
}
