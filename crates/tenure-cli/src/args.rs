//! The top of the command line. Each command's own arguments are beside its code.

use clap::{Parser, Subcommand};

use crate::commands::{run, status, write};
use crate::exit::{self, Failure};
use crate::report::Reporter;

/// One live process per role, across processes, containers and virtual machines.
#[derive(Debug, Parser)]
#[command(name = "tenure", version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,

    /// Print JSON: reports on stdout, and tenure's own messages on stderr, one object a line
    #[arg(long, global = true, display_order = 900)]
    pub json: bool,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Run a command as the role's only holder
    Run(Box<run::Args>),
    /// Show who holds what; never writes
    Status(status::Args),
    /// Inside a run: succeed only if this tenure is still current
    Check,
    /// Inside a run: make stdin the whole of a file, only if this tenure is still current
    Write(write::Args),
}

impl Cli {
    /// Parses the arguments, or prints help or a usage error and gives the exit code.
    pub fn read() -> Result<Self, u8> {
        Self::try_parse().map_err(|error| {
            let mut own_arguments = std::env::args_os().take_while(|word| word != "--");
            if error.use_stderr() && own_arguments.any(|word| word == "--json") {
                let message = error.render().to_string();
                return Reporter::new(true).fail(&Failure::usage(message.trim()));
            }
            let _ = error.print();
            if error.use_stderr() { exit::USAGE } else { 0 }
        })
    }
}
