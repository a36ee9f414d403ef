use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;
use tenure::internals::{self, Clock, Environment};
use tenure::{Claim, Lease, Role, Store};

use crate::hooked::FileDates;
use crate::{HookedFs, ManualClock};

/// What a local mount and a shared one are called in the mount table.
pub const LOCAL: &str = "ext4";
pub const SHARED: &str = "9p";
pub const NFS: &str = "nfs4";
pub const SMB: &str = "cifs";

pub fn role() -> Role {
    Role::new("job").unwrap()
}

/// A real store directory, and a time that all its contenders share.
#[derive(Clone, Debug)]
pub struct Stage {
    directory: Arc<TempDir>,
    pub clock: ManualClock,
    dates: FileDates,
    type_name: &'static str,
}

/// One process's view of a [`Stage`].
#[derive(Clone, Debug)]
pub struct Contender {
    pub store: Store,
    pub fs: HookedFs,
}

impl Default for Stage {
    fn default() -> Self {
        Self::on(LOCAL)
    }
}

impl Stage {
    pub fn on(type_name: &'static str) -> Self {
        let dates = FileDates::default();
        Self {
            directory: Arc::new(
                TempDir::new_in(std::env::temp_dir().canonicalize().unwrap()).unwrap(),
            ),
            clock: dates.clock.clone(),
            dates,
            type_name,
        }
    }

    pub fn contender(&self) -> Contender {
        self.contender_with(|_| {})
    }

    pub fn contender_with(&self, adjust: impl FnOnce(&mut Environment)) -> Contender {
        let mut fs = HookedFs::new(self.type_name);
        fs.dates = self.dates.clone();
        let mut environment = Environment {
            clock: Arc::new(self.clock.clone()),
            fs: Arc::new(fs.clone()),
            ..Environment::default()
        };
        adjust(&mut environment);
        let store = internals::directory_in(environment, self.directory()).unwrap();
        Contender { store, fs }
    }

    /// A new contender's claim on [`role`].
    pub fn claim(&self) -> Claim {
        self.contender().claim()
    }

    /// Waits out the holder, which is silent meanwhile, and replaces it.
    pub fn take_over(&self) -> Lease {
        self.claim().wait().acquire().unwrap()
    }

    /// How much time passes on the clock during `work`.
    pub fn timed<T>(&self, work: impl FnOnce() -> T) -> (T, Duration) {
        let began = self.clock.awake();
        (work(), self.clock.awake() - began)
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory().join(name)
    }

    pub fn record_path(&self) -> PathBuf {
        self.path(".authority-lease-job")
    }

    pub fn guard_path(&self) -> PathBuf {
        self.path(".authority-lease-job.lifecycle-guard")
    }

    pub fn record(&self) -> Value {
        serde_json::from_slice(&fs::read(self.record_path()).unwrap()).unwrap()
    }

    /// The names in the store, in order, apart from the history that every tenure leaves.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.directory()).unwrap();
        let name = |entry: io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
        let mut names: Vec<_> = entries.flat_map(name).collect();
        names.retain(|name| !name.ends_with(".history") && !name.ends_with(".history.next"));
        names.sort();
        names
    }
}

impl Contender {
    pub fn claim(&self) -> Claim {
        self.store.claim(&role())
    }

    /// Ends a lease as a kill would: its lock comes free, and nothing more reaches the store.
    pub fn crash(&self, lease: Lease) {
        // Unlocking is what the kernel does for the dead.
        self.fs.before_each(|call| match call.name {
            "unlock" => Ok(()),
            _ => Err(io::Error::other("this process has crashed")),
        });
        drop(lease);
    }
}
