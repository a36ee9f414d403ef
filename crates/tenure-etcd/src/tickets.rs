//! The queue as a key for each ticket, so that a standby watches only the one before its own.

use tenure::Error;
use tenure::internals::{Environment, NewTicket, StoredTicket, Tickets, Wake, Wakeup, WatchThread};

use crate::gateway::{Gateway, Revision, delete, put};
use crate::layout;

/// etcd takes 128 steps in one transaction.
const MAX_STEPS: usize = 100;

pub(crate) struct TicketKeys {
    gateway: Gateway,
    prefix: String,
    listed_at: Revision,
    /// The ticket that is watched.
    awaited: (String, WatchThread),
}

impl TicketKeys {
    pub(crate) fn new(gateway: &Gateway, prefix: String) -> Self {
        Self {
            gateway: gateway.clone(),
            prefix,
            listed_at: 0,
            awaited: Default::default(),
        }
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}

impl Tickets for TicketKeys {
    fn list(&mut self, with_values: bool) -> Result<Vec<StoredTicket>, Error> {
        let (entries, header) = self
            .gateway
            .range_of(&layout::under(&self.prefix), with_values)?;
        self.listed_at = header.revision;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let tickets = entries.iter().filter_map(|entry| {
            let name = text(entry.key.strip_prefix(self.prefix.as_bytes())?);
            Some(StoredTicket::new(name, text(&entry.value)))
        });
        Ok(tickets.collect())
    }

    fn change(&mut self, add: Option<NewTicket<'_>>, remove: &[String]) -> Result<(), Error> {
        let added = add.map(|it| put(&self.key(it.name), it.content.as_bytes(), 0));
        let removed = remove.iter().map(|name| delete(&self.key(name)));
        for steps in Vec::from_iter(added.into_iter().chain(removed)).chunks(MAX_STEPS) {
            self.gateway.transact(&[], steps)?;
        }
        Ok(())
    }

    fn wake_when_gone(&mut self, name: &str, _: usize, wakeup: &Wakeup) -> Wake {
        if self.awaited.0 != name {
            self.awaited = (name.into(), WatchThread::default());
        }
        let (gateway, key, revision) = (self.gateway.clone(), self.key(name), self.listed_at);
        let watch = move || {
            gateway
                .await_change(&key, revision, WatchThread::LONGEST)
                .is_some()
        };
        self.awaited.1.post(&Environment::default(), wakeup, watch);
        Wake::Woken
    }
}
