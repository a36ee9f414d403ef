//! Finds out which conditions a server honours, by requests that it must refuse.
//!
//! They go to objects that belong to no role, and that stay. So a sound server is not changed after
//! its first use, and any number of processes may ask at once.

use tenure::Error;

use crate::bucket::{Bucket, Condition, Cover, Outcome};
use crate::deadline::Deadline;

const PRESENT: &str = "~store.probe";
const MISSING: &str = "~store.probe-missing";
const DELETED: &str = "~store.probe-delete";
const CONTENT: &[u8] = b"tenure tests this server's conditional writes on this object.\n";
const WRONG_TAG: &str = "\"00000000000000000000000000000000\"";

/// What a server does with conditional writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Writes {
    /// It honours every condition.
    Strict,
    /// It honours them on an object that exists, but `If-Match` may create one that does not.
    MayRecreate,
    /// It ignores this header.
    Unsafe(&'static str),
}

/// Three requests, once the objects exist.
pub(crate) fn of_writes(bucket: &Bucket, deadline: Deadline) -> Result<Writes, Error> {
    let put = |key, condition| bucket.put(key, CONTENT, (condition, Cover::Unsigned), deadline);
    let mut second_creation = put(PRESENT, Condition::Missing)?;
    if matches!(second_creation, Outcome::Done(_)) {
        second_creation = put(PRESENT, Condition::Missing)?;
    }
    let is_refused = |outcome| match outcome {
        Outcome::Unmet => Ok(true),
        Outcome::Done(_) => Ok(false),
        Outcome::Conflict | Outcome::Missing => Err(bucket.busy()),
    };
    if !is_refused(second_creation)? {
        return Ok(Writes::Unsafe("If-None-Match"));
    }
    if !is_refused(put(PRESENT, Condition::Tagged(WRONG_TAG))?)? {
        return Ok(Writes::Unsafe("If-Match"));
    }
    // A 412 proves nothing here: an earlier probe may have created the object.
    Ok(match put(MISSING, Condition::Tagged(WRONG_TAG))? {
        Outcome::Missing => Writes::Strict,
        _ => Writes::MayRecreate,
    })
}

/// Whether the server honours `If-Match` on a deletion, and lets us delete.
pub(crate) fn of_deletion(bucket: &Bucket, deadline: Deadline) -> Result<bool, Error> {
    bucket.put(
        DELETED,
        CONTENT,
        (Condition::None, Cover::Unsigned),
        deadline,
    )?;
    match bucket.delete(
        DELETED,
        (Condition::Tagged(WRONG_TAG), Cover::Unsigned),
        deadline,
    ) {
        Err(Error::Denied { .. }) => Ok(false),
        outcome => Ok(outcome? == Outcome::Unmet),
    }
}
