use std::marker::PhantomData;
use std::path::Path;

use serde::Serialize;

use super::pid_file::PidFile;
use super::{Daemon, receipt};
use crate::error::Error;
use crate::lease::fence::Fence;
use crate::lease::held::Lease;

/// The steps between a lease and work: the pid file, your own checks, the receipt.
///
/// Each may be left out, but they compile only in that order. The lease is pulsed on a thread
/// throughout, and released if a step fails.
///
/// ```
/// # use tenure::{daemon::Boot, Role, Store};
/// # let directory = tempfile::tempdir()?;
/// # let data = directory.path();
/// # let lease = Store::directory(data)?.claim(&Role::new("api")?).acquire()?;
/// let daemon = Boot::new(lease)?
///     .pid_file(data.join("api.pid"))?
///     .check(|_| std::fs::create_dir_all(data.join("spool")))?
///     .receipt(data.join("api.json"), serde_json::json!({"port": 8080}))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// ```compile_fail,E0599
/// # fn boot(lease: tenure::Lease) -> Result<(), tenure::Error> {
/// tenure::daemon::Boot::new(lease)?.check(|fence| fence.check())?.pid_file("too-late.pid")?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "dropping a boot releases the role"]
pub struct Boot<Stage = Leased> {
    daemon: Daemon,
    stage: PhantomData<Stage>,
}

/// The stage of a [`Boot`] that has only its lease.
#[derive(Debug)]
pub enum Leased {}

/// The stage of a [`Boot`] that is past its pid file.
#[derive(Debug)]
pub enum Checking {}

impl Boot<Leased> {
    /// Takes over a lease, fresh or acquired earlier, and starts to pulse it.
    ///
    /// # Errors
    /// If the lease is lost, or cannot be verified.
    pub fn new(lease: Lease) -> Result<Self, Error> {
        let daemon = Daemon::start(lease)?;
        daemon.verify()?;
        Ok(Self::at_stage(daemon))
    }

    /// Writes this process's pid to a file, which a clean stop removes. Give each role its own.
    ///
    /// If the file names the holder that this lease displaced, and boot id, pid namespace and start
    /// time prove that the pid is still that process, the process is killed first.
    ///
    /// # Errors
    /// As for [`Boot::receipt`].
    pub fn pid_file(mut self, path: impl AsRef<Path>) -> Result<Boot<Checking>, Error> {
        self.daemon.verify()?;
        let pid_file = PidFile::of(&self.daemon.lease.pulser.lease(), path.as_ref())?;
        pid_file.write()?;
        self.daemon.pid_file = Some(pid_file);
        Ok(Boot::at_stage(self.daemon))
    }
}

impl<Stage> Boot<Stage> {
    fn at_stage(daemon: Daemon) -> Self {
        Self {
            daemon,
            stage: PhantomData,
        }
    }

    /// Runs a check or a preparation of your own, for as long as it takes.
    ///
    /// # Errors
    /// Its error, once the role has been released.
    pub fn check<E>(
        self,
        check: impl FnOnce(&Fence) -> Result<(), E>,
    ) -> Result<Boot<Checking>, E> {
        check(&self.daemon.fence())?;
        Ok(Boot::at_stage(self.daemon))
    }

    /// Ends the boot by writing a JSON object that says who has authority: `schemaVersion`, `role`,
    /// `owner`, `epoch`, `writtenAt`, and those of `fields`, which is a struct, a map or `()`.
    ///
    /// On the store's mount this is a [fenced write](Fence::write). Elsewhere, and with a store on
    /// a server, it follows a check, and never replaces what a successor has written there.
    ///
    /// # Errors
    /// Those of [`Fence::write`], and [`Error::Invalid`] if `fields` has one of the five names.
    pub fn receipt(self, path: impl AsRef<Path>, fields: impl Serialize) -> Result<Daemon, Error> {
        let daemon = self.finish()?;
        receipt::write(&daemon.fence(), path.as_ref(), fields)?;
        Ok(daemon)
    }

    /// Ends the boot without a receipt.
    ///
    /// # Errors
    /// If the lease was lost meanwhile, or cannot be verified.
    pub fn finish(self) -> Result<Daemon, Error> {
        self.daemon.verify()?;
        Ok(self.daemon)
    }
}
