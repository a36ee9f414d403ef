//! `tenure run`

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use tenure::Pulse;

use crate::exit::{Failure, Outcome};
use crate::inherited;
use crate::options::claim::ClaimOptions;
use crate::report::Reporter;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    claim: ClaimOptions,

    /// The command and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(args: Box<Args>, reporter: &mut Reporter) -> Outcome {
    let (store, claim) = args.claim.prepare(reporter)?;
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    if let Some(tenure) = inherited::enclosing(&store, &args.claim.role)? {
        return Err(Failure::io(
            command.envs(inherited::variables(&store, &tenure)).exec(),
        ));
    }
    let entrypoint = Path::new(&args.command[0]).file_name().unwrap_or_default();
    let mut lease = match claim.entrypoint(entrypoint.to_string_lossy()).acquire() {
        Ok(lease) => lease,
        Err(error) => return args.claim.refused(error),
    };
    command.envs(inherited::variables(&store, &lease.fence()));
    let mut child = command.spawn().map_err(Failure::io)?;
    loop {
        if let Some(status) = child.try_wait().map_err(Failure::io)? {
            let code = status.code().or(status.signal().map(|signal| 128 + signal));
            return Ok(code.unwrap_or(1) as u8);
        }
        std::thread::sleep(Duration::from_millis(2));
        if lease.until_next_pulse().is_zero()
            && let Pulse::Lost(why) = lease.pulse()
        {
            let _ = child.kill();
            return Err(why.into());
        }
    }
}
