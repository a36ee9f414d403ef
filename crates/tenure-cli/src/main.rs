//! The `tenure` command.

mod args;
mod commands;
mod entrypoint;
mod exit;
mod inherited;
mod json;
mod options;
mod passwords;
mod report;
mod slips;
mod table;
mod verbose;

use std::process::ExitCode;

use clap::CommandFactory;
use tenure_supervisor::OneThread;

use args::{Cli, Command};
use report::Reporter;

fn main() -> ExitCode {
    let one_thread = OneThread::at_start_of_main();
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    tenure_supervisor::keep_to_built_in_name_services(&one_thread);
    tenure_supervisor::keep_to_one_heap(&one_thread);
    let cli = match Cli::read() {
        Ok(cli) => cli,
        Err(code) => return code.into(),
    };
    tenure_supervisor::edit_arguments(&one_thread, passwords::hide);
    let mut reporter = Reporter::new(cli.json);
    if cli.verbose {
        verbose::start(&reporter);
    }
    let outcome = match cli.command {
        Command::Run(mut args) => args
            .claim
            .settle(&mut reporter)
            .and_then(|()| commands::run::run(one_thread, args, &mut reporter)),
        Command::Status(args) => commands::status::run(&args, &mut reporter),
        Command::Check(args) => commands::check::run(&args, &mut reporter),
        Command::Write(args) => commands::write::run(&args, &mut reporter),
        Command::Hold(mut args) => args
            .claim
            .settle(&mut reporter)
            .and_then(|()| commands::hold::run(&args, &mut reporter)),
        Command::Acquire(args) => commands::acquire::run(args, &mut reporter),
        Command::Release(args) => commands::release::run(&args, &mut reporter),
        Command::Pause(args) => commands::pause::pause(&args, &mut reporter),
        Command::Resume(args) => commands::pause::resume(&args, &mut reporter),
        Command::History(args) => commands::history::run(&args, &mut reporter),
        Command::Forget(args) => commands::forget::run(&args, &mut reporter),
        Command::Prune(args) => commands::prune::run(&args, &mut reporter),
        Command::Watch(args) => commands::watch::run(&args, &mut reporter),
        Command::Stop(args) => commands::stop::run(&args, &mut reporter),
        Command::Repair(args) => commands::repair::run(&args, &mut reporter),
        Command::Doctor(args) => commands::doctor::run(&args, &mut reporter),
        Command::Completions(args) => commands::manuals::completions(&args, Cli::command()),
        Command::Man(args) => commands::manuals::man(&args, Cli::command()),
    };
    outcome
        .unwrap_or_else(|failure| reporter.fail(&failure))
        .into()
}
