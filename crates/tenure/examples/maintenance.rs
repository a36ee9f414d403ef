//! Runs a command under the role `database`. The command may be this program again.
//!
//! `cargo run --example maintenance -- DIRECTORY REASON COMMAND [ARG]...`

use std::error::Error;
use std::process::Command;

use tenure::locks::Maintenance;
use tenure::{Role, Store};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [directory, reason, program, rest @ ..] = arguments.as_slice() else {
        return Err("give a directory, a reason and a command".into());
    };
    let claim = Store::directory(directory)?.claim(&Role::new("database")?);
    let maintenance = Maintenance::begin(claim, reason)?;
    let how = match maintenance.is_inherited() {
        true => "inherited",
        false => "claimed",
    };
    println!("{how} {}", maintenance.fence().epoch());

    let mut command = Command::new(program);
    let status = maintenance.share_with(command.args(rest)).status()?;
    maintenance.fence().check()?;
    maintenance.release()?;
    Ok(status.success().then_some(()).ok_or(status.to_string())?)
}
