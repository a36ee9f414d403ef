//! The store of a user who names none.

use std::ffi::OsStr;
use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, mkdirat, openat};
use rustix::io::Errno;

use super::Store;
use crate::error::Error;

const ADVICE: &str =
    "Name a store with --store or TENURE_STORE, or set HOME to a directory of your own";

impl Store {
    /// Opens this user's own store, making it on first use: `$XDG_STATE_HOME/tenure`, or else
    /// `~/.local/state/tenure`. Other users and containers do not see it.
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
        let path = Self::user_default_path()?;
        make(&path).map_err(|cause| {
            let cause = io::Error::new(cause.kind(), format!("{cause}. {ADVICE}"));
            Error::io("make the default store", &path, cause)
        })?;
        Self::directory(path)
    }

    /// Where [`Store::user_default`] is, whether or not it has been made.
    ///
    /// ```no_run
    /// assert!(tenure::Store::user_default_path()?.ends_with("tenure"));
    /// # Ok::<(), tenure::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is no home directory.
    pub fn user_default_path() -> Result<PathBuf, Error> {
        // A relative path would name another store from each working directory.
        let absolute = |path: &PathBuf| path.is_absolute();
        let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
        let home = || std::env::home_dir().map(|home| home.join(".local/state"));
        let state = state.filter(absolute).or_else(home).filter(absolute);
        state.map(|state| state.join("tenure")).ok_or_else(|| {
            Error::invalid(format!(
                "there is no home directory for the default store. {ADVICE}"
            ))
        })
    }
}

fn make(path: &Path) -> io::Result<()> {
    if !rustix::process::geteuid().is_root() {
        return DirBuilder::new().recursive(true).mode(0o700).create(path);
    }
    let existing = path.ancestors().find(|it| it.is_dir()).unwrap_or(path);
    let missing = path.iter().skip(existing.iter().count());
    let mut parent = File::open(existing)?;
    for name in missing {
        parent = make_for_owner_of(&parent, name)?;
    }
    Ok(())
}

/// Works through descriptors and follows no link, since that owner can change what the path means.
fn make_for_owner_of(parent: &File, name: &OsStr) -> io::Result<File> {
    let is_new = match mkdirat(parent, name, Mode::RWXU) {
        Err(Errno::EXIST) => false,
        made => made.map(|()| true)?,
    };
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let directory = File::from(openat(parent, name, flags, Mode::empty())?);
    let above = parent.metadata()?;
    if is_new && above.uid() != 0 {
        // A share that maps root to another user, or has no owners, refuses and is usable all the same.
        let _ = fchown(&directory, Some(above.uid()), Some(above.gid()));
    }
    Ok(directory)
}
