//! Runs a profile's `credential_process`, without a thread.
//!
//! It may take longer than one call has, and so it runs on between calls.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::sync::Mutex;
use std::time::Duration;
use std::{env, thread};

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use tenure::Error;
use tenure::internals::locked;
use tenure_network::helper;

use crate::deadline::Deadline;

const LONGEST_RUN: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: usize = 1 << 20;

#[derive(Debug, Default)]
pub(super) struct Process(Mutex<Option<Run>>);

/// Dropping it ends the process.
struct Run {
    /// `None` once it has been reaped.
    pid: Option<Pid>,
    stdout: io::PipeReader,
    output: Vec<u8>,
    deadline: Deadline,
}

impl Process {
    /// No message quotes the output, which is secret.
    pub(super) fn output_of(
        &self,
        program: &str,
        arguments: &[&str],
        deadline: Deadline,
    ) -> Result<Vec<u8>, Error> {
        let about = |what: &str| format!("its credential_process, {program}, {what}");
        let earlier = locked(&self.0)
            .take()
            .filter(|it| !it.deadline.left().is_zero());
        let run = earlier.map_or_else(|| Run::start(program, arguments), Ok);
        let mut run =
            run.map_err(
                |why| match (why.kind(), about(&format!("cannot be started: {why}"))) {
                    (ErrorKind::WouldBlock | ErrorKind::OutOfMemory, said) => {
                        Error::unverified(said)
                    }
                    (_, said) => Error::denied(said),
                },
            )?;
        loop {
            match run.poll() {
                Ok(true) => return Ok(std::mem::take(&mut run.output)),
                Ok(false) if deadline.left().is_zero() => break,
                Ok(false) => thread::sleep(deadline.left().min(Duration::from_millis(10))),
                Err(why) => return Err(Error::denied(about(&why.to_string()))),
            }
        }
        *locked(&self.0) = Some(run);
        Err(Error::unverified(about("has not finished yet")))
    }
}

impl Run {
    fn start(program: &str, arguments: &[&str]) -> io::Result<Self> {
        let ((stdout, writer), null) = (io::pipe()?, File::open("/dev/null")?);
        rustix::io::ioctl_fionbio(&stdout, true)?;
        let streams = [Some(null.as_fd()), Some(writer.as_fd()), None];
        let pid = helper::spawn(program, arguments.iter().copied(), env::vars_os(), streams)?;
        Ok(Self {
            pid: Some(pid),
            stdout,
            output: Vec::new(),
            deadline: Deadline::after(LONGEST_RUN),
        })
    }

    /// Takes what it has printed, and says whether it has ended.
    fn poll(&mut self) -> io::Result<bool> {
        let ending = self.reap();
        let room = MAX_OUTPUT_BYTES + 1 - self.output.len();
        match (&self.stdout)
            .take(room as u64)
            .read_to_end(&mut self.output)
        {
            Err(why) if why.kind() != ErrorKind::WouldBlock => return Err(why),
            _ if self.output.len() > MAX_OUTPUT_BYTES => {
                return Err(io::Error::other("printed more than the limit of 1 MiB"));
            }
            _ => {}
        }
        match ending {
            Some(WaitStatus::StillAlive) => Ok(false),
            Some(WaitStatus::Exited(_, 0)) => Ok(true),
            // A supervisor reaps all its children, and then only the output can tell.
            None if !self.output.is_empty() => Ok(true),
            _ => Err(io::Error::other("failed")),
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

/// Without the output.
impl std::fmt::Debug for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.pid.fmt(f)
    }
}
