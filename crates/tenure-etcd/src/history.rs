//! A history as several keys, so that adding a tenure is one small write that cannot lose a race.

use tenure::Error;
use tenure::internals::{Clock, Document, SystemClock};

use crate::gateway::{Gateway, delete_all, none_newer, put};
use crate::layout::under;

pub(crate) struct HistoryKeys<'a> {
    gateway: &'a Gateway,
    prefix: String,
}

impl<'a> HistoryKeys<'a> {
    pub(crate) fn new(gateway: &'a Gateway, key: String) -> Self {
        let prefix = key + "/";
        Self { gateway, prefix }
    }

    pub(crate) fn get(&self) -> Result<Option<Document>, Error> {
        let (entries, _) = self.gateway.range(&self.prefix)?;
        let newest = entries.iter().map(|it| it.mod_revision).max();
        Ok(newest.map(|revision| Document {
            bytes: entries.into_iter().flat_map(|it| it.value).collect(),
            version: revision.to_string(),
        }))
    }

    /// Gives about the length of all that was added since the last replacement.
    pub(crate) fn append(&self, bytes: &[u8]) -> Option<u64> {
        let key = format!("{}{:020}", self.prefix, SystemClock.wall().as_nanosecond());
        let all = under(&self.prefix);
        let count = self.gateway.put_and_count(&key, bytes, &all).ok()?;
        Some(count.saturating_mul(bytes.len() as u64))
    }

    /// Makes the whole history one key, or none, unless something was written since it was `seen`.
    pub(crate) fn replace(
        &self,
        seen: Option<&Document>,
        bytes: Option<&[u8]>,
    ) -> Result<bool, Error> {
        let (all, first) = (under(&self.prefix), format!("{}0", self.prefix));
        let revision = seen.and_then(|it| it.version.parse().ok()).unwrap_or(0);
        // etcd refuses to delete and write one key in the same transaction.
        let later = format!("{first}\0").into()..all.end.clone();
        let steps = match bytes {
            Some(bytes) => vec![put(&first, bytes, 0), delete_all(&later)],
            None => vec![delete_all(&all)],
        };
        let replaced = self.gateway.transact(&[none_newer(&all, revision)], &steps);
        Ok(replaced?.is_some())
    }
}
