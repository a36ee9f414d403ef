//! Where records are kept: the interface, and the stores that need no client.

pub(crate) mod directory;
pub(crate) mod interface;
mod user_default;

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use crate::claim::builder::Claim;
use crate::error::Error;
use crate::lease::fence::Fence;
use crate::operate::status::Status;
use crate::record::role::Role;
use crate::store::directory::Directory;
use crate::store::interface::Backend;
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

    /// Begins a claim on a role. Nothing happens until [`Claim::acquire`].
    pub fn claim(&self, role: &Role) -> Claim {
        Claim::new(self, role, self.backend.handle(role))
    }

    /// Joins a tenure that another process holds and pulses, given its [token](crate::Lease::token).
    /// This neither claims nor releases.
    ///
    /// ```
    /// # use tenure::{Role, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let (store, role) = (Store::directory(&directory)?, Role::new("backup")?);
    /// let lease = store.claim(&role).acquire()?;
    /// let fence = store.fence(&role, lease.token())?; // as a child process would
    /// fence.check()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Lost`] if that tenure is not current.
    pub fn fence(&self, role: &Role, token: &str) -> Result<Fence, Error> {
        Fence::join(&self.environment, role, self.backend.handle(role), token)
    }

    /// Looks at one role. This writes nothing.
    ///
    /// # Errors
    /// If the store cannot be read. A record that cannot be understood is a [state](crate::State).
    pub fn status(&self, role: &Role) -> Result<Status, Error> {
        let began = self.environment.clock.wall();
        let reading = self.backend.handle(role).read()?;
        let now = reading.moment(began, self.environment.clock.wall());
        Ok(Status::of(role.clone(), &reading, now))
    }

    /// Looks at every role that has a record, in the order of their names. This writes nothing.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn statuses(&self) -> Result<Vec<Status>, Error> {
        let began = self.environment.clock.wall();
        let mut readings = self.backend.list()?;
        let ended = self.environment.clock.wall();
        readings.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        let statuses = readings
            .into_iter()
            .map(|(role, reading)| Status::of(role, &reading, reading.moment(began, ended)));
        Ok(statuses.collect())
    }
}
