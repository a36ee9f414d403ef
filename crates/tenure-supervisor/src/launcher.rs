//! The process that becomes the command. It is forked while standing by, so a takeover is one `exec`.

use std::process::Command;

use crate::channel::Channel;
use crate::os::{self, Pid};
use crate::protocol::{Environment, Exit};
use crate::signals::Inherited;
use crate::tree_socket::CommandEnd;
use crate::{Job, activation};

/// Waits for the environment and executes the command. If that fails, it answers why.
pub fn main(
    wrapper: Pid,
    mut watchdog: Channel<Exit, Environment>,
    socket: CommandEnd,
    job: &Job,
    inherited: Inherited,
) -> i32 {
    os::die_with_parent();
    let mut command = command(job);
    activation::readdress(&mut command, wrapper);
    let socket = socket.make_inheritable();
    let Some(environment) = watchdog.receive() else {
        return 0;
    };
    let error = match socket {
        Ok(_kept_open) => {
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
