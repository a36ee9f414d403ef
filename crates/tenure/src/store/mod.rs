//! Where records are kept: the interface, and the stores that need no client.

pub(crate) mod backend;
pub mod conditional;
pub(crate) mod directory;
mod extent;
pub(crate) mod floor;
pub(crate) mod interface;
mod keys;
#[cfg(test)]
mod keys_tests;
pub(crate) mod last_releases;
pub(crate) mod parts;
pub(crate) mod prefix;
pub(crate) mod waiters;

use std::sync::Arc;

use crate::record::key::Stem;
use crate::record::role::Role;
use crate::store::backend::{About, Backend};
use crate::store::parts::RoleParts;
use crate::sys::environment::Environment;

/// Where the records of roles are kept. Processes exclude each other only within one store.
///
/// Open a store once and clone it: clones share its connections, and their claims wait in one line.
/// The crates `tenure-etcd` and `tenure-kubernetes` open stores on servers.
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
    pub(crate) about: Arc<About>,
    pub(crate) backend: Arc<dyn Backend>,
    waiters: Arc<waiters::Waiters>,
}

// The public methods are all in `store_methods.rs`.
impl Store {
    pub(crate) fn over(environment: Environment, about: About, backend: Arc<dyn Backend>) -> Self {
        Self {
            environment,
            about: Arc::new(about),
            backend,
            waiters: Arc::default(),
        }
    }

    pub(crate) fn parts(&self, role: &Role) -> RoleParts {
        self.parts_at(&Stem::of(role), role.clone())
    }

    pub(crate) fn parts_at(&self, stem: &Stem, role: Role) -> RoleParts {
        RoleParts {
            role,
            stem: stem.clone(),
            about: self.about.clone(),
            environment: self.environment.clone(),
            backend: self.backend.clone(),
        }
    }
}
