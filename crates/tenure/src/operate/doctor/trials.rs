//! Tries what the protocol needs, in a scratch directory of the store.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

use super::finding::{Finding, Level};
use crate::error::Error;
use crate::lease::held::Pulse;
use crate::record::role::Role;
use crate::store::Store;
use crate::store::directory::MountKind;

/// What a file system was seen to do.
#[derive(Debug)]
pub struct Abilities {
    /// A rename onto a directory fails while that has a file in it.
    pub guards: bool,
    /// A lock keeps a rival out. This is not tried on a share, where it would prove nothing.
    pub locks: bool,
}

pub fn scratch(store: &Path) -> Result<TempDir, Error> {
    TempDir::with_prefix_in(".tenure-doctor-", store)
        .map_err(|cause| Error::io("write to", store, cause.kind().into()))
}

pub fn abilities(scratch: &Path, kind: MountKind) -> Result<Abilities, Error> {
    try_all(scratch, kind).map_err(|cause| Error::io("work in", scratch, cause))
}

fn try_all(scratch: &Path, kind: MountKind) -> io::Result<Abilities> {
    let at = |name| scratch.join(name);
    for name in ["guard", "entrant"] {
        fs::create_dir(at(name))?;
        File::create(at(name).join("file"))?;
    }
    let guards = fs::rename(at("entrant"), at("guard")).is_err();
    if !kind.has_one_kernel {
        return Ok(Abilities {
            guards,
            locks: false,
        });
    }
    let (holder, rival) = (File::open(at("guard/file"))?, File::open(at("guard/file"))?);
    let locks = holder.try_lock().is_ok() && rival.try_lock_shared().is_err();
    Ok(Abilities { guards, locks })
}

/// Goes through a whole tenure of the role `tenure-doctor`. Gives a finding if a server has a fence of its own.
pub fn rehearse(store: &Store) -> Result<Option<Finding>, Error> {
    let role = Role::new("tenure-doctor")?;
    let claim = store.claim(&role);
    let mut lease = claim.clone().wait_for(Duration::from_secs(5)).acquire()?;
    match claim.acquire() {
        Err(Error::Held(_)) => {}
        Err(error) => return Err(error),
        Ok(_) => return Err(Error::unverified("a second holder was let in")),
    }
    if let Pulse::Contended(why) | Pulse::Lost(why) = lease.pulse() {
        return Err(why);
    }
    if let Some(directory) = store.path() {
        lease.fence().write(directory.join("fenced"), io::empty())?;
    }
    let fence = match store.backend.try_fence(&role, lease.token()) {
        Ok(has_one) => has_one.then(|| Level::Ok.on("fence", "only a current tenure can commit")),
        Err(error) => Some(Level::Fail.on("fence", error)),
    };
    lease.release().map(|()| fence)
}
