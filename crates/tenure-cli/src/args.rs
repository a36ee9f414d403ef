//! The top of the command line. Each command's own arguments are beside its code.

use clap::error::{ContextKind, ContextValue};
use clap::{Parser, Subcommand};

use crate::commands::{check, doctor, hold, manuals, repair, run, status, stop, watch, write};
use crate::exit::{self, Failure};
use crate::report::Reporter;

const EXAMPLES: &str = "\
Examples:
  tenure run backup -- ./backup.sh      # runs it, or says who holds the role
  tenure run api --wait -- ./api        # stands by, and takes over
  tenure status";

/// One live process per role, across processes, containers and virtual machines.
#[derive(Debug, Parser)]
#[command(name = "tenure", version, max_term_width = 100, after_help = EXAMPLES)]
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
    #[command(after_help = run::EXAMPLES)]
    #[command(override_usage = "tenure run <ROLE> [OPTIONS] -- <COMMAND> [ARG]...")]
    Run(Box<run::Args>),
    /// Show who holds what; never writes
    #[command(after_help = status::EXAMPLES)]
    Status(status::Args),
    /// Inside a run: succeed only if this tenure is still current; with a role, only inside that role
    #[command(after_help = check::EXAMPLES)]
    Check(check::Args),
    /// Inside a run: make stdin the whole of a file, only if this tenure is still current
    #[command(after_help = write::EXAMPLES)]
    Write(write::Args),
    /// Hold a role until stdin closes, with JSON events on stdout
    #[command(after_help = hold::EXAMPLES)]
    Hold(Box<hold::Args>),
    /// Follow changes of holder
    #[command(after_help = watch::EXAMPLES)]
    Watch(watch::Args),
    /// Ask the holder to step down, and wait until it has
    #[command(after_help = stop::EXAMPLES)]
    Stop(stop::Args),
    /// Replace an unjudgeable record, keeping a copy
    #[command(after_help = repair::EXAMPLES)]
    Repair(repair::Args),
    /// Say whether a store is fit, and whether both sides of a mount see the same one
    #[command(after_help = doctor::EXAMPLES)]
    Doctor(doctor::Args),
    /// Print a shell's completion script
    #[command(after_help = manuals::COMPLETION_EXAMPLES)]
    Completions(manuals::CompletionArgs),
    /// Write the man pages
    #[command(after_help = manuals::MAN_EXAMPLES)]
    Man(manuals::ManArgs),
}

impl Cli {
    /// Parses the arguments, or prints help or a usage error and gives the exit code.
    pub fn read() -> Result<Self, u8> {
        Self::try_parse().map_err(|mut error| {
            // clap would advise a `--` before the unknown flag, which makes that the command.
            if error.remove(ContextKind::Suggested).is_some()
                && std::env::args_os().any(|word| word == "run")
            {
                let tip = "the command, with its own flags, goes after `--`";
                error.insert(
                    ContextKind::Suggested,
                    ContextValue::StyledStrs(vec![tip.into()]),
                );
            }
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
