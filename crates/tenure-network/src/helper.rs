//! Runs a program that gives credentials, without a thread.

use std::ffi::{CString, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawnp};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

/// It may have a login of its own to do.
pub const LONGEST_RUN: Duration = Duration::from_secs(60);

/// Dropping it ends the process. It has no `Debug`, since its output is secret.
pub struct Run {
    /// `None` once it has been reaped.
    pid: Option<Pid>,
    stdout: io::PipeReader,
    /// What it has printed.
    pub output: Vec<u8>,
}

impl Run {
    /// Waits for up to `limit`. If it has ended by then, says whether it has succeeded.
    pub fn wait(&mut self, limit: Duration, most_mib: usize) -> io::Result<Option<bool>> {
        let began = Instant::now();
        loop {
            let (ending, room) = (self.reap(), (most_mib << 20) + 1 - self.output.len());
            match (
                (&self.stdout)
                    .take(room as u64)
                    .read_to_end(&mut self.output),
                ending,
            ) {
                (Err(why), _) if why.kind() != ErrorKind::WouldBlock => return Err(why),
                _ if self.output.len() > most_mib << 20 => {
                    return Err(io::Error::other(format!(
                        "its output is larger than {most_mib} MiB"
                    )));
                }
                (_, Some(WaitStatus::StillAlive)) if began.elapsed() >= limit => return Ok(None),
                (_, Some(WaitStatus::StillAlive)) => std::thread::sleep(Duration::from_millis(2)),
                (_, Some(ending)) => return Ok(Some(matches!(ending, WaitStatus::Exited(_, 0)))),
                // A supervisor reaps all its children, and then only the output can tell.
                (_, None) => return Ok(Some(!self.output.is_empty())),
            }
        }
    }

    fn reap(&mut self) -> Option<WaitStatus> {
        let status = waitpid(self.pid?, Some(WaitPidFlag::WNOHANG)).ok();
        self.pid.take_if(|_| status != Some(WaitStatus::StillAlive));
        status
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.reap();
        if let Some(pid) = self.pid {
            let _ = kill(pid, Signal::SIGKILL).and_then(|()| waitpid(pid, None));
        }
    }
}

/// In place of a stream that it does not share with us, it gets `/dev/null`.
///
/// `Command` would pass on this thread's blocked signals, with which a script's `wait` or `timeout` hangs.
pub fn start<'a>(
    program: &'a str,
    arguments: impl IntoIterator<Item = &'a str>,
    variables: impl IntoIterator<Item = (OsString, OsString)>,
    [shares_stdin, shares_stderr]: [bool; 2],
) -> io::Result<Run> {
    let ((stdout, writer), mut files) = (io::pipe()?, PosixSpawnFileActions::init()?);
    let null = File::options().read(true).write(true).open("/dev/null")?;
    fcntl(&stdout, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    // The pipe first, since it may have the number of a stream that was closed.
    files.add_dup2(writer.as_raw_fd(), 1)?;
    for (_, number) in [(shares_stdin, 0), (shares_stderr, 2)]
        .into_iter()
        .filter(|it| !it.0)
    {
        files.add_dup2(null.as_raw_fd(), number)?;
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
    let pid = posix_spawnp(&words[0], &files, &signals, &words, &variables)?;
    Ok(Run {
        pid: Some(pid),
        stdout,
        output: Vec::new(),
    })
}
