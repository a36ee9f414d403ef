//! `tenure write`

use std::path::PathBuf;

use crate::exit::Outcome;
use crate::inherited;
use crate::report::Reporter;

pub const EXAMPLES: &str = "\
All of stdin up to its end is written, also when the program before the pipe has failed.

Example:
  ./make-report > report.new && tenure write /srv/data/report < report.new";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The file to replace; it must be on the same mount as the store
    path: PathBuf,
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    inherited::fence(reporter)?.write(&args.path, std::io::stdin().lock())?;
    Ok(0)
}
