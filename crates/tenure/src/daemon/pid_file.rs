//! The pid file. It is for other programs: nothing here decides who holds the role.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::posting::{self, Kind};
use crate::error::{Context, Error};
use crate::lease::fence::Fence;
use crate::lease::held::Lease;
use crate::record::Record;
use crate::sys::environment::Environment;
use crate::sys::fs::{Open, read_beyond};

/// Room for a pid and any padding around it.
const MAX_BYTES: u64 = 256;

const PID_FILE: Kind = Kind {
    name: "a pid file",
    recognises: |content| {
        let mut bytes = Vec::new();
        let length = content.take(MAX_BYTES).read_to_end(&mut bytes)?;
        Ok((length as u64) < MAX_BYTES && pid_in(&bytes).is_some())
    },
};

/// A file that tells other programs the pid of a role's holder. Give each role its own.
///
/// Dropping it removes the file, if the tenure is still current and the file still names this process.
/// So drop it before the lease. [`Boot`](super::Boot) does all this for a daemon.
///
/// ```
/// # use tenure::{internals::PidFile, Role, Store};
/// # let directory = tempfile::tempdir()?;
/// # let (store, path) = (Store::directory(&directory)?, directory.path().join("api.pid"));
/// let lease = store.claim(&Role::new("api")?).acquire()?;
/// let pid_file = PidFile::create(&lease, &path)?;
/// assert_eq!(std::fs::read_to_string(&path)?.trim(), std::process::id().to_string());
/// drop(pid_file);
/// assert!(!path.exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping a pid file removes it"]
pub struct PidFile {
    path: PathBuf,
    pid: u32,
    fence: Fence,
    environment: Environment,
    /// The holder that this tenure replaced against its will.
    displaced: Option<Record>,
    /// The process that made this value.
    maker: u32,
}

impl PidFile {
    /// Writes the holder's pid to `path`, in place of nothing, an empty file or another pid file.
    ///
    /// If the file names the holder that this lease displaced, and boot id, pid namespace and start
    /// time prove that the pid is still that process, the process is killed first.
    ///
    /// # Errors
    /// That of [`PidFile::check_path`], before anything is killed, and those of [`Fence::write`].
    pub fn create(lease: &Lease, path: impl AsRef<Path>) -> Result<Self, Error> {
        let pid_file = Self::of(lease, path.as_ref())?;
        pid_file.write()?;
        Ok(pid_file)
    }

    /// Finds a wrong path before the claim, and so before any wait. This changes nothing.
    ///
    /// ```
    /// # let directory = tempfile::tempdir()?;
    /// let settings = directory.path().join("settings.toml");
    /// std::fs::write(&settings, "port = 8080")?;
    /// assert!(tenure::internals::PidFile::check_path(&settings).is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`] if the file holds anything but white space and one number, and
    /// [`Error::Io`] if it cannot be read.
    pub fn check_path(path: impl AsRef<Path>) -> Result<(), Error> {
        PID_FILE.may_replace(path.as_ref())
    }

    /// Describes the file of this lease. Nothing is written yet.
    pub(crate) fn of(lease: &Lease, path: &Path) -> Result<Self, Error> {
        let predecessor = lease.predecessor.as_deref();
        Ok(Self {
            // A daemon may change its working directory.
            path: std::path::absolute(path).context("write", path)?,
            pid: lease.held.record().pid,
            fence: lease.fence(),
            environment: lease.environment.clone(),
            displaced: predecessor.filter(|record| !record.released).cloned(),
            maker: std::process::id(),
        })
    }

    /// Ends a displaced predecessor that the file names, and writes our own pid.
    pub(crate) fn write(&self) -> Result<(), Error> {
        Self::check_path(&self.path)?;
        if let Some(Record { pid, process, .. }) = &self.displaced
            && let Some(mark) = process
            && *pid != self.pid
            && self.names(*pid)
        {
            self.fence.check()?;
            let role = self.fence.role();
            match self.environment.processes.kill(*pid, mark) {
                Ok(false) => {}
                Ok(true) => tracing::warn!(%role, pid, "killed the displaced holder"),
                Err(why) => tracing::warn!(%role, pid, "cannot kill the displaced holder: {why}"),
            }
        }
        posting::post(&self.fence, &self.path, &format!("{}\n", self.pid))
    }

    fn names(&self, pid: u32) -> bool {
        let file = self.environment.fs.open(&self.path, Open::Read);
        let content = file.and_then(|file| read_beyond(&*file, 0));
        content.is_ok_and(|content| pid_in(&content) == Some(pid))
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        // A forked child has a copy of this value, but the file is its parent's.
        if std::process::id() == self.maker && self.fence.check().is_ok() && self.names(self.pid) {
            let _ = self.environment.fs.remove_file(&self.path);
        }
    }
}

fn pid_in(content: &[u8]) -> Option<u32> {
    str::from_utf8(content).ok()?.trim().parse().ok()
}
