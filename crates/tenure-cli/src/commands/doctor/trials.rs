//! Tries what the protocol needs, in a scratch directory of the store.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;
use tenure::internals::{FileSystem, RealFileSystem};
use tenure::{Error, Pulse, Role, Store};

/// What a file system was seen to do.
#[derive(Debug)]
pub struct Abilities {
    /// A rename onto a directory fails while that has a file in it.
    pub guards: bool,
    pub locks: bool,
    pub replaces_in_two_steps: bool,
}

pub fn scratch(store: &Path) -> Result<TempDir, Error> {
    TempDir::with_prefix_in(".tenure-doctor-", store)
        .map_err(|cause| Error::io("write to", store, cause.kind().into()))
}

pub fn abilities(scratch: &Path) -> Result<Abilities, Error> {
    try_all(scratch).map_err(|cause| Error::io("work in", scratch, cause))
}

fn try_all(scratch: &Path) -> io::Result<Abilities> {
    let at = |name| scratch.join(name);
    for name in ["guard", "entrant"] {
        fs::create_dir(at(name))?;
        File::create(at(name).join("file"))?;
    }
    let guards = fs::rename(at("entrant"), at("guard")).is_err();
    let (holder, rival) = (File::open(at("guard/file"))?, File::open(at("guard/file"))?);
    let locks = holder.try_lock().is_ok() && rival.try_lock_shared().is_err();
    // The first of two steps moves the open file aside, where it then shows.
    File::create(at("new"))?;
    fs::rename(at("new"), at("guard/file"))?;
    Ok(Abilities {
        guards,
        locks,
        replaces_in_two_steps: RealFileSystem.list(&at("guard"))?.len() > 1,
    })
}

/// Goes through a whole tenure of the role `tenure-doctor`.
pub fn rehearse(store: &Store) -> Result<(), Error> {
    let claim = store.claim(&Role::new("tenure-doctor")?);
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
    lease.release()
}
