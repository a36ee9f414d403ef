//! Writes a small file that each holder replaces, also where the fence does not reach: a pid file
//! belongs in `/run`, and the store may be on a server.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use crate::error::{Context, Error};
use crate::lease::fence::Fence;

/// Only a deposed holder takes our file away, and it does so once.
const ATTEMPTS: u32 = 4;

pub(super) fn post(fence: &Fence, path: &Path, content: &str) -> Result<(), Error> {
    // A predecessor may have seen this file on another mount than the store's.
    let _ = clear_beside(path);
    match fence.write(path, content.as_bytes()) {
        Err(Error::Unsupported { .. }) => {}
        Err(error) if error.io_kind() == Some(ErrorKind::CrossesDevices) => {}
        written => return written,
    }
    let mut attempts = 1..=ATTEMPTS;
    loop {
        match post_from_beside(fence, path, content) {
            Err(error)
                if error.io_kind() == Some(ErrorKind::NotFound) && attempts.next().is_some() => {}
            posted => return posted,
        }
    }
}

/// Stage, check, rename. A file that passed its check was staged before the successor came, and the
/// successor removes every staged file before it posts its own. So a late rename finds nothing.
fn post_from_beside(fence: &Fence, path: &Path, content: &str) -> Result<(), Error> {
    let mut name = staged_prefix(path);
    name.push(fence.epoch().to_string());
    let staged = path.with_file_name(name);

    let prepared = clear_beside(path).and_then(|()| stage(&staged, path, content));
    let posted = prepared
        .context("write", path)
        .and_then(|()| fence.check())
        .and_then(|()| fs::rename(&staged, path).context("replace", path));
    if posted.is_err() {
        let _ = fs::remove_file(&staged);
    }
    posted
}

fn staged_prefix(target: &Path) -> OsString {
    let name = target.file_name().unwrap_or_default();
    OsString::from_iter([".".as_ref(), name, ".staged-".as_ref()])
}

fn clear_beside(target: &Path) -> io::Result<()> {
    let prefix = staged_prefix(target);
    for entry in fs::read_dir(target.with_file_name("."))? {
        let entry = entry?;
        let name = entry.file_name();
        let suffix = name
            .as_encoded_bytes()
            .strip_prefix(prefix.as_encoded_bytes());
        if suffix.is_some_and(|epoch| epoch.iter().all(u8::is_ascii_digit)) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

fn stage(staged: &Path, target: &Path, content: &str) -> io::Result<()> {
    let existing = target.symlink_metadata().ok();
    if existing.as_ref().is_some_and(|it| !it.is_file()) {
        return Err(io::Error::other("it is not a regular file. Name one"));
    }
    let mut file = File::create_new(staged)?;
    if let Some(existing) = existing {
        file.set_permissions(existing.permissions())?;
    }
    file.write_all(content.as_bytes())?;
    file.sync_all()
}
