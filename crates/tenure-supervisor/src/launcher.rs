//! The process that becomes the command. It is forked while standing by, so a takeover is one `exec`.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::Job;
use crate::os::channel::Channel;
use crate::os::signals::Inherited;
use crate::os::tree_socket::CommandEnd;
use crate::os::{self, Pid, activation};
use crate::program::ProgramFile;
use crate::protocol::{Environment, Exit};

/// The kernel reads no more of a `#!` line.
const SHEBANG_BYTES: u64 = 256;

/// From the launcher to the watchdog.
#[derive(Deserialize, Serialize)]
pub enum Launch {
    Found(ProgramFile),
    Failed(Exit),
}

/// Waits for the environment and executes the command. If that fails, it answers why.
pub fn main(
    wrapper: Pid,
    mut watchdog: Channel<Launch, Environment>,
    socket: CommandEnd,
    job: &Job,
    inherited: Inherited,
) -> i32 {
    os::die_with_parent();
    let mut command = command(job);
    activation::readdress(&mut command, wrapper);
    let socket = socket.make_inheritable();
    // Here, because this process has time to spare, and the watchdog must not wait for a file.
    if let Some(file) = program_file(job.program()) {
        watchdog.sender.offer(&Launch::Found(file));
    }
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
    watchdog
        .sender
        .offer(&Launch::Failed(Exit::not_executed(&error)));
    1
}

pub fn command(job: &Job) -> Command {
    let mut command = Command::new(job.program());
    command.args(job.command.iter().skip(1));
    command
}

fn program_file(program: &OsStr) -> Option<ProgramFile> {
    let is_executable = |path: &PathBuf| os::is_program(path);
    let path = match program.as_encoded_bytes().contains(&b'/') {
        true => Some(Path::new(program).to_owned()).filter(is_executable)?,
        false => std::env::split_paths(&std::env::var_os("PATH")?)
            .map(|directory| directory.join(program))
            .find(is_executable)?,
    };
    let mut head = Vec::with_capacity(SHEBANG_BYTES as usize);
    // A file that cannot be read is no script.
    let _ = File::open(&path).and_then(|file| file.take(SHEBANG_BYTES).read_to_end(&mut head));
    let shebang = String::from_utf8_lossy(head.strip_prefix(b"#!").unwrap_or_default());
    let shebang = shebang
        .lines()
        .next()
        .unwrap_or_default()
        .split_whitespace();
    Some(ProgramFile {
        name: path
            .canonicalize()
            .ok()?
            .file_name()?
            .to_string_lossy()
            .into(),
        shebang: Vec::from_iter(shebang.map(String::from)),
    })
}
