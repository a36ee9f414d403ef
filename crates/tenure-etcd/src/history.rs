//! A history as several keys, so that adding a tenure is one small write that cannot lose a race.

use serde_json::Value;
use tenure::Error;
use tenure::internals::{Clock, Document, SystemClock};

use crate::failure::Failure;
use crate::gateway::{Gateway, Header, delete_all, none_newer, put};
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

    /// Adds a line in one transaction with further steps. Gives about the length of all that was added
    /// since the last replacement.
    pub(crate) fn append(
        &self,
        line: &[u8],
        conditions: &[Value],
        steps: &[Value],
    ) -> Result<Option<(Header, u64)>, Failure> {
        let key = format!("{}{:020}", self.prefix, SystemClock.wall().as_nanosecond());
        let steps = [steps, &[put(&key, line, 0)]].concat();
        let written = self
            .gateway
            .transact_and_count(conditions, &steps, &under(&self.prefix))?;
        Ok(written.map(|(header, count)| (header, count.saturating_mul(line.len() as u64))))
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
