//! Conditional changes, on a server that has proved that it honours them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use tenure::Error;
use tenure::conditional::{Entry, Put};
use tenure::internals::locked;

use crate::bucket::{Bucket, Condition, Cover};
use crate::client::Outcome;
use crate::deadline::Deadline;
use crate::proof::{self, Spelling, Writes};

/// An object with this content counts as absent. It stands in for a deletion where that is unsafe.
pub(crate) const TOMBSTONE: &[u8] = b"pruned by tenure\n";

/// No lock is held during a proof, so that no thread waits past its own limit for another.
#[derive(Debug, Default)]
pub(crate) struct Writer {
    proved: Mutex<Option<Proved>>,
    can_delete: OnceLock<bool>,
    has_written: AtomicBool,
}

#[derive(Clone, Copy, Debug)]
struct Proved {
    writes: Writes,
    /// `None` until an `If-Match` has succeeded.
    spelling: Option<Spelling>,
}

impl Writer {
    /// Why the server cannot be used, if that has been found out.
    pub(crate) fn distrust(&self, bucket: &Bucket) -> Option<String> {
        let Writes::Unsafe(header) = locked(&self.proved).as_ref()?.writes else {
            return None;
        };
        Some(format!(
            "{} ignores the condition {header} on a write, so two processes could hold one role: \
             upgrade the server, check any proxy before it, or use another store",
            bucket.client.server()
        ))
    }

    /// Proves what a put relies on. One that replaces an object is its own proof that a right condition succeeds.
    pub(crate) fn prepare(
        &self,
        bucket: &Bucket,
        put: &Put<'_>,
        deadline: Deadline,
    ) -> Result<(), Error> {
        match put.replaces {
            Some(_) => self.prove_refusals(bucket, deadline).map(drop)?,
            None => self.spelling(bucket, deadline).map(drop)?,
        }
        // A rule that comes later takes a day at least, and is no reason to end a holder.
        if bucket.is_expiring() && !self.has_written.load(Relaxed) {
            return Err(Error::invalid(format!(
                "a lifecycle rule expires the objects in {}, so pauses would end and finished work \
                 would run again: exempt this prefix from the rule, or use another",
                bucket.client.address.url
            )));
        }
        Ok(())
    }

    /// One try. An error leaves it unknown whether the value was written.
    pub(crate) fn write(
        &self,
        bucket: &Bucket,
        put: &Put<'_>,
        deadline: Deadline,
    ) -> Result<Option<Entry>, Error> {
        let read = || bucket.get(put.key, deadline);
        let written = match put.replaces {
            // Otherwise a holder would bring back a record that somebody has deleted, and go on.
            Some(seen) if self.prove_refusals(bucket, deadline)?.writes == Writes::MayRecreate => {
                match read()? {
                    Some(found) if found == *seen => self.replace(bucket, put, seen, deadline)?,
                    found => found,
                }
            }
            Some(seen) => self.replace(bucket, put, seen, deadline)?,
            None => match bucket.put(
                put.key,
                put.value,
                (Condition::Missing, Cover::Signed),
                deadline,
            )? {
                Outcome::Done(tag) => Some(Entry::new(put.value, tag)),
                _ => match read()? {
                    Some(found) if found.value == TOMBSTONE => {
                        self.replace(bucket, put, &found, deadline)?
                    }
                    found => found,
                },
            },
        };
        // No value is written twice, so this one is ours, whether we or a proxy sent it again.
        let written = written.filter(|it| it.value == put.value);
        self.has_written.fetch_or(written.is_some(), Relaxed);
        Ok(written)
    }

    /// Gives what the key has afterwards.
    fn replace(
        &self,
        bucket: &Bucket,
        put: &Put<'_>,
        seen: &Entry,
        deadline: Deadline,
    ) -> Result<Option<Entry>, Error> {
        let mut spelling = self
            .prove_refusals(bucket, deadline)?
            .spelling
            .unwrap_or_default();
        for is_last in [false, true] {
            let condition = (spelling.of(&seen.version), Cover::Signed);
            let outcome = bucket.put(put.key, put.value, condition, deadline)?;
            if let Outcome::Done(tag) = outcome {
                if let Some(proved) = &mut *locked(&self.proved) {
                    proved.spelling.get_or_insert(spelling);
                }
                return Ok(Some(Entry::new(put.value, tag)));
            }
            let found = bucket.get(put.key, deadline)?;
            if outcome != Outcome::Unmet || found.as_ref() != Some(seen) {
                return Ok(found);
            } else if !is_last {
                spelling = self.prove_success(bucket, deadline)?;
            }
        }
        Err(refuses_if_match(bucket))
    }

    /// One try. Where `If-Match` may create an object, a deposed holder's late pulse would undo a deletion.
    pub(crate) fn remove(
        &self,
        bucket: &Bucket,
        key: &str,
        seen: &Entry,
        deadline: Deadline,
    ) -> Result<bool, Error> {
        let spelling = self.spelling(bucket, deadline)?;
        let can_delete = match self.can_delete.get() {
            Some(known) => *known,
            None => {
                let is_strict = self.prove_refusals(bucket, deadline)?.writes == Writes::Strict;
                let found = is_strict && proof::of_deletion(bucket, spelling, deadline)?;
                *self.can_delete.get_or_init(|| found)
            }
        };
        let condition = (spelling.of(&seen.version), Cover::Signed);
        Ok(match can_delete {
            true => bucket.delete(key, condition, deadline)? == Outcome::Done(()),
            false => matches!(
                bucket.put(key, TOMBSTONE, condition, deadline)?,
                Outcome::Done(_)
            ),
        })
    }

    fn prove_refusals(&self, bucket: &Bucket, deadline: Deadline) -> Result<Proved, Error> {
        let known = *locked(&self.proved);
        let proved = match known {
            Some(proved) => proved,
            None => {
                let writes = proof::of_refusals(bucket, Spelling::AsGiven, deadline)?;
                let spelling = None;
                *locked(&self.proved).get_or_insert(Proved { writes, spelling })
            }
        };
        self.distrust(bucket)
            .map_or(Ok(proved), |why| Err(Error::denied(why)))
    }

    fn spelling(&self, bucket: &Bucket, deadline: Deadline) -> Result<Spelling, Error> {
        let known = self.prove_refusals(bucket, deadline)?.spelling;
        known.map_or_else(|| self.prove_success(bucket, deadline), Ok)
    }

    fn prove_success(&self, bucket: &Bucket, deadline: Deadline) -> Result<Spelling, Error> {
        let mut proved = self.prove_refusals(bucket, deadline)?;
        let spelling =
            proof::of_success(bucket, deadline)?.ok_or_else(|| refuses_if_match(bucket))?;
        // It may have succeeded because the server ignores what it cannot parse.
        if spelling != Spelling::AsGiven {
            proved.writes = proof::of_refusals(bucket, spelling, deadline)?;
        }
        proved.spelling = Some(spelling);
        *locked(&self.proved) = Some(proved);
        self.prove_refusals(bucket, deadline).map(|_| spelling)
    }
}

fn refuses_if_match(bucket: &Bucket) -> Error {
    Error::denied(format!(
        "{} refuses If-Match with the ETag that it gave, so no holder could keep its role: check \
         that no proxy before it caches objects or changes ETags, or use another store",
        bucket.client.server()
    ))
}
