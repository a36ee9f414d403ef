//! All that a [`Store`] does for its users. Each method leads to the module that has its work.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::claim::builder;
use crate::conditional::{self, ConditionalStore};
use crate::doctor::{self, Diagnosis};
use crate::lease::{fence, inheritance};
use crate::operate::{forget, history, pause, prune, repair, status, stop, watch};
use crate::store::directory;
use crate::sys::environment::Environment;
use crate::{
    Claim, Error, Fence, Once, Pause, PauseRequest, PruneRequest, Repair, Role, Status,
    StopRequest, Store, Tenure, Watcher, default_store,
};

impl Store {
    /// Opens a directory as a store. This writes nothing.
    ///
    /// # Errors
    /// [`Error::Io`] unless the directory exists. It is never made: a typo or an unmounted volume
    /// must not become a second store with a second holder.
    pub fn directory(path: impl AsRef<Path>) -> Result<Self, Error> {
        directory::open(Environment::default(), path.as_ref())
    }

    /// Opens a store of your own. The [module](crate::conditional) has an example.
    pub fn conditional(entries: impl ConditionalStore) -> Self {
        conditional::open(Environment::default(), Arc::new(entries))
    }

    /// Opens this user's own store, making it on first use: `~/.local/state/tenure`, or
    /// `$XDG_STATE_HOME/tenure` where that cannot be written. Other users and containers do not see it.
    ///
    /// What root makes in another user's directory, as under `sudo -E`, belongs to that user.
    ///
    /// ```no_run
    /// let store = tenure::Store::user_default()?;
    /// # Ok::<(), tenure::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is no home directory, [`Error::Io`] if the store cannot be made.
    pub fn user_default() -> Result<Self, Error> {
        default_store::user_default()
    }

    /// The absolute path or the URL that names this store. It never holds credentials.
    pub fn location(&self) -> &OsStr {
        &self.about.location
    }

    /// The directory, or `None` for a store on a server.
    pub fn path(&self) -> Option<&Path> {
        self.about.is_directory.then(|| self.location().as_ref())
    }

    /// Begins a claim on a role. Nothing happens until [`Claim::acquire`].
    pub fn claim(&self, role: &Role) -> Claim {
        builder::claim(self, role)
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
        fence::fence(self, role, token)
    }

    /// The tenure of `role` inside which this process was started, if it is still current in this
    /// store. It is the one that a nested `tenure run` would join.
    ///
    /// The tenure of a `tenure run` passes only to the members of its process tree. Any other passes
    /// to whoever has its [variables](Fence::variables).
    ///
    /// ```
    /// # use tenure::{Role, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let (store, role) = (Store::directory(&directory)?, Role::new("backup")?);
    /// match store.inherited_fence(&role)? {
    ///     Some(fence) => fence.write(directory.path().join("state"), &b"done"[..])?,
    ///     None => eprintln!("start this with `tenure run backup`"),
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the store cannot say whether the tenure is current.
    pub fn inherited_fence(&self, role: &Role) -> Result<Option<Fence>, Error> {
        inheritance::inherited_fence(self, role)
    }

    /// Looks at one role. This writes nothing.
    ///
    /// # Errors
    /// If the store cannot be read. A record that cannot be understood is a [state](crate::State).
    pub fn status(&self, role: &Role) -> Result<Status, Error> {
        status::status(self, role)
    }

    /// Looks at every role that has a record or is paused, in the order of their names. This writes nothing.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn statuses(&self) -> Result<Vec<Status>, Error> {
        status::statuses(self)
    }

    /// Follows the changes of one role, or of all.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use tenure::{Role, State, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let (store, role) = (Store::directory(&directory)?, Role::new("api")?);
    /// let mut watcher = store.watch(Some(&role));
    /// assert_eq!(watcher.changes()?[0].state, State::Free);
    /// let lease = store.claim(&role).acquire()?;
    /// while !watcher.wait(Duration::from_millis(200)) {}
    /// assert_eq!(watcher.changes()?[0].state, State::Held);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn watch(&self, role: Option<&Role>) -> Watcher {
        watch::watch(self, role)
    }

    /// The role's last 50 tenures, the newest first. The last that succeeded is there however old it
    /// is, and so is every one that still lasts. This writes nothing.
    ///
    /// ```
    /// # use tenure::{Ending, Outcome, Role, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let (store, role) = (Store::directory(&directory)?, Role::new("backup")?);
    /// store.claim(&role).acquire()?.finish(Ending::Failed, Some(9))?;
    /// let last = &store.history(&role)?[0];
    /// assert_eq!((last.outcome, last.exit_code), (Some(Outcome::Failed), Some(9)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn history(&self, role: &Role) -> Result<Vec<Tenure>, Error> {
        history::history(self, role)
    }

    /// The same of all roles, the newest first.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn histories(&self) -> Result<Vec<Tenure>, Error> {
        history::histories(self, |_| true)
    }

    /// When a tenure of the role last succeeded, by its holder's clock. It is quicker than
    /// [`Store::history`], and writes nothing.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn last_success(&self, role: &Role) -> Result<Option<SystemTime>, Error> {
        history::last_success(self, role)
    }

    /// Asks the role's holders to step down. A request names one tenure, so it never hits a successor.
    ///
    /// ```
    /// # use tenure::{Role, Stopped, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let (store, role) = (Store::directory(&directory)?, Role::new("api")?);
    /// let lease = store.claim(&role).acquire()?.keep_pulsing()?;
    /// std::thread::spawn(move || lease.events().next().map(|_| lease.release()));
    /// let (holder, stopped) = &store.stop(&role).send()?[0];
    /// assert_eq!(*stopped, Stopped::SteppedDown);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn stop(&self, role: &Role) -> StopRequest {
        stop::stop(self, role)
    }

    /// Lets no new tenure of the role begin until it is [resumed](Store::resume). The holder works on.
    ///
    /// Once this and then [`Store::stop`] have returned, nobody works, whatever claims were under way.
    ///
    /// ```
    /// # use tenure::{Role, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let (store, role) = (Store::directory(&directory)?, Role::new("api")?);
    /// store.pause(&role).reason("disk swap").send()?;
    /// assert!(store.claim(&role).acquire().is_err());
    /// store.resume(&role)?;
    /// let lease = store.claim(&role).acquire()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn pause(&self, role: &Role) -> PauseRequest {
        pause::pause(self, role)
    }

    /// Ends the role's pause, and gives it back if there was one.
    ///
    /// # Errors
    /// If the store cannot be changed.
    pub fn resume(&self, role: &Role) -> Result<Option<Pause>, Error> {
        pause::resume(self, role)
    }

    /// Forgets one key's success and its attempts, or with `None` those of all the role's keys. It
    /// says whether there was anything to forget.
    ///
    /// ```
    /// # use tenure::{Ending, Once, Role, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let (store, role) = (Store::directory(&directory)?, Role::new("migrate")?);
    /// let once = Once::key("schema-42")?;
    /// store.claim(&role).once(once.clone()).acquire()?.finish(Ending::Succeeded, None)?;
    /// assert!(store.forget(&role, Some(&once))?);
    /// let again = store.claim(&role).once(once).acquire()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the store cannot be changed.
    pub fn forget(&self, role: &Role, key: Option<&Once>) -> Result<bool, Error> {
        forget::forget(self, role, key)
    }

    /// Removes the roles that were released at least this long ago, with their histories. It spares
    /// those that are held, stale, damaged, paused or waited for, and those that have keys.
    ///
    /// It is safe beside live claims, and a removed role's epochs go on growing whatever the clock says.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use tenure::{Role, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let (store, role) = (Store::directory(&directory)?, Role::new("bygone")?);
    /// store.claim(&role).acquire()?.release()?;
    /// assert_eq!(store.prune(Duration::ZERO).send()?, [role]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn prune(&self, older_than: Duration) -> PruneRequest {
        prune::prune(self, older_than)
    }

    /// Watches a damaged record for `ttl` and, if it stays unchanged, keeps a copy and frees it. Give
    /// the TTL that the role's holders use. `on_watch` is told how long the watch takes. Of several
    /// slots, it repairs the first that is damaged.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use tenure::{Repair, Role, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let (store, role) = (Store::directory(&directory)?, Role::new("api")?);
    /// # std::fs::write(directory.path().join(".authority-lease-api"), "oops")?;
    /// let repair = store.repair(&role, Duration::from_millis(100), |_| {})?;
    /// assert!(matches!(repair, Repair::Replaced(_)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Unjudgeable`] for what is never replaced, and [`Error::Unverified`] if the record changes.
    pub fn repair(
        &self,
        role: &Role,
        ttl: Duration,
        on_watch: impl FnOnce(Duration),
    ) -> Result<Repair, Error> {
        repair::repair(self, role, ttl, on_watch)
    }

    /// Examines the store, and goes through a whole tenure of the role `tenure-doctor`.
    ///
    /// In a directory, that happens in a scratch directory. Only a note of the visit stays, from
    /// which a visit by another machine learns that it sees the same store.
    ///
    /// ```
    /// # let directory = tempfile::tempdir()?;
    /// let diagnosis = tenure::Store::directory(&directory)?.doctor()?;
    /// assert!(diagnosis.fit, "{:?}", diagnosis.checks);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If a server cannot be used. What is wrong with a directory is a [`Finding`](doctor::Finding).
    pub fn doctor(&self) -> Result<Diagnosis, Error> {
        doctor::doctor(self)
    }
}
