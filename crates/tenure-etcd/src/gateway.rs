//! etcd's calls, in the gateway's JSON: bytes are base64, numbers are strings, and zero is left out.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_with::base64::Base64;
use serde_with::{DisplayFromStr, serde_as};

use crate::client::{Client, PATIENCE};
use crate::failure::Failure;

const PAGE: u32 = 500;
const MIN_PATIENCE: Duration = Duration::from_millis(250);

pub(crate) type Revision = i64;
pub(crate) type LeaseId = i64;

#[serde_as]
#[derive(Serialize)]
struct Bytes<'a>(#[serde_as(as = "Base64")] &'a [u8]);

#[serde_as]
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Entry {
    #[serde_as(as = "Base64")]
    pub(crate) key: Vec<u8>,
    #[serde_as(as = "Base64")]
    pub(crate) value: Vec<u8>,
    #[serde_as(as = "DisplayFromStr")]
    pub(crate) mod_revision: Revision,
    #[serde_as(as = "DisplayFromStr")]
    pub(crate) lease: LeaseId,
}

#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default)]
struct Header {
    #[serde_as(as = "DisplayFromStr")]
    revision: Revision,
}

/// The fields of all the replies that are used.
#[serde_as]
#[derive(Default, Deserialize)]
#[serde(default)]
struct Reply {
    header: Header,
    kvs: Vec<Entry>,
    more: bool,
    succeeded: bool,
    #[serde_as(as = "DisplayFromStr")]
    #[serde(rename = "ID")]
    id: LeaseId,
    #[serde_as(as = "DisplayFromStr")]
    #[serde(rename = "TTL")]
    ttl: i64,
    #[serde_as(as = "DisplayFromStr")]
    #[serde(rename = "grantedTTL")]
    granted_ttl: i64,
}

/// A condition of a transaction. The revision of a key that is absent is 0.
pub(crate) fn unchanged(key: &str, since: Revision) -> Value {
    json!({"key": Bytes(key.as_bytes()), "target": "MOD", "mod_revision": since.to_string()})
}

/// A step of a transaction. With a lease other than 0, the key goes when that does.
pub(crate) fn put(key: &str, value: &[u8], lease: LeaseId) -> Value {
    let (key, lease) = (Bytes(key.as_bytes()), lease.to_string());
    json!({"request_put": {"key": key, "value": Bytes(value), "lease": lease}})
}

pub(crate) fn delete(key: &str) -> Value {
    json!({"request_delete_range": {"key": Bytes(key.as_bytes())}})
}

/// The keys that begin with `prefix`, which ends in an ASCII separator.
fn keys_under(prefix: &str) -> Value {
    let mut end = prefix.as_bytes().to_vec();
    end.last_mut().into_iter().for_each(|last| *last += 1);
    json!({"key": Bytes(prefix.as_bytes()), "range_end": Bytes(&end)})
}

#[derive(Clone, Debug)]
pub(crate) struct Gateway {
    client: Arc<Client>,
    patience: Duration,
}

impl Gateway {
    pub(crate) fn new(client: &Arc<Client>) -> Self {
        Self {
            client: client.clone(),
            patience: PATIENCE,
        }
    }

    /// For a holder, which must get past a silent endpoint well within its TTL.
    pub(crate) fn within(&self, ttl: Duration) -> Self {
        Self {
            client: self.client.clone(),
            patience: (ttl / 4).clamp(MIN_PATIENCE, PATIENCE),
        }
    }

    /// The endpoint that answered last.
    pub(crate) fn endpoint(&self) -> usize {
        self.client.favourite.load(Relaxed)
    }

    fn call(&self, method: &str, request: &Value) -> Result<Reply, Failure> {
        self.client.call(method, request, self.patience)
    }

    /// All the keys under a prefix as they were at one revision, and that revision.
    pub(crate) fn range(&self, prefix: &str) -> Result<(Vec<Entry>, Revision), Failure> {
        let mut request = keys_under(prefix);
        request["limit"] = PAGE.into();
        let (mut entries, mut first) = (Vec::new(), None);
        loop {
            let page = self.call("kv/range", &request)?;
            let revision = *first.get_or_insert(page.header.revision);
            let next = page.kvs.last().map(|last| [&last.key[..], b"\0"].concat());
            entries.extend(page.kvs);
            let Some(next) = next.filter(|_| page.more) else {
                return Ok((entries, revision));
            };
            request["key"] = json!(Bytes(&next));
            request["revision"] = revision.to_string().into();
        }
    }

    /// The revision that the steps made, or `None` if a condition did not hold.
    pub(crate) fn transact(
        &self,
        conditions: &[Value],
        steps: &[Value],
    ) -> Result<Option<Revision>, Failure> {
        let reply = self.call("kv/txn", &json!({"compare": conditions, "success": steps}))?;
        Ok(reply.succeeded.then_some(reply.header.revision))
    }

    /// A lease that lasts at least `ttl`. etcd counts in whole seconds.
    pub(crate) fn grant(&self, ttl: Duration) -> Result<LeaseId, Failure> {
        let seconds = ttl.as_millis().div_ceil(1000).to_string();
        Ok(self.call("lease/grant", &json!({"TTL": seconds}))?.id)
    }

    /// Gives the lease its whole TTL again, and says at which revision the cluster is. `None` if it ran out.
    pub(crate) fn keep_alive(&self, lease: LeaseId) -> Result<Option<Revision>, Failure> {
        let reply = self.call("lease/keepalive", &json!({"ID": lease.to_string()}))?;
        Ok((reply.ttl > 0).then_some(reply.header.revision))
    }

    /// How long ago the lease was last kept alive, in whole seconds.
    pub(crate) fn idle_for(&self, lease: LeaseId) -> Result<Duration, Failure> {
        let reply = self.call("lease/timetolive", &json!({"ID": lease.to_string()}))?;
        // What is left is rounded down.
        let idle = reply
            .granted_ttl
            .saturating_sub(reply.ttl)
            .saturating_sub(1);
        Ok(Duration::from_secs(u32::try_from(idle).unwrap_or(0).into()))
    }

    /// If this fails, the lease runs out by itself.
    pub(crate) fn revoke(&self, lease: LeaseId) {
        let _ = self.call("lease/revoke", &json!({"ID": lease.to_string()}));
    }

    /// Blocks until keys under `prefix` change after `revision`, and gives those that were written.
    /// `None` if the watch ends first.
    pub(crate) fn await_change(
        &self,
        prefix: &str,
        revision: Revision,
        limit: Duration,
    ) -> Option<Vec<Entry>> {
        let mut watch = keys_under(prefix);
        watch["start_revision"] = revision.saturating_add(1).to_string().into();
        let request = json!({"create_request": watch});
        let messages = self.client.stream("watch", &request, limit)?;
        let is_open = |it: &Value| it["result"].is_object() && it["result"]["canceled"] != true;
        messages.take_while(is_open).find_map(|message| {
            let events = message["result"]["events"].as_array()?.iter();
            let written = events.filter(|event| event["type"] != "DELETE");
            Some(
                written
                    .filter_map(|it| Entry::deserialize(&it["kv"]).ok())
                    .collect(),
            )
        })
    }
}
