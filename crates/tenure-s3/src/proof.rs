//! Finds out which conditions a server honours, by requests that it must refuse and one that it must accept.
//!
//! They go to objects that belong to no role, and any number of processes may ask at once.

use tenure::Error;

use crate::bucket::{Bucket, Condition, Cover};
use crate::client::Outcome;
use crate::deadline::Deadline;

/// Every store that has been written to has this object.
pub(crate) const PRESENT: &str = "~store.probe";
const MISSING: &str = "~store.probe-missing";
const DELETED: &str = "~store.probe-delete";
const CONTENT: &str = "tenure tests this server's conditional writes on this object.\n";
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

/// How a server wants an ETag back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Spelling {
    #[default]
    AsGiven,
    /// Without its quotes, as some versions of Ceph do.
    Bare,
}

impl Spelling {
    pub(crate) fn of(self, tag: &str) -> Condition<'_> {
        Condition::Tagged(match self {
            Self::AsGiven => tag,
            Self::Bare => tag.trim_matches('"'),
        })
    }
}

/// Three requests, once the objects exist, and then none of them changes anything.
pub(crate) fn of_refusals(
    bucket: &Bucket,
    spelling: Spelling,
    deadline: Deadline,
) -> Result<Writes, Error> {
    let put = |key, condition| {
        bucket.put(
            key,
            CONTENT.as_bytes(),
            (condition, Cover::Unsigned),
            deadline,
        )
    };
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
    if !is_refused(put(PRESENT, spelling.of(WRONG_TAG))?)? {
        return Ok(Writes::Unsafe("If-Match"));
    }
    // A 412 proves nothing here: an earlier probe may have created the object.
    Ok(match put(MISSING, spelling.of(WRONG_TAG))? {
        Outcome::Missing => Writes::Strict,
        _ => Writes::MayRecreate,
    })
}

/// The spelling with which a right `If-Match` succeeds, if any. It comes after [`of_refusals`].
pub(crate) fn of_success(bucket: &Bucket, deadline: Deadline) -> Result<Option<Spelling>, Error> {
    const SPELLINGS: [Spelling; 2] = [Spelling::AsGiven, Spelling::Bare];
    let read = || bucket.get(PRESENT, deadline)?.ok_or_else(|| bucket.busy());
    let beginning = |spelling| format!("{CONTENT}{spelling:?} ");
    let seen = read()?;
    for spelling in SPELLINGS {
        let content = format!("{}{:x}\n", beginning(spelling), fastrand::u64(..));
        let condition = (spelling.of(&seen.version), Cover::Signed);
        match bucket.put(PRESENT, content.as_bytes(), condition, deadline)? {
            Outcome::Done(_) => return Ok(Some(spelling)),
            Outcome::Conflict | Outcome::Missing => return Err(bucket.busy()),
            Outcome::Unmet => {}
        }
        // Another process has just proved it. So a crowd needs no turns at an object that takes few writes.
        let found = read()?;
        if found != seen {
            let is_proved = |it: &Spelling| found.value.starts_with(beginning(*it).as_bytes());
            return SPELLINGS
                .into_iter()
                .find(is_proved)
                .map(Some)
                .ok_or_else(|| bucket.busy());
        }
    }
    Ok(None)
}

/// Whether the server refuses a deletion with a wrong ETag, and lets us delete with the right one.
pub(crate) fn of_deletion(
    bucket: &Bucket,
    spelling: Spelling,
    deadline: Deadline,
) -> Result<bool, Error> {
    let creation = (Condition::Missing, Cover::Signed);
    bucket.put(DELETED, CONTENT.as_bytes(), creation, deadline)?;
    let seen = bucket
        .get(DELETED, deadline)?
        .ok_or_else(|| bucket.busy())?;
    let is_answered =
        |tag, expected| match bucket.delete(DELETED, (spelling.of(tag), Cover::Unsigned), deadline)
        {
            Err(Error::Denied { .. }) => Ok(false),
            outcome => outcome.map(|it| it == expected),
        };
    Ok(is_answered(WRONG_TAG, Outcome::Unmet)? && is_answered(&seen.version, Outcome::Done(()))?)
}
