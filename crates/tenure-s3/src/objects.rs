//! Each key of a conditional store as one object.

use std::collections::HashSet;
use std::sync::OnceLock;
use std::time::Duration;

use tenure::Error;
use tenure::conditional::{ConditionalStore, Entry, Put};

use crate::bucket::{Bucket, Condition, Cover, Outcome};
use crate::deadline::Deadline;
use crate::proof::{self, Writes};

const POLL_INTERVAL: Duration = Duration::from_secs(3);
/// For one page of a listing, one age or one removal.
const LIMIT: Duration = Duration::from_secs(10);
/// An object with this content counts as absent. It stands in for a deletion where that is unsafe.
const TOMBSTONE: &[u8] = b"pruned by tenure\n";

#[derive(Debug)]
pub(crate) struct Objects {
    bucket: Bucket,
    writes: OnceLock<Writes>,
    can_delete: OnceLock<bool>,
}

impl Objects {
    pub(crate) fn new(bucket: Bucket) -> Self {
        Self {
            bucket,
            writes: OnceLock::new(),
            can_delete: OnceLock::new(),
        }
    }

    fn trusted_writes(&self, deadline: Deadline) -> Result<Writes, Error> {
        match once(&self.writes, || {
            deadline.retry(|| proof::of_writes(&self.bucket, deadline))
        })? {
            Writes::Unsafe(header) => Err(Error::denied(self.distrust(header))),
            writes => Ok(writes),
        }
    }

    fn distrust(&self, header: &str) -> String {
        format!(
            "{} ignores the condition {header} on a write, so two processes could hold one role: \
             upgrade the server, check any proxy before it, or use another store",
            self.bucket.endpoint.server
        )
    }

    /// One try. An error leaves it unknown whether the value was written.
    fn write(
        &self,
        put: &Put<'_>,
        writes: Writes,
        deadline: Deadline,
    ) -> Result<Option<Entry>, Error> {
        let read = || self.bucket.get(put.key, deadline);
        let send = |condition| {
            let condition = (condition, Cover::Signed);
            self.bucket.put(put.key, put.value, condition, deadline)
        };
        // No value is written twice, so this one is ours, whether we or a proxy sent it again.
        let if_ours = |found: Option<Entry>| found.filter(|it| it.value == put.value);

        // Otherwise a holder would bring back a record that somebody has deleted, and go on.
        if writes == Writes::MayRecreate && put.replaces.is_some() {
            let found = read()?;
            if found.as_ref() != put.replaces {
                return Ok(if_ours(found));
            }
        }
        let condition = put
            .replaces
            .map_or(Condition::Missing, |it| Condition::Tagged(&it.version));
        let outcome = send(condition)?;
        if let Outcome::Done(tag) = outcome {
            return Ok(Some(Entry::new(put.value, tag)));
        }
        match read()? {
            Some(found) if put.replaces.is_none() && found.value == TOMBSTONE => {
                match send(Condition::Tagged(&found.version))? {
                    Outcome::Done(tag) => Ok(Some(Entry::new(put.value, tag))),
                    _ => Ok(if_ours(read()?)),
                }
            }
            // The proof sends only conditions that must fail, so it passes a server that fails them all.
            Some(found) if outcome == Outcome::Unmet && Some(&found) == put.replaces => {
                Err(Error::denied(format!(
                    "{} refuses If-Match with the ETag that it gave for {}: check that no proxy before it \
                     caches objects or changes ETags, or use another store",
                    self.bucket.endpoint.server, put.key
                )))
            }
            found => Ok(if_ours(found)),
        }
    }
}

/// Two threads may both find it out, so that neither waits past its own limit for the other.
fn once<T: Copy>(known: &OnceLock<T>, find: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    let found = known.get().copied().map_or_else(find, Ok)?;
    Ok(*known.get_or_init(|| found))
}

impl ConditionalStore for Objects {
    fn location(&self) -> &str {
        &self.bucket.address.url
    }

    fn get(&self, key: &str, limit: Duration) -> Result<Option<Entry>, Error> {
        // A standby does without a ticket that it cannot write, and waits through every other error.
        if let Some(Writes::Unsafe(header)) = self.writes.get() {
            return Err(Error::invalid(self.distrust(header)));
        }
        let deadline = Deadline::after(limit);
        let found = deadline.retry(|| self.bucket.get(key, deadline))?;
        Ok(found.filter(|it| it.value != TOMBSTONE))
    }

    fn put(&self, put: &Put<'_>) -> Result<Option<Entry>, Error> {
        let deadline = Deadline::after(put.limit);
        let writes = self.trusted_writes(deadline)?;
        let mut tries = 0;
        let result = deadline.retry(|| {
            tries += 1;
            self.write(put, writes, deadline)
        });
        match result {
            // An earlier try may have landed, and have been replaced since.
            Ok(None) if tries > 1 => Err(Error::unverified(format!(
                "S3 did not confirm a write to {}, which somebody else has changed meanwhile",
                put.key
            ))),
            Err(Error::Denied { why, .. }) if tries > 1 => Err(Error::unverified(why)),
            result => result,
        }
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, Option<Entry>)>, Error> {
        let (mut keys, mut after) = (Vec::new(), None);
        // An ETag is mostly a hash of the content, so that one read shows up all tombstones.
        let mut tombstone_tags = HashSet::new();
        loop {
            let deadline = Deadline::after(LIMIT);
            let page = deadline.retry(|| self.bucket.list(prefix, after.as_deref(), deadline))?;
            for listed in page.contents {
                let is_tombstone = listed.size == TOMBSTONE.len() as u64
                    && (listed
                        .tag
                        .as_ref()
                        .is_some_and(|it| tombstone_tags.contains(it))
                        || self.get(&listed.key, LIMIT)?.is_none());
                match is_tombstone {
                    true => tombstone_tags.extend(listed.tag),
                    false => keys.push((listed.key, None)),
                }
            }
            after = page.next_continuation_token;
            if after.is_none() {
                return Ok(keys);
            }
        }
    }

    fn age(&self, key: &str, seen: &Entry) -> Result<Option<Duration>, Error> {
        let deadline = Deadline::after(LIMIT);
        deadline.retry(|| self.bucket.age(key, seen, deadline))
    }

    /// Where `If-Match` may create an object, a deposed holder's late pulse would undo a deletion.
    fn remove(&self, key: &str, seen: &Entry) -> Result<bool, Error> {
        let (bucket, deadline) = (&self.bucket, Deadline::after(LIMIT));
        let can_delete = self.trusted_writes(deadline)? == Writes::Strict
            && once(&self.can_delete, || {
                deadline.retry(|| proof::of_deletion(bucket, deadline))
            })?;
        let condition = (Condition::Tagged(&seen.version), Cover::Signed);
        let mut tries = 0;
        deadline.retry(|| {
            tries += 1;
            let is_done = match can_delete {
                true => bucket.delete(key, condition, deadline)? == Outcome::Done(()),
                false => {
                    matches!(
                        bucket.put(key, TOMBSTONE, condition, deadline)?,
                        Outcome::Done(_)
                    )
                }
            };
            Ok(is_done || (tries > 1 && self.get(key, deadline.left())?.is_none()))
        })
    }

    fn poll_interval(&self) -> Duration {
        POLL_INTERVAL
    }

    fn is_metered(&self) -> bool {
        true
    }
}
