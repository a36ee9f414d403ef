//! Keeps stores open between the calls of a package, which name theirs each time. So all claims on
//! one store share its connections, its queue's watch and what was proved about it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, fs};

use tenure::internals::{Lane, PerProcess, STORE, Workers, is_in_use, locked};
use tenure::{Error, Role, Store};

use crate::other_stores::refuse_ambiguous;
use crate::path::path_as_meant;

const IDLE_FOR: Duration = Duration::from_secs(30);

/// A name, and the environment if that may say what the name means.
type Name = (Option<OsString>, Vec<(OsString, OsString)>);

struct Open {
    store: Store,
    /// That of a directory, when it was opened.
    device: Option<u64>,
    used_at: Instant,
}

static OPEN: PerProcess<Mutex<BTreeMap<Name, Open>>> = PerProcess::new();

/// What to call the workers of the store at `location`, or of the default one, before it is open.
pub fn name_of(location: Option<&OsStr>) -> OsString {
    location
        .map(OsString::from)
        .or_else(|| env::var_os(STORE))
        .unwrap_or_default()
}

/// The store at `location`, or else the default one for that role or for all.
pub fn open(location: Option<&OsStr>, role: Option<&Role>) -> Result<Store, Error> {
    let named = location.map(OsString::from).or_else(|| env::var_os(STORE));
    let is_path = named
        .as_ref()
        .is_some_and(|it| it.as_encoded_bytes().starts_with(b"/"));
    let name = (
        named,
        if is_path {
            Vec::new()
        } else {
            env::vars_os().collect()
        },
    );
    let known = locked(OPEN.get()).get_mut(&name).map(|it| {
        it.used_at = Instant::now();
        (it.store.clone(), it.device)
    });
    let store = match known {
        Some((store, device))
            if store
                .path()
                .is_none_or(|it| device_of(it, name.0.as_deref()) == device) =>
        {
            store
        }
        known => {
            let store = location.map_or_else(crate::open_default, crate::open)?;
            keep(name, store, known.is_some())
        }
    };
    role.filter(|_| location.is_none())
        .map_or(Ok(()), |role| refuse_ambiguous(&store, role))?;
    Ok(store)
}

/// The directory's device, if the name still leads there. A link or the working directory may have changed.
fn device_of(directory: &Path, name: Option<&OsStr>) -> Option<u64> {
    let found = directory
        .symlink_metadata()
        .ok()
        .filter(fs::Metadata::is_dir)?;
    let is_same = |it: fs::Metadata| (it.dev(), it.ino()) == (found.dev(), found.ino());
    let leads_there = |name| name == directory || path_as_meant(name).metadata().is_ok_and(is_same);
    name.is_none_or(leads_there).then(|| found.dev())
}

/// Of several threads that open a store at once, all use the first one's.
fn keep(name: Name, store: Store, replaces: bool) -> Store {
    let device = store.path().and_then(|it| device_of(it, None));
    let (mut all, is_directory) = (locked(OPEN.get()), store.path().is_some());
    // A directory has nothing to close, so it takes no timer.
    all.retain(|_, it| it.device.is_none() || !it.is_idle());
    if replaces {
        all.remove(&name);
    }
    if !is_directory && !all.contains_key(&name) {
        let name = name.clone();
        let _ = Workers::timer().repeat(IDLE_FOR, None, move || close_if_idle(&name));
    }
    let new = Open {
        store,
        device,
        used_at: Instant::now(),
    };
    all.entry(name).or_insert(new).store.clone()
}

/// Says when to look again.
fn close_if_idle(name: &Name) -> Option<Duration> {
    let mut all = locked(OPEN.get());
    if !all.get(name)?.is_idle() {
        return Some(IDLE_FOR);
    }
    // The timer must wait for no store.
    let closed = all.remove(name)?;
    let _ = Workers::of(closed.store.location(), Lane::Releases).run(move || drop(closed));
    None
}

impl Open {
    fn is_idle(&self) -> bool {
        self.used_at.elapsed() >= IDLE_FOR && !is_in_use(&self.store)
    }
}
