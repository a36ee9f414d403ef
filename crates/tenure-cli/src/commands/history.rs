//! `tenure history`

use std::time::SystemTime;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use tenure::internals::histories;
use tenure::text::{Printable, Span};
use tenure::{Role, Tenure};

use crate::exit::Outcome;
use crate::options::store::StoreOption;
use crate::options::{duration, role};
use crate::report::Reporter;
use crate::table;

pub const EXAMPLES: &str = "\
It shows each role's last 50 tenures, the newest first, and the last that succeeded however old it is.

Examples:
  tenure history backup
  tenure history --since 24h --failed
  tenure history backup --json | jq '.[0].outcome'";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The role; without one, every role in the store
    #[arg(value_parser = role::parse)]
    role: Option<Role>,

    /// Only tenures that lasted into this time: 24h, 2027-01-04 or "2027-01-04 22:00"
    #[arg(long, value_name = "DURATION|TIME", value_parser = moment)]
    since: Option<SystemTime>,

    /// Only tenures that failed, were lost or vanished
    #[arg(long)]
    failed: bool,

    #[command(flatten)]
    store: StoreOption,
}

/// A time without an offset is local.
fn moment(text: &str) -> Result<SystemTime, String> {
    let (text, now) = (text.trim(), SystemTime::now());
    let local = || TimeZone::system().to_timestamp(text.parse::<DateTime>()?);
    match text.parse::<Timestamp>().or_else(|_| local()) {
        Ok(time) => Ok(SystemTime::try_from(time).unwrap_or(SystemTime::UNIX_EPOCH)),
        Err(_) => match duration::long(text.strip_suffix(" ago").unwrap_or(text)) {
            Ok(span) => Ok(now.checked_sub(span).unwrap_or(SystemTime::UNIX_EPOCH)),
            Err(why) => Err(format!("{why}, or give a time like 2027-01-04 22:00")),
        },
    }
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    args.role.iter().for_each(|role| reporter.about_role(role));
    let is_wanted = |it: &Tenure| {
        args.since
            .is_none_or(|since| it.outcome.is_none() || it.last_seen() >= since)
            && (!args.failed || it.outcome.is_some_and(tenure::Outcome::is_failure))
    };
    let tenures = match (args.store.open_existing(reporter)?, &args.role) {
        (Some(store), Some(role)) => store.history(role)?.into_iter().filter(is_wanted).collect(),
        (Some(store), None) => histories(&store, is_wanted)?,
        (None, _) => Vec::new(),
    };
    let head = [
        "ROLE", "STARTED", "LASTED", "HOLDER", "SLOT", "OUTCOME", "EXIT", "KEY",
    ];
    reporter.show(&tenures, || match (&args.role, head) {
        (None, head) => table::aligned(Some(head), tenures.iter().map(row)),
        (Some(_), [_, head @ ..]) => table::aligned(
            Some(head),
            tenures.iter().map(row).map(|[_, rest @ ..]| rest),
        ),
    })
}

fn row(tenure: &Tenure) -> [Option<String>; 8] {
    let started = tenure.holder.started_at;
    let end = tenure
        .ended_at
        .or(tenure.outcome.is_none().then(SystemTime::now));
    [
        Some(tenure.role.to_string()),
        Timestamp::try_from(started)
            .ok()
            .map(|time| format!("{time:.0}")),
        end.map(|end| Span(end.duration_since(started).unwrap_or_default()).to_string()),
        Some(tenure.holder.to_string()),
        Some(tenure.holder.slot.to_string()),
        Some(table::outcome(tenure)),
        tenure.exit_code.map(|code| code.to_string()),
        tenure.key.as_ref().map(|key| Printable(key).to_string()),
    ]
}
