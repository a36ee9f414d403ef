//! `tenure completions` and `tenure man`

use std::path::PathBuf;

use clap::Command;
use clap_complete::Shell;
use tenure::Error;

use crate::exit::Outcome;
use crate::report::print;

pub const COMPLETION_EXAMPLES: &str = "\
Examples:
  tenure completions bash > ~/.local/share/bash-completion/completions/tenure
  tenure completions fish > ~/.config/fish/completions/tenure.fish";

pub const MAN_EXAMPLES: &str = "\
Example:
  tenure man ~/.local/share/man/man1 && man tenure-run";

#[derive(Debug, clap::Args)]
pub struct CompletionArgs {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(Debug, clap::Args)]
pub struct ManArgs {
    /// Where to write a page for each command; without it, the main page goes to stdout
    directory: Option<PathBuf>,
}

pub fn completions(args: &CompletionArgs, mut tenure: Command) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut tenure, "tenure", &mut script);
    print(String::from_utf8_lossy(&script).trim_end()).map(|()| 0)
}

pub fn man(args: &ManArgs, tenure: Command) -> Outcome {
    let Some(directory) = &args.directory else {
        let mut page = Vec::new();
        // Writing to memory cannot fail.
        let _ = clap_mangen::Man::new(tenure).render(&mut page);
        return print(String::from_utf8_lossy(&page).trim_end()).map(|()| 0);
    };
    std::fs::create_dir_all(directory)
        .and_then(|()| clap_mangen::generate_to(tenure, directory))
        .map_err(|cause| Error::io("write to", directory, cause))?;
    Ok(0)
}
