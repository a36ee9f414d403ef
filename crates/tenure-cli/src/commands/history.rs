//! `tenure history`

use std::time::SystemTime;

use jiff::Timestamp;
use tenure::text::Span;
use tenure::{Role, Tenure};

use crate::exit::Outcome;
use crate::options::role;
use crate::options::store::StoreOption;
use crate::report::Reporter;
use crate::table;

pub const EXAMPLES: &str = "\
It shows the last 50 tenures, the newest first, and the last that succeeded however old it is.

Examples:
  tenure history backup
  tenure history backup --json | jq '.[0].outcome'";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The role
    #[arg(value_parser = role::parse)]
    role: Role,

    #[command(flatten)]
    store: StoreOption,
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    reporter.about_role(&args.role);
    let store = args.store.open_existing(reporter)?;
    let tenures = store.map_or(Ok(Vec::new()), |store| store.history(&args.role))?;
    let head = [
        "STARTED", "LASTED", "HOLDER", "SLOT", "OUTCOME", "EXIT", "KEY",
    ];
    reporter.show(&tenures, || table::aligned(head, tenures.iter().map(row)))
}

fn row(tenure: &Tenure) -> [Option<String>; 7] {
    let started = tenure.holder.started_at;
    let end = tenure
        .ended_at
        .or(tenure.outcome.is_none().then(SystemTime::now));
    [
        Timestamp::try_from(started)
            .ok()
            .map(|time| format!("{time:.0}")),
        end.map(|end| Span(end.duration_since(started).unwrap_or_default()).to_string()),
        Some(tenure.holder.to_string()),
        Some(tenure.holder.slot.to_string()),
        Some(match tenure.outcome {
            Some(outcome) if tenure.killed => format!("{outcome} (killed)"),
            Some(outcome) => outcome.to_string(),
            None => "running".into(),
        }),
        tenure.exit_code.map(|code| code.to_string()),
        tenure
            .key
            .as_ref()
            .map(|key| tenure::text::Printable(key).to_string()),
    ]
}
