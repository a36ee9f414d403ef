//! The queue as one key, so that reading it is one request and a ticket leaves without a removal.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::interface::{Entry, Put};
use super::listening::Listening;
use super::record::Shared;
use super::value;
use crate::error::Error;
use crate::record::json::{self, MAX_DOCUMENT_BYTES};
use crate::record::key::{Part, Stem};
use crate::record::ticket::Place;
use crate::store::backend::{NewTicket, StoredTicket, Tickets};
use crate::store::interface::Wake;
use crate::sys::wakeup::{Wakeup, locked};

const MAX_RACES: u32 = 24;
const MAX_BACKOFF_MS: u64 = 200;
/// A watch sends the whole queue at each change, so in a longer one the standbys watch the record.
const SHORT_QUEUE: usize = 4;
/// Behind so many, a standby has time to poll.
const FAR_BACK: usize = 16;

#[derive(Default, Deserialize, Serialize)]
struct Queue {
    tickets: BTreeMap<String, String>,
}

/// A damaged queue is an empty one, and the next ticket replaces it. That of a later version is left alone.
fn decode(entry: Option<&Entry>) -> Result<Queue, Error> {
    match entry.map(|entry| json::decode(&entry.value)) {
        Some(Err(damage)) if !damage.replaceable => Err(Error::unsupported(damage.why)),
        decoded => Ok(decoded.and_then(Result::ok).unwrap_or_default()),
    }
}

pub(super) struct QueueKey {
    shared: Arc<Shared>,
    key: String,
    /// That of the first slot's record.
    record_key: String,
    /// The entry as it was last read or written.
    last: Option<Option<Entry>>,
    /// How many tickets the last listing had.
    length: usize,
    listening: Listening,
    follows_record: bool,
    awaited: Arc<Mutex<Awaited>>,
}

#[derive(Default)]
struct Awaited {
    name: String,
    ahead: usize,
    /// The tickets of whose leaving a notice has told since the last listing.
    gone: Vec<String>,
}

impl QueueKey {
    pub(super) fn new(shared: Arc<Shared>, stem: &Stem) -> Self {
        Self {
            shared,
            key: stem.key(Part::Queue),
            record_key: stem.key(Part::Record(0)),
            last: None,
            length: 0,
            listening: Listening::default(),
            follows_record: false,
            awaited: Arc::default(),
        }
    }

    fn read(&mut self) -> Result<Queue, Error> {
        locked(&self.awaited).gone.clear();
        let queue = decode(self.last.insert(self.shared.get(&self.key)?).as_ref())?;
        self.length = queue.tickets.len();
        Ok(queue)
    }

    fn follow_queue(&mut self, wakeup: &Wakeup) -> bool {
        let (awaited, told) = (self.awaited.clone(), self.awaited.clone());
        // A search is enough, and a crowd of watchers would otherwise each parse the whole queue.
        let is_news = move |entry: Option<&Entry>| {
            let text = entry.and_then(|entry| str::from_utf8(&entry.value).ok());
            !text.is_some_and(|text| text.contains(&locked(&awaited).name))
        };
        let is_told = move |removed: Option<&str>| {
            let mut told = locked(&told);
            told.gone.extend(
                removed
                    .unwrap_or_default()
                    .split_whitespace()
                    .map(str::to_owned),
            );
            removed.is_none_or(|it| it.contains(&told.name))
        };
        self.listening
            .wake_on((&self.shared, &self.key, wakeup), is_news, is_told)
    }

    /// The record shows when the awaited standby has been served. One that has left shows at the next release.
    fn follow_record(&mut self, wakeup: &Wakeup) -> bool {
        let (awaited, mut was_released) = (self.awaited.clone(), true);
        let is_news = move |entry: Option<&Entry>| {
            let (reading, awaited) = (value::reading(entry), locked(&awaited));
            let holder = reading
                .record()
                .filter(|it| !it.is_unused())
                .map(Place::id_of_holder);
            let came_free =
                !std::mem::replace(&mut was_released, reading.is_released()) && was_released;
            (came_free && awaited.ahead <= 1)
                || holder == Place::parse(&awaited.name).map(|it| it.id)
        };
        self.listening
            .wake_on((&self.shared, &self.record_key, wakeup), is_news, |_| true)
    }
}

impl Tickets for QueueKey {
    fn list(&mut self, _: bool) -> Result<Vec<StoredTicket>, Error> {
        let tickets = self.read()?.tickets.into_iter();
        Ok(tickets.map(|it| StoredTicket::new(it.0, it.1)).collect())
    }

    fn change(&mut self, add: Option<NewTicket<'_>>, remove: &[String]) -> Result<(), Error> {
        let environment = &self.shared.environment;
        for races in 0..MAX_RACES {
            let seen = self
                .last
                .take()
                .map_or_else(|| self.shared.get(&self.key), Ok)?;
            let mut queue = decode(seen.as_ref())?;
            queue
                .tickets
                .extend(add.map(|it| (it.name.into(), it.content.into())));
            queue.tickets.retain(|name, _| !remove.contains(name));
            let nonce = environment.tokens.draw();
            // So that a crowd that came at once spreads out.
            let jitter = nonce.bytes().fold(0_u64, |sum, byte| {
                sum.wrapping_mul(31).wrapping_add(byte.into())
            });
            let value = json::encode(&queue, nonce);
            if value.len() > MAX_DOCUMENT_BYTES {
                return Err(Error::unsupported("the queue is full"));
            }
            let removed = remove.join(" ");
            let put = Put {
                removed: Some(&removed),
                ..Put::of(&self.key, &value, seen.as_ref())
            };
            if let Some(written) = self.shared.entries.put(&put)? {
                self.last = Some(Some(written));
                return Ok(());
            }
            environment.clock.sleep(Duration::from_millis(
                jitter % MAX_BACKOFF_MS.min(1 << races),
            ));
        }
        Err(Error::unverified("the queue keeps changing"))
    }

    fn wake_when_gone(&mut self, name: &str, ahead: usize, wakeup: &Wakeup) -> Wake {
        let mut awaited = locked(&self.awaited);
        (awaited.name, awaited.ahead) = (name.into(), ahead);
        if awaited.gone.iter().any(|it| it == name) {
            wakeup.wake();
        }
        drop(awaited);
        let (notices, poll) = (
            self.shared.entries.notices(),
            self.shared.entries.poll_interval(),
        );
        if ahead >= FAR_BACK && notices.is_none_or(|it| it.is_crowded()) {
            self.listening = Listening::default();
            // Each look then takes a new connection, and still comes before those behind pass it over.
            return Wake::Within(notices.map_or(poll, |it| {
                it.hang_up();
                2 * poll
            }));
        }
        let is_alone = Place::parse(name).is_some_and(|it| it.slots == 1);
        let follows_record = notices.is_none() && is_alone && self.length > SHORT_QUEUE;
        if std::mem::replace(&mut self.follows_record, follows_record) != follows_record {
            self.listening = Listening::default();
        }
        match if follows_record {
            self.follow_record(wakeup)
        } else {
            self.follow_queue(wakeup)
        } {
            true => Wake::Woken,
            false => Wake::Within(poll),
        }
    }
}
