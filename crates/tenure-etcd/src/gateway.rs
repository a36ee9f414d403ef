//! etcd's calls, in the gateway's JSON: bytes are base64, numbers are strings, and zero is left out.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_with::base64::Base64;
use serde_with::{DisplayFromStr, serde_as};
use tenure::internals::MAX_RECORD_BYTES;
use tenure_network::limits::Paging;

use crate::address::Address;
use crate::failover::{Cluster, Patience};
use crate::failure::{Failure, denied, not_etcd};
use crate::layout::under;
use crate::spares::Spares;

pub(crate) type Revision = i64;
pub(crate) type LeaseId = i64;

#[serde_as]
#[derive(Serialize)]
struct Bytes<'a>(#[serde_as(as = "Base64")] &'a [u8]);

#[serde_as]
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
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

/// Where the member that answered stood.
#[serde_as]
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Header {
    #[serde_as(as = "DisplayFromStr")]
    pub(crate) revision: Revision,
    #[serde_as(as = "DisplayFromStr")]
    pub(crate) raft_term: u64,
}

/// A member's answer to a keep-alive or a grant.
///
/// A leader that has been deposed, and does not know it yet, answers a keep-alive all the same. So
/// that counts only once a request that needs a quorum, and was sent no earlier, has found the same
/// term. Any later leader is then elected after both were sent, and gives every lease its whole TTL.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Kept {
    pub(crate) lease: LeaseId,
    raft_term: u64,
}

impl Kept {
    /// `quorum` is from a read or a transaction.
    pub(crate) fn is_confirmed_by(self, quorum: Header) -> bool {
        self.raft_term >= quorum.raft_term
    }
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
    responses: Vec<Value>,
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

/// A condition of a transaction: no key in the range was written after this revision.
pub(crate) fn none_newer(range: &Range<Vec<u8>>, revision: Revision) -> Value {
    json!({
        "key": Bytes(&range.start), "range_end": Bytes(&range.end),
        "target": "MOD", "result": "LESS", "mod_revision": revision.saturating_add(1).to_string(),
    })
}

/// A condition of a transaction: the key exists, with this value.
pub(crate) fn holds(key: &str, value: &[u8]) -> Value {
    json!({"key": Bytes(key.as_bytes()), "target": "VALUE", "value": Bytes(value)})
}

/// The conditions that a key is as it was read. Its revision alone would not do, since a cluster
/// that was restored from a snapshot uses revisions again.
pub(crate) fn as_read(key: &str, entry: Option<&Entry>) -> Vec<Value> {
    let mut conditions = vec![unchanged(key, entry.map_or(0, |it| it.mod_revision))];
    // A longer value is nothing of ours, and might not fit in a request.
    let entry = entry.filter(|it| it.value.len() <= MAX_RECORD_BYTES);
    conditions.extend(entry.map(|it| holds(key, &it.value)));
    conditions
}

/// A step of a transaction. With a lease other than 0, the key goes when that does.
pub(crate) fn put(key: &str, value: &[u8], lease: LeaseId) -> Value {
    let (key, lease) = (Bytes(key.as_bytes()), lease.to_string());
    json!({"request_put": {"key": key, "value": Bytes(value), "lease": lease}})
}

pub(crate) fn delete(key: &str) -> Value {
    json!({"request_delete_range": {"key": Bytes(key.as_bytes())}})
}

pub(crate) fn delete_all(range: &Range<Vec<u8>>) -> Value {
    json!({"request_delete_range": keys_in(range)})
}

fn keys_in(range: &Range<Vec<u8>>) -> Value {
    json!({"key": Bytes(&range.start), "range_end": Bytes(&range.end)})
}

/// What the server says of a lease. Both are whole seconds, and what is left is rounded down.
pub(crate) struct LeaseTime {
    pub(crate) granted: Duration,
    pub(crate) left: Duration,
}

#[derive(Clone, Debug)]
pub(crate) struct Gateway {
    cluster: Arc<Cluster>,
    patience: Patience,
    term: Arc<AtomicU64>,
    pub(crate) spares: Arc<Spares>,
}

impl Gateway {
    pub(crate) fn new(cluster: Cluster) -> Self {
        Self {
            cluster: Arc::new(cluster),
            patience: Patience::USUAL,
            term: Arc::default(),
            spares: Arc::default(),
        }
    }

    /// For a holder, which must get past a silent endpoint well within its TTL.
    pub(crate) fn within(&self, ttl: Duration) -> Self {
        Self {
            patience: Patience::within(ttl),
            ..self.clone()
        }
    }

    pub(crate) fn address(&self) -> &Address {
        &self.cluster.client.address
    }

    /// The endpoint that answered last.
    fn endpoint(&self) -> usize {
        self.cluster.favourite()
    }

    /// The Raft term of the last answer. Each election begins a new one.
    pub(crate) fn term(&self) -> u64 {
        self.term.load(Relaxed)
    }

    fn call(&self, method: &'static str, request: &Value) -> Result<Reply, Failure> {
        self.call_beside(method, request, || {})
    }

    fn call_beside(
        &self,
        method: &'static str,
        request: &Value,
        meanwhile: impl FnOnce(),
    ) -> Result<Reply, Failure> {
        let reply =
            Reply::deserialize(
                self.cluster
                    .call(method, request, self.patience, meanwhile)?,
            );
        let reply = reply.map_err(|_| not_etcd(&self.address().endpoints[self.endpoint()]))?;
        self.term.store(reply.header.raft_term, Relaxed);
        Ok(reply)
    }

    /// All the keys under a prefix as they were at one revision. This needs a quorum.
    pub(crate) fn range(&self, prefix: &str) -> Result<(Vec<Entry>, Header), Failure> {
        self.range_of(&under(prefix), true)
    }

    /// The same, for any range.
    pub(crate) fn range_of(
        &self,
        range: &Range<Vec<u8>>,
        with_values: bool,
    ) -> Result<(Vec<Entry>, Header), Failure> {
        let mut paging = Paging::default();
        loop {
            match self.pages_of(range, with_values, &mut paging) {
                Err(Failure::Compacted) if paging.restart() => {}
                listed => return listed,
            }
        }
    }

    fn pages_of(
        &self,
        range: &Range<Vec<u8>>,
        with_values: bool,
        paging: &mut Paging,
    ) -> Result<(Vec<Entry>, Header), Failure> {
        let mut request = keys_in(range);
        request["keys_only"] = (!with_values).into();
        let (mut entries, mut first) = (Vec::<Entry>::new(), None);
        loop {
            request["limit"] = paging.size().into();
            let page = match self.call("kv/range", &request) {
                Err(Failure::TooLarge(_)) if paging.shrink() => continue,
                page => page?,
            };
            let header = *first.get_or_insert(page.header);
            let size = |it: &Entry| size_of::<Entry>() + it.key.len() + it.value.len();
            paging
                .count(page.kvs.iter().map(size).sum())
                .map_err(|why| {
                    denied(format!(
                        "etcd {why}: name one role, or spread the roles over several prefixes"
                    ))
                })?;
            let next = page.kvs.last().map(|last| [&last.key[..], b"\0"].concat());
            if entries
                .last()
                .zip(page.kvs.last())
                .is_some_and(|(old, new)| new.key <= old.key)
            {
                return Err(not_etcd(&self.address().endpoints[self.endpoint()]));
            }
            entries.extend(page.kvs);
            let Some(next) = next.filter(|_| page.more) else {
                return Ok((entries, header));
            };
            request["key"] = json!(Bytes(&next));
            request["revision"] = header.revision.to_string().into();
        }
    }

    /// `None` if a condition did not hold. This needs a quorum.
    pub(crate) fn transact(
        &self,
        conditions: &[Value],
        steps: &[Value],
    ) -> Result<Option<Header>, Failure> {
        let reply = self.call("kv/txn", &json!({"compare": conditions, "success": steps}))?;
        Ok(reply.succeeded.then_some(reply.header))
    }

    /// As [`Self::transact`], and says how many keys the range then has.
    pub(crate) fn transact_and_count(
        &self,
        conditions: &[Value],
        steps: &[Value],
        range: &Range<Vec<u8>>,
    ) -> Result<Option<(Header, u64)>, Failure> {
        let mut counting = keys_in(range);
        counting["count_only"] = true.into();
        let steps = [steps, &[json!({"request_range": counting})]].concat();
        let reply = self.call("kv/txn", &json!({"compare": conditions, "success": steps}))?;
        let count = |it: &Value| it["response_range"]["count"].as_str()?.parse().ok();
        Ok(reply.succeeded.then_some((
            reply.header,
            reply.responses.last().and_then(count).unwrap_or(0),
        )))
    }

    /// A lease that lasts at least `ttl`. etcd counts in whole seconds.
    pub(crate) fn grant(&self, ttl: Duration) -> Result<Kept, Failure> {
        let seconds = ttl.as_millis().div_ceil(1000).to_string();
        let reply = self.call("lease/grant", &json!({"TTL": seconds}))?;
        let (lease, raft_term) = (reply.id, reply.header.raft_term);
        Ok(Kept { lease, raft_term })
    }

    /// Asks that the lease get its whole TTL again. `None` if it ran out.
    pub(crate) fn keep_alive(&self, lease: LeaseId) -> Result<Option<Kept>, Failure> {
        self.keep_alive_beside(lease, || {})
    }

    /// The same, and calls `meanwhile` while the request is on its way.
    pub(crate) fn keep_alive_beside(
        &self,
        lease: LeaseId,
        meanwhile: impl FnOnce(),
    ) -> Result<Option<Kept>, Failure> {
        let reply = self.call_beside(
            "lease/keepalive",
            &json!({"ID": lease.to_string()}),
            meanwhile,
        )?;
        let raft_term = reply.header.raft_term;
        Ok((reply.ttl > 0).then_some(Kept { lease, raft_term }))
    }

    /// `None` if the lease has run out.
    pub(crate) fn time_of(&self, lease: LeaseId) -> Result<Option<LeaseTime>, Failure> {
        let reply = self.call("lease/timetolive", &json!({"ID": lease.to_string()}))?;
        let seconds = |count| Some(Duration::from_secs(u32::try_from(count).ok()?.into()));
        let times = seconds(reply.granted_ttl).zip(seconds(reply.ttl));
        Ok(times.map(|(granted, left)| LeaseTime { granted, left }))
    }

    /// If this fails, the lease runs out by itself.
    pub(crate) fn revoke(&self, lease: LeaseId) {
        let _ = self.call("lease/revoke", &json!({"ID": lease.to_string()}));
    }

    /// Calls `tell` once the watch stands, and then for each change to a key under `prefix` that
    /// `is_wanted`, until it answers `false`.
    pub(crate) fn follow(
        &self,
        (prefix, is_wanted): (&str, impl Fn(&[u8]) -> bool),
        limit: Duration,
        tell: &mut dyn FnMut() -> bool,
    ) {
        let request = json!({"create_request": keys_in(&under(prefix))});
        let client = &self.cluster.client;
        let messages = client.stream(self.endpoint(), "watch", &request, limit);
        let is_news = |message: &Value| {
            let entry = |event: &Value| Entry::deserialize(&event["kv"]).unwrap_or_default();
            let events = message["result"]["events"].as_array();
            events.is_none_or(|all| all.iter().any(|it| is_wanted(&entry(it).key)))
        };
        let messages = messages.into_iter().flatten().take_while(is_open);
        messages.filter(is_news).all(|_| tell());
    }

    /// Blocks until keys under `prefix` change after `revision`, and gives what was written to them.
    /// `None` if the watch ends first.
    ///
    /// etcd serves a watch from a past revision only every 100 ms. So this one starts at the present,
    /// and what came before that is read.
    pub(crate) fn await_change(
        &self,
        prefix: &str,
        revision: Revision,
        limit: Duration,
    ) -> Option<Vec<Entry>> {
        let keys = under(prefix);
        let request = json!({"create_request": keys_in(&keys)});
        let client = &self.cluster.client;
        let messages = client.stream(self.endpoint(), "watch", &request, limit)?;
        let mut messages = messages.take_while(is_open);
        let began = Header::deserialize(&messages.next()?["result"]["header"]).ok()?;
        if began.revision > revision
            && let Some(entries) = self.changed_since(&keys, revision).ok()?
        {
            return Some(entries);
        }
        messages.find_map(|message| {
            let events = message["result"]["events"].as_array()?.iter();
            let changes = events.filter_map(|event| {
                let entry = Entry::deserialize(&event["kv"]).ok()?;
                // A member that lags tells of what we have already read.
                (entry.mod_revision > revision).then_some((event["type"] != "DELETE", entry))
            });
            let changes = Vec::from_iter(changes);
            let has_any = !changes.is_empty();
            let written = changes.into_iter().filter(|(is_put, _)| *is_put);
            has_any.then(|| written.map(|(_, entry)| entry).collect())
        })
    }

    /// The keys as they are now, if they differ from what they were at `revision`.
    fn changed_since(
        &self,
        keys: &Range<Vec<u8>>,
        revision: Revision,
    ) -> Result<Option<Vec<Entry>>, Failure> {
        // Revision 0 is the present.
        let steps = [revision, 0].map(|at| {
            let mut range = keys_in(keys);
            range["revision"] = at.to_string().into();
            json!({"request_range": range})
        });
        let reply = self.call("kv/txn", &json!({"success": steps}))?;
        let found = |step: usize| Some(&reply.responses.get(step)?["response_range"]["kvs"]);
        let entries = found(1).and_then(|now| Vec::deserialize(now).ok());
        Ok((found(0) != found(1)).then(|| entries.unwrap_or_default()))
    }
}

fn is_open(watch_message: &Value) -> bool {
    watch_message["result"].is_object() && watch_message["result"]["canceled"] != true
}
