//! What a service manager hands to the process that it starts, which is meant for the command.

use std::env;
use std::process::Command;

use crate::os::{self, Pid};

/// Each holds the pid of the one process that it and its companions are meant for.
const PID_VARIABLES: [&str; 3] = ["LISTEN_PID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID"];
const UNIQUE_ID: &str = "LISTEN_PIDFDID";
const FIRST_PASSED_DESCRIPTOR: i32 = 3;

/// Makes the variables that name the wrapper name this process, which is about to become `command`.
pub fn readdress(command: &mut Command, wrapper: Pid) {
    let own = rustix::process::getpid();
    for name in PID_VARIABLES {
        if number(name) == Some(wrapper.as_raw_pid()) {
            command.env(name, own.to_string());
        }
    }
    if number(UNIQUE_ID).is_some_and(|id| os::unique_id(wrapper) == Some(id))
        && let Some(id) = os::unique_id(own)
    {
        command.env(UNIQUE_ID, id.to_string());
    }
}

/// Closes the passed sockets in one of tenure's own processes, so that they close when the command closes them.
pub fn close_passed_descriptors(wrapper: Pid) {
    if number("LISTEN_PID") == Some(wrapper.as_raw_pid()) {
        let passed = (FIRST_PASSED_DESCRIPTOR..).take(number("LISTEN_FDS").unwrap_or(0));
        passed
            .take_while(|number| os::close_inherited(*number))
            .for_each(drop);
    }
}

fn number<T: std::str::FromStr>(name: &str) -> Option<T> {
    env::var(name).ok()?.trim().parse().ok()
}
