//! Writes a small file that each holder replaces, also where the fence does not reach: a pid file
//! belongs in `/run`, and the store may be on a server.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::Path;

use crate::error::{Context, Error};
use crate::lease::fence::Fence;

/// Only a deposed holder takes our file away, and it does so once.
const ATTEMPTS: u32 = 4;

/// A kind of file that may replace only its own kind, so that a mistyped path destroys nothing.
pub(super) struct Kind {
    pub(super) name: &'static str,
    pub(super) recognises: fn(&mut BufReader<File>) -> io::Result<bool>,
}

impl Kind {
    /// Fails if `path` is a file with other content. What else is wrong with it shows at the write.
    pub(super) fn may_replace(&self, path: &Path) -> Result<(), Error> {
        if !path.symlink_metadata().is_ok_and(|it| it.is_file()) {
            return Ok(());
        }
        match self.is_blank_or_recognised(path) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Error::invalid(format!(
                "{} is not {}, so it was left as it is: name another path, or remove that file",
                path.display(),
                self.name
            ))),
            // Its holder has just removed or replaced it.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Err(error) if error.kind() == ErrorKind::StaleNetworkFileHandle => Ok(()),
            Err(error) => Err(Error::io("read", path, error)),
        }
    }

    fn is_blank_or_recognised(&self, path: &Path) -> io::Result<bool> {
        let file = File::open(path)?;
        let length = file.metadata()?.len();
        let mut content = BufReader::new(file);
        let start = content.fill_buf()?;
        let is_blank = start.len() as u64 >= length && start.trim_ascii().is_empty();
        Ok(is_blank || (self.recognises)(&mut content)?)
    }
}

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
    crate::sys::platform::sync(&file)
}
