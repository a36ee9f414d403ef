//! The queue as one key, so that reading it is one request and a ticket leaves without a removal.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::interface::Entry;
use super::record::Shared;
use crate::error::Error;
use crate::record::json::{self, MAX_DOCUMENT_BYTES};
use crate::store::backend::{NewTicket, StoredTicket, Tickets};
use crate::sys::wakeup::{Wakeup, locked};
use crate::sys::watch_thread::WatchThread;

const MAX_RACES: u32 = 24;
const MAX_BACKOFF_MS: u64 = 200;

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
    /// The entry as it was last read or written.
    last: Option<Option<Entry>>,
    watch_thread: WatchThread,
    awaited: Arc<Mutex<String>>,
}

impl QueueKey {
    pub(super) fn new(shared: Arc<Shared>, key: String) -> Self {
        Self {
            shared,
            key,
            last: None,
            watch_thread: WatchThread::default(),
            awaited: Arc::default(),
        }
    }

    fn read(&mut self) -> Result<Queue, Error> {
        decode(self.last.insert(self.shared.get(&self.key)?).as_ref())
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
            if let Some(written) = self.shared.put(&self.key, &value, seen.as_ref())? {
                self.last = Some(Some(written));
                return Ok(());
            }
            environment.clock.sleep(Duration::from_millis(
                jitter % MAX_BACKOFF_MS.min(1 << races),
            ));
        }
        Err(Error::unverified("the queue keeps changing"))
    }

    fn wake_when_gone(&mut self, name: &str, wakeup: &Wakeup) {
        name.clone_into(&mut locked(&self.awaited));
        let awaited = self.awaited.clone();
        // A search is enough, and a crowd of watchers would otherwise each parse the whole queue.
        let is_news = move |entry: Option<&Entry>| {
            let text = entry.and_then(|entry| str::from_utf8(&entry.value).ok());
            !text.is_some_and(|text| text.contains(&*locked(&awaited)))
        };
        self.shared
            .wake_on((&self.watch_thread, wakeup), &self.key, is_news);
    }
}
