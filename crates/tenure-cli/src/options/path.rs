//! Paths as people type them, where no shell has tidied them up: after `=`, in a crontab, in an env file.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use clap::builder::{OsStringValueParser, TypedValueParser};

/// What exists under the very name wins. Otherwise white space around it goes, and `~` is the home directory.
pub fn as_meant(typed: &OsStr) -> PathBuf {
    if Path::new(typed).exists() {
        return typed.into();
    }
    let path = Path::new(OsStr::from_bytes(typed.as_bytes().trim_ascii()));
    match path.strip_prefix("~").ok().zip(std::env::home_dir()) {
        Some((below, home)) => home.join(below),
        None => path.into(),
    }
}

pub fn parser() -> impl TypedValueParser<Value = PathBuf> {
    OsStringValueParser::new().map(|typed: OsString| as_meant(&typed))
}
