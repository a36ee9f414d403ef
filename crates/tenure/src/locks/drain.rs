use std::path::Path;

use crate::claim::builder::Claim;
use crate::error::Error;
use crate::store::directory::neo_drain::DRAIN_LOCK;

/// Begins a claim to be the one drainer of a directory. Its record is `.drain-lock` there.
///
/// A holder that has died is replaced at once, and so is a corrupt record that no live holder has.
/// The lock's other files begin with the same name: a drainer must pass over them.
///
/// It excludes a Neo.mjs drainer that has the same host name and sees the same pids.
///
/// ```
/// # let spool = tempfile::tempdir()?;
/// let lock = tenure::locks::drain(&spool)?.acquire()?;
/// assert!(tenure::locks::drain(&spool)?.acquire().is_err());
/// drop(lock);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// [`Error::Io`] unless the directory exists.
pub fn drain(directory: impl AsRef<Path>) -> Result<Claim, Error> {
    super::process_lock(directory.as_ref(), DRAIN_LOCK.as_ref(), "drain")
}
