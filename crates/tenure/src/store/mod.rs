//! Where records are kept: the interface, and the stores that need no client.

pub(crate) mod backend;
pub mod conditional;
pub(crate) mod directory;
pub(crate) mod floor;
pub(crate) mod interface;
mod keys;
#[cfg(test)]
mod keys_tests;
pub(crate) mod parts;
pub(crate) mod prefix;

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use crate::error::Error;
use crate::record::key::Stem;
use crate::record::role::Role;
use crate::store::backend::Backend;
use crate::store::directory::Directory;
use crate::store::parts::RoleParts;
use crate::sys::environment::Environment;

/// Where the records of roles are kept. Processes exclude each other only within one store.
///
/// Cloning is cheap. The crates `tenure-etcd` and `tenure-kubernetes` open stores on servers.
///
/// ```
/// # use tenure::{Role, State, Store};
/// # let directory = tempfile::tempdir()?;
/// let store = Store::directory(&directory)?;
/// let role = Role::new("backup")?;
/// let lease = store.claim(&role).acquire()?;
/// assert_eq!(store.status(&role)?.state, State::Held);
/// lease.release()?;
/// assert_eq!(store.statuses()?[0].state, State::Free);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Store {
    pub(crate) environment: Environment,
    pub(crate) backend: Arc<dyn Backend>,
}

impl Store {
    /// Opens a directory as a store. This writes nothing.
    ///
    /// # Errors
    /// [`Error::Io`] unless the directory exists. It is never made: a typo or an unmounted volume
    /// must not become a second store with a second holder.
    pub fn directory(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::directory_in(Environment::default(), path.as_ref())
    }

    pub(crate) fn directory_in(environment: Environment, path: &Path) -> Result<Self, Error> {
        Ok(Self {
            backend: Arc::new(Directory::open(environment.clone(), path)?),
            environment,
        })
    }

    /// The absolute path or the URL that names this store. It never holds credentials.
    pub fn location(&self) -> &OsStr {
        self.backend.location()
    }

    /// The directory, or `None` for a store on a server.
    pub fn path(&self) -> Option<&Path> {
        self.backend.path()
    }

    pub(crate) fn parts(&self, role: &Role) -> RoleParts {
        self.parts_at(&Stem::of(role), role.clone())
    }

    pub(crate) fn parts_at(&self, stem: &Stem, role: Role) -> RoleParts {
        RoleParts {
            handle: self.backend.role(stem, &role),
            role,
            environment: self.environment.clone(),
            backend: self.backend.clone(),
        }
    }
}
