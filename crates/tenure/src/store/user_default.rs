//! The store of a user who names none.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use super::Store;
use crate::error::{Context, Error};

impl Store {
    /// Opens this user's own store, making it on first use: `$XDG_STATE_HOME/tenure`, or else
    /// `~/.local/state/tenure`. Other users and containers do not see it.
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is no home directory, [`Error::Io`] if the store cannot be made.
    pub fn user_default() -> Result<Self, Error> {
        let path = Self::user_default_path()?;
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&path);
        made.context("make the default store", &path)?;
        Self::directory(path)
    }

    /// Where [`Store::user_default`] is, whether or not it has been made.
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
            Error::invalid("there is no home directory for the default store: name a store")
        })
    }
}
