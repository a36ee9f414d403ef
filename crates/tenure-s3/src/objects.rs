//! Each key of a conditional store as one object.

use std::collections::HashSet;
use std::time::Duration;

use tenure::Error;
use tenure::conditional::{ConditionalStore, Entry, Put};

use crate::bucket::Bucket;
use crate::deadline::Deadline;
use crate::writer::{TOMBSTONE, Writer};

const POLL_INTERVAL: Duration = Duration::from_secs(3);
/// For one page of a listing, one age or one removal.
const LIMIT: Duration = Duration::from_secs(10);
const MAX_LISTED_OBJECTS: usize = 300_000;
const MAX_PAGES: usize = 1000;
/// A longer key is another program's.
const MAX_KEY_BYTES: usize = 80;

#[derive(Debug)]
pub(crate) struct Objects {
    bucket: Bucket,
    writer: Writer,
}

impl Objects {
    pub(crate) fn new(bucket: Bucket) -> Self {
        let writer = Writer::default();
        Self { bucket, writer }
    }

    /// The keys that begin with `start`, without those that count as absent.
    fn keys(&self, start: &str) -> Result<Vec<String>, Error> {
        let (mut keys, mut after, mut count) = (Vec::new(), None, 0);
        // An ETag is mostly a hash of the content, so that one read shows up all tombstones.
        let mut tombstone_tags = HashSet::new();
        for _ in 0..MAX_PAGES {
            let deadline = Deadline::after(LIMIT);
            let page = deadline.retry(|| self.bucket.list(start, after.as_deref(), deadline))?;
            count += page.contents.len();
            if count > MAX_LISTED_OBJECTS {
                break;
            }
            for listed in page
                .contents
                .into_iter()
                .filter(|it| it.key.len() <= MAX_KEY_BYTES)
            {
                let tag = listed.tag.filter(|it| it.len() <= MAX_KEY_BYTES);
                let is_tombstone = listed.size == TOMBSTONE.len() as u64
                    && (tag.as_ref().is_some_and(|it| tombstone_tags.contains(it))
                        || self.get(&listed.key, LIMIT)?.is_none());
                match is_tombstone {
                    true => tombstone_tags.extend(tag),
                    false => keys.push(listed.key),
                }
            }
            after = page.next_continuation_token;
            if after.is_none() {
                return Ok(keys);
            }
        }
        Err(Error::denied(format!(
            "the listing of {} goes on past the limit of 300,000 objects or 1,000 pages: give the \
             store a prefix of its own, or spread its roles over several",
            self.location()
        )))
    }
}

impl ConditionalStore for Objects {
    fn location(&self) -> &str {
        &self.bucket.client.address.url
    }

    fn get(&self, key: &str, limit: Duration) -> Result<Option<Entry>, Error> {
        // A standby does without a ticket that it cannot write, and waits through every other error.
        if let Some(why) = self.writer.distrust(&self.bucket) {
            return Err(Error::invalid(why));
        }
        let deadline = Deadline::after(limit);
        let found = deadline.retry(|| self.bucket.get(key, deadline))?;
        Ok(found.filter(|it| it.value != TOMBSTONE))
    }

    fn put(&self, put: &Put<'_>) -> Result<Option<Entry>, Error> {
        let (bucket, deadline) = (&self.bucket, Deadline::after(put.limit));
        deadline.retry(|| self.writer.prepare(bucket, put, deadline))?;
        let mut tries = 0;
        let result = deadline.retry(|| {
            tries += 1;
            self.writer.write(bucket, put, deadline)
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

    /// A role's record is read, since a listing for it would bring every role that begins alike.
    fn list(&self, role: &str) -> Result<Vec<(String, Option<Entry>)>, Error> {
        let (parts, record) = match role {
            "" => (self.keys("")?, None),
            _ => (self.keys(&format!("{role}."))?, self.get(role, LIMIT)?),
        };
        let record = record.map(|it| (role.into(), Some(it)));
        Ok(parts
            .into_iter()
            .map(|key| (key, None))
            .chain(record)
            .collect())
    }

    fn age(&self, key: &str, seen: &Entry) -> Result<Option<Duration>, Error> {
        let deadline = Deadline::after(LIMIT);
        deadline.retry(|| self.bucket.age(key, seen, deadline))
    }

    fn remove(&self, key: &str, seen: &Entry) -> Result<bool, Error> {
        let (deadline, mut tries) = (Deadline::after(LIMIT), 0);
        deadline.retry(|| {
            tries += 1;
            let is_done = self.writer.remove(&self.bucket, key, seen, deadline)?;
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
