//! `tenure status`

mod prometheus;

use std::time::{Duration, SystemTime};

use serde_json::json;
use tenure::internals::{Tally, each_status};
use tenure::text::Span;
use tenure::{Role, State, Status};

use self::prometheus::Metrics;
use crate::exit::{self, Outcome};
use crate::options::store::StoreOption;
use crate::options::{duration, role};
use crate::report::{List, Reporter};
use crate::{json, table};

pub const EXAMPLES: &str = "\
Exit codes with a role: 0 held, 3 free or stale, 65 unjudgeable.

Examples:
  tenure status
  tenure status backup --json
  tenure status api --here                       # a container's health check
  tenure status backup --succeeded-within 25h    # for a monitor
  tenure status --succeeded-within 25h           # names the roles that are overdue";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The role; without one, every role in the store
    #[arg(value_parser = role::parse)]
    role: Option<Role>,

    /// Succeed only if the role is held from this container, or this host outside of any
    #[arg(long, requires = "role")]
    here: bool,

    /// With --here, also succeed for a standby
    #[arg(long, requires = "here")]
    or_standby: bool,

    /// Exit with 0 if a tenure has succeeded this recently, and else with 3, whoever holds the role now; without a role, name those that have not
    #[arg(long, value_name = "DURATION", conflicts_with = "here", value_parser = duration::long_and_positive)]
    succeeded_within: Option<Duration>,

    /// Print metrics in the text format of Prometheus, and exit with 0
    #[arg(long, conflicts_with_all = ["here", "succeeded_within", "json"])]
    prometheus: bool,

    #[command(flatten)]
    store: StoreOption,
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    args.role.iter().for_each(|role| reporter.about_role(role));
    let store = args.store.open_existing(reporter)?;
    let each_batch = |visit: &mut dyn FnMut(Vec<(Status, Tally)>)| {
        let tallies = args.prometheus || args.succeeded_within.is_some();
        let unused = args
            .role
            .iter()
            .map(|role| (Status::unused(role), Tally::default()));
        match &store {
            Some(store) => each_status(store, args.role.as_ref(), tallies, visit),
            None => {
                visit(unused.collect());
                Ok(())
            }
        }
    };
    if args.prometheus {
        let mut metrics = Metrics::default();
        each_batch(&mut |batch| {
            batch
                .iter()
                .for_each(|(status, tally)| metrics.add(status, tally))
        })?;
        return metrics.print().map(|()| 0);
    }
    let (mut code, mut printed) = (0, Ok(()));
    let (mut list, mut has_roles) = (List::new(reporter.json && args.role.is_none()), false);
    each_batch(&mut |mut batch| {
        let text = match args.succeeded_within {
            Some(limit) => {
                // That role is the doctor's, and no job.
                batch.retain(|it| args.role.is_some() || it.0.role.as_str() != "tenure-doctor");
                has_roles |= !batch.is_empty();
                batch.retain(|(_, tally)| {
                    let is_overdue = is_overdue(tally.last_success, limit);
                    code = if is_overdue { exit::NOT_HELD } else { code };
                    is_overdue || args.role.is_some()
                });
                Vec::from_iter(
                    batch
                        .iter()
                        .map(|(status, tally)| success(status, tally.last_success, reporter.json)),
                )
            }
            None => {
                code = batch.first().map_or(0, |it| args.code_for(&it.0));
                let statuses = Vec::from_iter(batch.into_iter().map(|it| it.0));
                match reporter.json {
                    true => statuses.iter().map(json::line).collect(),
                    false if statuses.is_empty() => Vec::new(),
                    false => vec![table::of(&statuses, list.is_empty())],
                }
            }
        };
        if printed.is_ok() {
            printed = list.print(&text);
        }
    })?;
    printed?;
    let if_empty = match args.succeeded_within {
        // A monitor that looks at the wrong store must not stay silent.
        Some(_) if !has_roles => {
            code = exit::NOT_HELD;
            "the store has no role, and so no success on record".into()
        }
        Some(limit) => format!("every role has succeeded within {}", Span(limit)),
        None => table::of(&[], true),
    };
    list.end(&if_empty).map(|()| code)
}

impl Args {
    fn code_for(&self, status: &Status) -> u8 {
        match status.state {
            _ if self.role.is_none() => 0,
            State::Held if !self.here => 0,
            _ if self.here && status.is_here(self.or_standby) => 0,
            State::Unjudgeable => exit::UNJUDGEABLE,
            _ => exit::NOT_HELD,
        }
    }
}

/// A success that a wrong clock has dated years ahead must not silence the monitor until then.
fn is_overdue(last: Option<SystemTime>, limit: Duration) -> bool {
    last.is_none_or(|last| last.elapsed().unwrap_or_else(|it| it.duration()) > limit)
}

fn success(status: &Status, last: Option<SystemTime>, as_json: bool) -> String {
    let role = &status.role;
    match last {
        _ if as_json => {
            let mut fields = json!(status);
            fields["lastSuccess"] = last.map(json::time).into();
            json::line(&fields)
        }
        Some(last) => format!(
            "role '{role}' last succeeded {}",
            table::ago(last, SystemTime::now())
        ),
        None => format!("role '{role}' has no success on record"),
    }
}
