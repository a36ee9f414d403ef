//! The top of the command line. Each command's own arguments are beside its code.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Parser, Subcommand};
use tenure::text::Printable;

use crate::commands::{
    acquire, check, doctor, forget, history, hold, manuals, pause, prune, release, repair, run,
    status, stop, watch, write,
};
use crate::exit::{self, Failure};
use crate::report::Reporter;
use crate::slips;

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

    /// Print JSON
    ///
    /// Reports go to stdout, and tenure's own messages to stderr, one object a line
    #[arg(long, global = true, display_order = 900)]
    pub json: bool,

    /// Tell each step on stderr
    #[arg(short, long, global = true, display_order = 901)]
    pub verbose: bool,
}

// Only the arguments of the command that is run are built.
#[derive(Debug, Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run a command as the role's only holder
    #[command(after_help = run::SHORT_EXAMPLE, after_long_help = run::EXAMPLES)]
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
    /// Take a role for a while, for several commands of a script
    #[command(after_help = acquire::EXAMPLES)]
    Acquire(Box<acquire::Args>),
    /// End the turn that `acquire` has taken
    #[command(after_help = release::EXAMPLES)]
    Release(release::Args),
    /// Follow changes of holder
    #[command(after_help = watch::EXAMPLES)]
    Watch(watch::Args),
    /// Ask the holder to step down, and wait until it has
    #[command(after_help = stop::EXAMPLES)]
    Stop(stop::Args),
    /// Let no new tenure of a role begin
    #[command(after_help = pause::PAUSE_EXAMPLES)]
    Pause(pause::PauseArgs),
    /// End a pause
    #[command(after_help = pause::RESUME_EXAMPLES)]
    Resume(pause::ResumeArgs),
    /// Show recent tenures, and how each ended
    #[command(after_help = history::EXAMPLES)]
    History(history::Args),
    /// Let a key from --once run again
    #[command(after_help = forget::EXAMPLES)]
    Forget(forget::Args),
    /// Remove roles that have been free for long
    #[command(after_help = prune::EXAMPLES)]
    Prune(prune::Args),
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
            let words = slips::own_words();
            escape_values(&mut error);
            let unknown = error
                .get(ContextKind::InvalidArg)
                .or(error.get(ContextKind::InvalidSubcommand));
            let is_unknown = matches!(
                error.kind(),
                ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand
            );
            let is_typo = error.get(ContextKind::SuggestedArg).is_some();
            let tip = unknown
                .filter(|_| is_unknown)
                .and_then(|it| slips::tip(&words, &it.to_string()));
            // clap would advise a `--` before the unknown flag, which makes that the command.
            error.remove(ContextKind::Suggested);
            if let Some(tip) = tip.filter(|tip| !is_typo || !tip.contains("`--`")) {
                error.insert(
                    ContextKind::Suggested,
                    ContextValue::StyledStrs(vec![tip.into()]),
                );
            }
            if error.use_stderr() && words.iter().any(|word| word == "--json") {
                let message = error.render().to_string();
                return Reporter::new(true).fail(&Failure::usage(message.trim()));
            }
            if error.use_stderr()
                && words
                    .iter()
                    .find(|it| !it.starts_with('-'))
                    .is_some_and(|it| it == "acquire")
            {
                acquire::make_eval_fail(exit::USAGE, false);
            }
            let _ = error.print();
            if error.use_stderr() { exit::USAGE } else { 0 }
        })
    }
}

/// clap repeats what it rejects, and a terminal would act on that.
fn escape_values(error: &mut clap::Error) {
    let escaped = error.context().filter_map(|(kind, value)| match value {
        ContextValue::String(text) => Some((kind, Printable(text).to_string())),
        _ => None,
    });
    for (kind, text) in Vec::from_iter(escaped) {
        error.insert(kind, ContextValue::String(text));
    }
}
