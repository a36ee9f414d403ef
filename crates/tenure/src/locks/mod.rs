//! Three everyday locks, each a preset of the one lease.
//!
//! [`drain`] and [`append`] are for processes on one kernel, in whatever containers. They have no
//! TTL and need no pulse: they are held for as long as their process lives. On a file share, where a
//! holder's death cannot be shown, a rival is refused and told so.

mod append;
mod drain;
mod maintenance;

use std::ffi::OsStr;
use std::path::Path;

pub use append::append;
pub use drain::drain;
pub use maintenance::Maintenance;

use crate::claim::builder::Claim;
use crate::claim::judge::OnCorrupt;
use crate::error::Error;
use crate::record::Liveness;
use crate::record::role::Role;
use crate::store::Store;
use crate::store::directory::Directory;
use crate::sys::environment::Environment;

/// A claim on the file `name` that lasts as long as its process.
fn process_lock(directory: &Path, name: &OsStr, role: &str) -> Result<Claim, Error> {
    let (environment, role) = (Environment::default(), Role::new(role)?);
    let directory = Directory::open(environment.clone(), directory)?;
    let lock_file = directory.lock_file(&role, name);
    let store = Store {
        environment,
        backend: std::sync::Arc::new(directory),
    };
    let mut claim = store.claim(&role).on_corrupt(OnCorrupt::Reclaim);
    claim.lock_file = Some(lock_file);
    claim.policy.liveness = Liveness::Process;
    Ok(claim)
}
