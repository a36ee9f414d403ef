//! `tenure release`

use std::io::IsTerminal;

use serde_json::json;
use tenure::Role;
use tenure::internals::{ROLE, suggestion, turn};

use crate::exit::Outcome;
use crate::options::claim::announce_wait;
use crate::options::role;
use crate::options::store::StoreOption;
use crate::report::Reporter;

/// The tokens of the tenures that an `acquire` has only joined, so that its `release` ends nothing.
pub const JOINED: &str = "TENURE_JOINED";

pub const EXAMPLES: &str = "\
It first waits for the runs that have joined the turn. If the turn is over, it exits with 76.

Example:
  eval \"$(tenure acquire db --for 10m)\" && ./migrate; tenure release";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The turn's role
    #[arg(value_parser = role::parse, env = ROLE, hide_env_values = true)]
    role: Role,

    #[command(flatten)]
    store: StoreOption,
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    reporter.about_role(&args.role);
    let store = args.store.open_inherited(reporter)?;
    let tenure = turn::inherited(&store, &args.role)?;
    let joined = std::env::var(JOINED).unwrap_or_default();
    let outcome = if joined.split_whitespace().any(|it| it == tenure.token()) {
        if !reporter.json && std::io::stderr().is_terminal() {
            let force = suggestion::command("stop", &args.role, &["--force"], store.location());
            let why = "the last `acquire` here only joined this tenure, so it goes on";
            reporter.note(
                "warning",
                format!("{why}. If nobody else will release it, use {force}"),
            );
        }
        tenure.check().map(|()| "joined")?
    } else {
        let waiting = reporter.clone();
        turn::release(&store, &tenure, move |run| announce_wait(&waiting, run))
            .map(|()| "released")?
    };
    match reporter.json {
        true => reporter.result(json!({"outcome": outcome}), String::new()),
        false => Ok(0),
    }
}
