//! `tenure prune`

use std::time::Duration;

use serde_json::json;

use crate::exit::Outcome;
use crate::options::duration;
use crate::options::store::StoreOption;
use crate::report::Reporter;

pub const EXAMPLES: &str = "\
It spares roles that are held, stale, paused or waited for. It is safe beside live claims.

Example:
  tenure prune --older-than 30d --dry-run";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Remove the roles that were released at least this long ago
    #[arg(long, value_name = "DURATION", value_parser = duration::long)]
    older_than: Duration,

    /// Also remove roles that have keys from --once, which can then run again
    #[arg(long)]
    forget_keys: bool,

    /// Only say what would be removed
    #[arg(short = 'n', long)]
    dry_run: bool,

    #[command(flatten)]
    store: StoreOption,
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    let store = args.store.open_existing(reporter)?;
    let request = store.map(|store| store.prune(args.older_than).forget_keys(args.forget_keys));
    let roles = request.map_or(Ok(Vec::new()), |request| {
        request.dry_run(args.dry_run).send()
    })?;
    let verb = if args.dry_run {
        "would remove"
    } else {
        "removed"
    };
    let text = match roles.is_empty() {
        true => "there is nothing to remove".into(),
        false => Vec::from_iter(roles.iter().map(|role| format!("{verb} {role}"))).join("\n"),
    };
    reporter.result(json!({"removed": roles, "dryRun": args.dry_run}), text)
}
