//! The process that becomes the command. It is forked while standing by, so a takeover is one `exec`.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::Command;

use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};

use crate::channel::Channel;
use crate::protocol::{Environment, Exit};
use crate::signals::Inherited;
use crate::{Job, os};

/// Where the command gets the witness: above the numbers that scripts use, or at least above 9.
const WITNESS_NUMBERS: [i32; 2] = [100, 10];

/// Waits for the word and executes the command. If that fails, it answers why.
pub fn main(mut watchdog: Channel<Exit, Environment>, job: &Job, inherited: Inherited) -> i32 {
    os::die_with_parent();
    let mut command = command(job);
    let Some(environment) = watchdog.receive() else {
        return 0;
    };
    let error = match watchdog.take_descriptor().map(pass_on).transpose() {
        Ok(_witness) => {
            inherited.restore();
            os::exec(command.envs(environment))
        }
        Err(error) => error,
    };
    watchdog.sender.offer(&Exit::not_executed(&error));
    1
}

pub fn command(job: &Job) -> Command {
    let mut command = Command::new(job.program());
    command.args(job.command.iter().skip(1));
    command
}

/// Moves the witness to a descriptor that the command inherits.
fn pass_on(witness: OwnedFd) -> io::Result<OwnedFd> {
    let moved = WITNESS_NUMBERS
        .into_iter()
        .find_map(|lowest| fcntl_dupfd_cloexec(witness.as_fd(), lowest).ok());
    let witness = moved.unwrap_or(witness);
    fcntl_setfd(&witness, FdFlags::empty())?;
    Ok(witness)
}
