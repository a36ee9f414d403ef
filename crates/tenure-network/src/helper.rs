//! Starts a program that gives credentials.

use std::ffi::{CString, OsString};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStringExt;

use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawnp};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::Pid;

/// `streams` replace stdin, stdout and stderr, and the others are inherited.
///
/// `Command` would pass on this thread's blocked signals, with which a script's `wait` or `timeout` hangs.
pub fn spawn<'a>(
    program: &'a str,
    arguments: impl IntoIterator<Item = &'a str>,
    variables: impl IntoIterator<Item = (OsString, OsString)>,
    [stdin, stdout, stderr]: [Option<BorrowedFd<'_>>; 3],
) -> io::Result<Pid> {
    let mut files = PosixSpawnFileActions::init()?;
    // The pipe first, since it may have the number of a stream that was closed.
    for (stream, number) in [(stdout, 1), (stdin, 0), (stderr, 2)] {
        if let Some(stream) = stream {
            files.add_dup2(stream.as_raw_fd(), number)?;
        }
    }
    let mut signals = PosixSpawnAttr::init()?;
    signals.set_sigmask(&SigSet::empty())?;
    signals.set_sigdefault(&Signal::SIGPIPE.into())?;
    signals.set_flags(
        PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF,
    )?;
    let words = [program].into_iter().chain(arguments).map(CString::new);
    let words = words.collect::<Result<Vec<_>, _>>()?;
    let join = |(name, value): (OsString, OsString)| {
        CString::new([name.into_vec(), value.into_vec()].join(&b'='))
    };
    let variables = variables.into_iter().map(join);
    let variables = variables.collect::<Result<Vec<_>, _>>()?;
    Ok(posix_spawnp(
        &words[0], &files, &signals, &words, &variables,
    )?)
}
