//! `tenure repair`

use std::time::Duration;

use serde_json::json;
use tenure::text::{Printable, Span};
use tenure::{Repair, Role, State, Status, Timing};

use crate::exit::{self, Failure, Outcome};
use crate::options::store::StoreOption;
use crate::options::{duration, role};
use crate::report::Reporter;

pub const EXAMPLES: &str = "\
Example:
  tenure repair backup --ttl 10s";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The role
    #[arg(value_parser = role::parse)]
    role: Role,

    /// The TTL that the role's holders use: the record must stay unchanged for this long
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = duration::parse)]
    ttl: Duration,

    #[command(flatten)]
    store: StoreOption,
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    let (role, timing) = (&args.role, Timing::from_ttl(args.ttl)?);
    reporter.about_role(role);
    let repaired = match args.store.open_existing(reporter)? {
        None => Repair::Healthy(Status::unused(role).into()),
        Some(store) => store.repair(role, timing.ttl(), |watch| {
            let watch = Span(watch);
            let message = format!("watching for {watch} (--ttl), to be sure that nobody pulses");
            reporter.note("waiting", message);
        })?,
    };
    match repaired {
        Repair::Replaced(copy) => reporter.result(
            json!({"outcome": "repaired", "copy": copy}),
            format!(
                "role '{role}' is free; the damaged record is kept in {}",
                Printable(&copy)
            ),
        ),
        Repair::Healthy(status) => {
            let (state, why) = (status.state, Printable(&status.why));
            let message = format!("there is nothing to repair: role '{role}' is {state} ({why})");
            Err(match state {
                State::Held => Failure::new("held", exit::HELD, message),
                _ => Failure::usage(message),
            })
        }
    }
}
