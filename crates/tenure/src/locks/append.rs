use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Duration;

use crate::error::{Context, Error};

/// Runs `write` on a log of lines, open for appending, while no other thread or process does.
///
/// The log is made if it is missing. If a killed writer left half a line, that is ended first, so
/// that it spoils no other. The lock's record is `.NAME.append-lock` beside the log.
///
/// ```
/// # use std::{io::Write, time::Duration};
/// # let directory = tempfile::tempdir()?;
/// # let ledger = directory.path().join("ledger");
/// tenure::locks::append(&ledger, Duration::from_secs(5), |log| {
///     writeln!(log, "{} paid {}", "Ada", 12)?;
///     log.sync_data() // if it must also survive a power cut
/// })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// [`Error::Held`] after `timeout`, and then `write` has not run. [`Error::Io`] carries its error.
/// A writer that is stopped half way through its claim can add a second to the wait.
pub fn append<T>(
    log: impl AsRef<Path>,
    timeout: Duration,
    write: impl FnOnce(&mut File) -> io::Result<T>,
) -> Result<T, Error> {
    let log = log.as_ref();
    // Every name of the log must lead to one lock.
    let real = open(log).and_then(|_| log.canonicalize());
    let real = real.context("append to", log)?;
    let mut name = OsString::from(".");
    name.push(real.file_name().unwrap_or_default());
    name.push(".append-lock");
    let claim = super::process_lock(real.parent().unwrap_or(&real), &name, "append")?;
    let _lock = claim.wait_for(timeout).acquire()?;
    // Opened again, since it may have been rotated during the wait.
    let written = open(&real).and_then(|mut file| {
        end_torn_line(&mut file)?;
        write(&mut file)
    });
    written.context("append to", log)
}

fn open(log: &Path) -> io::Result<File> {
    let mut options = File::options();
    let file = options.read(true).append(true).create(true).open(log)?;
    let is_regular = file.metadata()?.is_file();
    is_regular
        .then_some(file)
        .ok_or_else(|| io::Error::other("it is not a regular file. Name one"))
}

fn end_torn_line(log: &mut File) -> io::Result<()> {
    let mut last = *b"\n";
    if log.metadata()?.len() > 0 {
        log.seek(SeekFrom::End(-1))?;
        log.read_exact(&mut last)?;
        log.rewind()?;
    }
    match &last {
        b"\n" => Ok(()),
        _ => log.write_all(b"\n"),
    }
}
