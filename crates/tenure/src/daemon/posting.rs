//! Writes a small file that each holder replaces, also where the fence does not reach: a pid file
//! belongs in `/run`, and the store may be on a server.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use crate::error::Context;
use crate::{Error, Fence};

/// Only a deposed holder takes our file away, and it does so once.
const ATTEMPTS: u32 = 4;

pub(super) fn post(fence: &Fence, path: &Path, content: &str) -> Result<(), Error> {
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
    let mut prefix = OsString::from(".");
    prefix.push(path.file_name().unwrap_or_default());
    prefix.push(".staged-");
    let mut name = prefix.clone();
    name.push(fence.epoch().to_string());
    let staged = Path::new(".").join(path).with_file_name(name);

    let prepared = clear_beside(&staged, &prefix).and_then(|()| stage(&staged, path, content));
    let posted = prepared
        .context("write", path)
        .and_then(|()| fence.check())
        .and_then(|()| fs::rename(&staged, path).context("replace", path));
    if posted.is_err() {
        let _ = fs::remove_file(&staged);
    }
    posted
}

fn clear_beside(staged: &Path, prefix: &OsString) -> io::Result<()> {
    for entry in fs::read_dir(staged.with_file_name("."))? {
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
