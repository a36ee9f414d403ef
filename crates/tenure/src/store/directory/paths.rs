//! The paths that belong to one record.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::mount::Mount;
use crate::error::{Context, Error};
use crate::record::role::Role;
use crate::store::interface::Reading;
use crate::sys::fs::{File, FileSystem, Metadata, Open, imitate, is_unsupported};

pub(crate) const ROLE_PREFIX: &str = ".authority-lease-";

const GUARD: &str = ".lifecycle-guard";
const STAGING: &str = ".staging";

const STICKY: u32 = 0o1000;

/// SMB refuses an open as invalid for as long as another process here has the replaced file open.
const RETRIES_AFTER_REFUSAL: u32 = 20;
const LONGEST_PAUSE_MS: u64 = 250;

#[derive(Debug)]
pub(super) struct RecordPaths {
    pub(super) mount: Arc<Mount>,
    pub(super) role: Role,
    pub(super) record: PathBuf,
    pub(super) guard: PathBuf,
    /// Where files are staged, so that nobody has to list the whole store to find what they left.
    pub(super) staging: PathBuf,
    /// What a file is renamed to on its way out, on a share.
    pub(super) evicted: PathBuf,
    /// Keeps the epoch of a record while that is set aside, on NFS and SMB.
    pub(super) epochs: PathBuf,
    /// Holds the token of a tenure that is asked to step down.
    pub(super) stop: PathBuf,
    /// The socket on which a local holder hears of that request.
    pub(super) wake: PathBuf,
    /// Whether a claim must survive a power cut.
    pub(super) durable: bool,
    /// On a share, the last tenure that was read here for any purpose. Once its record is deleted, nothing
    /// else tells a claimant of its holder.
    pub(super) last_tenure: Mutex<Option<Reading>>,
}

/// The name of the file whose guard or staging directory this is.
pub(super) fn file_beside(name: &OsStr) -> Option<&OsStr> {
    let name = name.to_str()?;
    let file = name.strip_suffix(GUARD).or(name.strip_suffix(STAGING));
    file.map(OsStr::new)
}

impl RecordPaths {
    pub(super) fn at(mount: &Arc<Mount>, role: &Role, record: PathBuf) -> Self {
        let beside = |suffix: &str| {
            let mut path = record.clone().into_os_string();
            path.push(suffix);
            PathBuf::from(path)
        };
        Self {
            mount: mount.clone(),
            role: role.clone(),
            guard: beside(GUARD),
            staging: beside(STAGING),
            evicted: beside(".evicted"),
            epochs: beside(".epochs"),
            stop: beside(".stop"),
            wake: beside(".wake"),
            record,
            durable: true,
            last_tenure: Mutex::default(),
        }
    }

    pub(super) fn fs(&self) -> &dyn FileSystem {
        self.mount.fs()
    }

    /// Opens a file that others open too.
    ///
    /// Samba makes an open wait for another client's lease, and can miss that the lease has ended.
    pub(super) fn open(&self, path: &Path, how: Open) -> io::Result<Box<dyn File>> {
        if !self.mount.kind.goes_by_path {
            return self.fs().open(path, how);
        }
        for retry in 0..RETRIES_AFTER_REFUSAL {
            match self.fs().open_insistently(path, how) {
                Err(error) if error.kind() == ErrorKind::InvalidInput => {}
                settled => return settled,
            }
            let pause = LONGEST_PAUSE_MS.min(1 << retry);
            self.mount.clock().sleep(Duration::from_millis(pause));
        }
        self.fs().open_insistently(path, how)
    }

    /// A quick way past a call that would fail. A share may answer from its cache, and is not asked.
    pub(super) fn is_surely_absent(&self, path: &Path) -> bool {
        let is_missing = |error: io::Error| error.kind() == ErrorKind::NotFound;
        !self.mount.kind.may_lag && self.fs().stat(path).is_err_and(is_missing)
    }

    /// Makes a directory in which whoever may write to the store may also clean up.
    pub(super) fn make_dir(&self, path: &Path, store: &Metadata) -> io::Result<()> {
        self.fs().make_dir(path)?;
        let directory = self.fs().open(path, Open::Directory)?;
        imitate(&*directory, store, store.mode & !STICKY | 0o700)
    }

    /// As [`Self::make_dir`], unless it is there.
    pub(super) fn ensure_dir(&self, path: &Path, store: &Metadata) -> io::Result<()> {
        match self.make_dir(path, store) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            made => made,
        }
    }

    pub(super) fn make_staging(&self, store: &Metadata) -> io::Result<()> {
        self.ensure_dir(&self.staging, store)
    }

    /// Makes the next open of the record find the file that has its name now.
    ///
    /// A share may remember a name for a file that was replaced but still exists. It asks its server
    /// about a name that is to be made, and a hard link to a directory never is made.
    pub(super) fn forget_cached_name(&self) -> Result<(), Error> {
        if !self.mount.kind.caches_names {
            return Ok(());
        }
        self.look_up(&self.record).context("look at", &self.record)
    }

    /// Has the share ask its server about this name.
    pub(super) fn look_up(&self, path: &Path) -> io::Result<()> {
        use ErrorKind::{AlreadyExists, NotFound, PermissionDenied, ReadOnlyFilesystem};
        let expected = [
            AlreadyExists,
            NotFound,
            PermissionDenied,
            ReadOnlyFilesystem,
        ];
        match self.fs().link(&self.mount.path, path) {
            Err(error) if !expected.contains(&error.kind()) && !is_unsupported(&error) => {
                Err(error)
            }
            _ => Ok(()),
        }
    }

    /// Whether a call failed because what it named has gone, which NFS may call stale.
    pub(super) fn is_gone(error: &io::Error) -> bool {
        matches!(
            error.kind(),
            ErrorKind::NotFound | ErrorKind::StaleNetworkFileHandle
        )
    }

    /// Removes the staging directory if it is empty.
    pub(super) fn remove_staging(&self) {
        let _ = self.fs().remove_dir(&self.staging);
    }

    /// Takes a staged file away. That it has gone already is no error.
    pub(super) fn discard(&self, file: &Path) -> io::Result<()> {
        let moved =
            self.mount.kind.hides_open_files && self.fs().rename(file, &self.evicted).is_ok();
        let file = if moved { &self.evicted } else { file };
        let removed = self.fs().remove_file(file);
        match removed.or_else(|error| self.fs().remove_dir(file).map_err(|_| error)) {
            Err(error) if moved || Self::is_gone(&error) => Ok(()),
            removed => removed,
        }
    }

    /// The error for a failed rename onto `path`.
    pub(super) fn cannot_replace(&self, path: &Path, cause: io::Error) -> Error {
        let is_sticky = |directory| {
            self.fs()
                .stat(directory)
                .is_ok_and(|it| it.mode & STICKY != 0)
        };
        let cause = match cause.kind() {
            ErrorKind::PermissionDenied if path.parent().is_some_and(is_sticky) => io::Error::new(
                ErrorKind::PermissionDenied,
                "it is another user's, and its directory has the sticky bit (as /tmp has). \
                 Use a directory without that bit",
            ),
            ErrorKind::CrossesDevices => self.on_another_mount(),
            _ => cause,
        };
        Error::io("replace", path, cause)
    }

    pub(super) fn on_another_mount(&self) -> io::Error {
        let store = crate::sys::text::Printable(self.mount.path.display());
        let why = format!(
            "a fenced write must be on the same mount as the store, {store}. \
             Move one of them, or use `tenure check` and the epoch"
        );
        io::Error::new(ErrorKind::CrossesDevices, why)
    }
}
