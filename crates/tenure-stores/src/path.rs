//! Paths as people type them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Reads a path that no shell has tidied up: one from after `=`, from a crontab or from an env file.
///
/// What exists under the very name wins. Otherwise white space around it goes, and a leading `~` is
/// the home directory.
///
/// ```
/// # use std::path::Path;
/// assert_eq!(tenure_stores::path_as_meant(" /srv/locks\r"), Path::new("/srv/locks"));
/// ```
pub fn path_as_meant(typed: impl AsRef<OsStr>) -> PathBuf {
    let typed = typed.as_ref();
    if Path::new(typed).exists() {
        return typed.into();
    }
    let path = Path::new(OsStr::from_bytes(typed.as_bytes().trim_ascii()));
    match path.strip_prefix("~").ok().zip(std::env::home_dir()) {
        Some((below, home)) => home.join(below),
        None => path.into(),
    }
}
