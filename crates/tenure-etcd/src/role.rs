//! The parts of one role.

use std::sync::atomic::AtomicI64;

use serde_json::Value;
use tenure::Error;
use tenure::internals::{Document, Part, RoleName};

use crate::gateway::{Entry, Gateway, as_read, delete, put};
use crate::history::HistoryKeys;
use crate::keys::Keys;
use crate::layout;
use crate::record::EtcdRecord;

pub(crate) struct RoleKeys<'a> {
    pub(crate) gateway: &'a Gateway,
    pub(crate) name: RoleName<'a>,
}

impl RoleKeys<'_> {
    fn prefix(&self) -> &str {
        &self.gateway.address().prefix
    }

    pub(crate) fn record_of(&self, slot: u16) -> EtcdRecord {
        EtcdRecord {
            gateway: self.gateway.clone(),
            role: self.name.role.clone(),
            keys: Keys::of(layout::slot_keys(self.prefix(), self.name.stem, slot)),
            pause_key: self.key(Part::Pause),
            history_key: self.key(Part::History),
            queue_prefix: self.queue_prefix(),
            read_at: AtomicI64::new(0),
            rollback: Default::default(),
            early_end: Default::default(),
        }
    }

    fn key(&self, part: Part) -> String {
        layout::part_key(self.prefix(), self.name.stem, part)
    }

    pub(crate) fn queue_prefix(&self) -> String {
        self.key(Part::Queue) + "/"
    }

    pub(crate) fn history(&self) -> HistoryKeys<'_> {
        HistoryKeys::new(self.gateway, self.key(Part::History))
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

    pub(crate) fn get(&self, part: Part) -> Result<Option<Document>, Error> {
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

    pub(crate) fn replace(
        &self,
        part: Part,
        seen: Option<&Document>,
        bytes: Option<&[u8]>,
    ) -> Result<bool, Error> {
        if part == Part::History {
            return self.history().replace(seen, bytes);
        }
        let key = self.key(part);
        let Some(bytes) = bytes else {
            return self.change(&key, seen, delete(&key));
        };
        // A request that was sent twice can fail against its own first success.
        Ok(self.change(&key, seen, put(&key, bytes, 0))?
            || self.get(part)?.is_some_and(|it| it.bytes == bytes))
    }
}
