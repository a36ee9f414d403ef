//! The pid file. It is for other programs: nothing here decides who holds the role.

use std::path::{Path, PathBuf};

use super::posting;
use crate::error::{Context, Error};
use crate::lease::fence::Fence;
use crate::lease::held::Lease;
use crate::record::Record;
use crate::sys::environment::Environment;
use crate::sys::fs::{Open, read_beyond};

/// Dropping it removes the file, if the tenure is still current and the file still names us.
#[derive(Debug)]
pub struct PidFile {
    path: PathBuf,
    pid: u32,
    fence: Fence,
    environment: Environment,
    /// The holder that this tenure replaced against its will.
    displaced: Option<Record>,
}

impl PidFile {
    /// Describes the file of this lease. Nothing is written yet.
    pub fn of(lease: &Lease, path: &Path) -> Result<Self, Error> {
        let predecessor = lease.predecessor.as_deref();
        Ok(Self {
            // A daemon may change its working directory.
            path: std::path::absolute(path).context("write", path)?,
            pid: lease.held.record().pid,
            fence: lease.fence(),
            environment: lease.environment.clone(),
            displaced: predecessor.filter(|record| !record.released).cloned(),
        })
    }

    /// Ends a displaced predecessor that the file names, and writes our own pid.
    pub fn write(&self) -> Result<(), Error> {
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
        content.is_ok_and(|content| content.trim_ascii() == pid.to_string().as_bytes())
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        if self.fence.check().is_ok() && self.names(self.pid) {
            let _ = self.environment.fs.remove_file(&self.path);
        }
    }
}
