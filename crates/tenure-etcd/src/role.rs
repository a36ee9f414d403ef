//! The parts of one role.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use serde_json::Value;
use tenure::internals::{Document, Part, Reading, RecordHandle, RoleHandle, Stem, Tickets};
use tenure::{Error, Role};

use crate::gateway::{Entry, Gateway, as_read, delete, put};
use crate::history::HistoryKeys;
use crate::keys::{Keys, Version};
use crate::layout;
use crate::record::EtcdRecord;
use crate::tickets::TicketKeys;

#[derive(Debug)]
pub(crate) struct RoleKeys {
    gateway: Gateway,
    stem: Stem,
    role: Role,
}

impl RoleKeys {
    pub(crate) fn new(gateway: &Gateway, stem: &Stem, role: &Role) -> Self {
        Self {
            gateway: gateway.clone(),
            stem: stem.clone(),
            role: role.clone(),
        }
    }

    fn prefix(&self) -> &str {
        &self.gateway.address().prefix
    }

    pub(crate) fn record_of(&self, slot: u16) -> EtcdRecord {
        EtcdRecord {
            gateway: self.gateway.clone(),
            role: self.role.clone(),
            keys: Keys::of(layout::slot_keys(self.prefix(), &self.stem, slot)),
            pause_key: self.key(Part::Pause),
            queue_prefix: self.queue_prefix(),
            read_at: AtomicI64::new(0),
            rollback: Default::default(),
            early_end: Default::default(),
        }
    }

    fn key(&self, part: Part) -> String {
        layout::part_key(self.prefix(), &self.stem, part)
    }

    fn queue_prefix(&self) -> String {
        self.key(Part::Queue) + "/"
    }

    fn history(&self) -> HistoryKeys<'_> {
        HistoryKeys::new(&self.gateway, self.key(Part::History))
    }

    /// Takes the step if the key is as it was `seen`.
    fn change(&self, key: &str, seen: Option<&Document>, step: Value) -> Result<bool, Error> {
        let entry = seen.map(|seen| Entry {
            value: seen.bytes.clone(),
            mod_revision: seen.version.parse().unwrap_or(0),
            ..Entry::default()
        });
        Ok(self
            .gateway
            .transact(&as_read(key, entry.as_ref()), &[step])?
            .is_some())
    }
}

impl RoleHandle for RoleKeys {
    fn record(&self, slot: u16) -> Arc<dyn RecordHandle> {
        Arc::new(self.record_of(slot))
    }

    fn get(&self, part: Part) -> Result<Option<Document>, Error> {
        if part == Part::History {
            return self.history().get();
        }
        let key = self.key(part).into_bytes();
        let only = key.clone()..[&key[..], b"\0"].concat();
        let entry = self.gateway.range_of(&only, true)?.0.pop();
        Ok(entry.map(|it| Document {
            bytes: it.value,
            version: it.mod_revision.to_string(),
        }))
    }

    fn put(&self, part: Part, bytes: &[u8], seen: Option<&Document>) -> Result<bool, Error> {
        if part == Part::History {
            return self.history().replace(seen, Some(bytes));
        }
        let key = self.key(part);
        // A request that was sent twice can fail against its own first success.
        Ok(self.change(&key, seen, put(&key, bytes, 0))?
            || self.get(part)?.is_some_and(|it| it.bytes == bytes))
    }

    fn append(&self, part: Part, bytes: &[u8], _is_alone: bool) -> Option<u64> {
        (part == Part::History).then(|| self.history().append(bytes))?
    }

    fn remove(&self, part: Part, seen: &Document) -> Result<bool, Error> {
        if part == Part::History {
            return self.history().replace(Some(seen), None);
        }
        let key = self.key(part);
        self.change(&key, Some(seen), delete(&key))
    }

    fn remove_record(&self, slot: u16, seen: &Reading) -> Result<bool, Error> {
        let keys = self.record_of(slot).keys;
        let conditions = as_read(&keys.record, Version::of(seen).record.as_ref());
        let steps = [&keys.record, &keys.live, &keys.stop, &keys.term].map(|key| delete(key));
        Ok(self.gateway.transact(&conditions, &steps)?.is_some())
    }

    fn tickets(&self) -> Option<Box<dyn Tickets>> {
        Some(Box::new(TicketKeys::new(
            &self.gateway,
            self.queue_prefix(),
        )))
    }
}
