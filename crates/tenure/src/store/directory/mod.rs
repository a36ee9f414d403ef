//! The store that is a directory.
//!
//! Everything is published by a *guarded rename*. An entrant stages the new content as one file in a
//! directory of its own, and renames that directory onto the guard, which fails while the guard has
//! a file in it. Inside, it reads the record again, and then renames its file to the destination.
//! An eviction removes that same file, so the kernel lets only one of the two happen.

mod attempt;
mod copy;
mod epoch_notes;
mod evidence;
mod guard;
mod held;
mod mount;
mod names;
pub(crate) mod neo_drain;
mod paths;
mod read;
mod set_aside;
mod smb;
mod staged_file;
mod staged_record;
mod sweep;
mod write;

use std::ffi::OsStr;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::error::{Context, Error};
use crate::record::Record;
use crate::record::role::Role;
use crate::store::interface::{Backend, ClaimAttempt, Content, Damage, Reading, RecordHandle};
use crate::sys::environment::Environment;
use guard::GuardMonitor;
use mount::Mount;
pub(crate) use mount::Sharing;
use paths::{ROLE_PREFIX, RecordPaths};

#[derive(Debug)]
pub(crate) struct Directory(Arc<Mount>);

impl Directory {
    pub(crate) fn open(environment: Environment, path: &Path) -> Result<Self, Error> {
        Mount::inspect(environment, path).map(|mount| Self(Arc::new(mount)))
    }

    /// The record of a lock that ends with its process, and so need not survive a power cut.
    pub(crate) fn lock_record(&self, role: &Role, name: &OsStr) -> Arc<dyn RecordHandle> {
        Arc::new(RecordFile(Arc::new(RecordPaths {
            durable: false,
            ..RecordPaths::at(&self.0, role, self.0.path.join(name))
        })))
    }
}

impl Backend for Directory {
    fn location(&self) -> &OsStr {
        self.0.path.as_os_str()
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.0.path)
    }

    fn handle(&self, role: &Role) -> Arc<dyn RecordHandle> {
        Arc::new(RecordFile(Arc::new(RecordPaths::of_role(&self.0, role))))
    }

    fn list(&self) -> Result<Vec<(Role, Reading)>, Error> {
        let Mount { path, .. } = &*self.0;
        let names = self.0.fs().list(path).context("list the store", path)?;
        let roles = names.iter().filter_map(|name| {
            let name = name.to_str()?.strip_prefix(ROLE_PREFIX)?;
            Role::new(name).ok().filter(|role| role.as_str() == name)
        });
        // One unreadable record must not hide the others.
        let unreadable = |error: Error| Reading {
            content: Content::Unjudgeable(Damage::untouchable(error.to_string())),
            ..Reading::absent()
        };
        Ok(roles
            .map(|role| {
                let reading = read::patiently(&RecordPaths::of_role(&self.0, &role));
                (role, reading.unwrap_or_else(unreadable))
            })
            .collect())
    }
}

#[derive(Debug)]
struct RecordFile(Arc<RecordPaths>);

impl RecordHandle for RecordFile {
    fn describe(&self) -> String {
        self.0.record.display().to_string()
    }

    fn read(&self) -> Result<Reading, Error> {
        let reading = read::patiently(&self.0)?;
        if reading.content == Content::Absent {
            self.0.mount.metadata()?;
        }
        Ok(reading)
    }

    fn read_settled(&self, tenure: &Record) -> Result<Reading, Error> {
        GuardMonitor::new(&self.0, tenure).await_no_rival(false)?;
        self.read()
    }

    fn attempt(self: Arc<Self>, take_witness: bool) -> Box<dyn ClaimAttempt> {
        Box::new(attempt::FileAttempt::new(self.0.clone(), take_witness))
    }

    fn request_stop(&self, tenure: &Record) -> Result<(), Error> {
        write::stop_request(&self.0, tenure)
    }

    fn keep_copy(&self, _: &Reading) -> Result<String, Error> {
        copy::keep(&self.0).map(|path| path.display().to_string())
    }

    fn write(&self, tenure: &Record, target: &Path, content: &mut dyn Read) -> Result<(), Error> {
        write::fenced(&self.0, tenure, target, content)
    }
}
