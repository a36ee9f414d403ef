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
use crate::store::directory;
use crate::sys::environment::Environment;

/// A claim on the file `name` that lasts as long as its process.
fn process_lock(directory: &Path, name: &OsStr, role: &str) -> Result<Claim, Error> {
    let store = directory::open_lock(Environment::default(), directory, name)?;
    let mut claim = store
        .claim(&Role::new(role)?)
        .on_corrupt(OnCorrupt::Reclaim);
    claim.is_lock = true;
    claim.policy.liveness = Liveness::Process;
    Ok(claim)
}
