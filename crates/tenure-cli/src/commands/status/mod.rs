//! `tenure status`

mod prometheus;

use std::time::{Duration, SystemTime};

use serde_json::json;
use tenure::{Error, Role, State, Status, Store};

use crate::exit::{self, Outcome};
use crate::options::store::StoreOption;
use crate::options::{duration, role};
use crate::report::{Reporter, print};
use crate::{json, table};

pub const EXAMPLES: &str = "\
Exit codes with a role: 0 held, 3 free or stale, 65 unjudgeable.

Examples:
  tenure status
  tenure status backup --json
  tenure status api --here                       # a container's health check
  tenure status backup --succeeded-within 25h    # for a monitor";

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

    /// Exit with 0 if a tenure has succeeded this recently, and else with 3, whoever holds the role now
    #[arg(long, value_name = "DURATION", requires = "role", conflicts_with = "here", value_parser = duration::long_and_positive)]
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
    let statuses = match (&store, &args.role) {
        (Some(store), Some(role)) => vec![store.status(role)?],
        (Some(store), None) => store.statuses()?,
        (None, role) => role.iter().map(Status::unused).collect(),
    };
    if args.prometheus {
        // A role that cannot be read has no success, and must not take the others' metrics with it.
        let last = |it: &Status| last_success(store.as_ref(), &it.role).ok().flatten();
        let successes = Vec::from_iter(statuses.iter().map(last));
        return print(prometheus::of(&statuses, &successes)).map(|()| 0);
    }
    let Some(status) = args.role.as_ref().and(statuses.first()) else {
        return reporter.show(&statuses, || table::of(&statuses));
    };
    if let Some(limit) = args.succeeded_within {
        let last = last_success(store.as_ref(), &status.role)?;
        return report_success(status, last, limit, reporter);
    }
    reporter.show(status, || table::of(&statuses))?;
    Ok(match status.state {
        State::Held if !args.here => 0,
        _ if args.here && status.is_here(args.or_standby) => 0,
        State::Unjudgeable => exit::UNJUDGEABLE,
        _ => exit::NOT_HELD,
    })
}

fn last_success(store: Option<&Store>, role: &Role) -> Result<Option<SystemTime>, Error> {
    store.map_or(Ok(None), |store| store.last_success(role))
}

fn report_success(
    status: &Status,
    last: Option<SystemTime>,
    limit: Duration,
    reporter: &Reporter,
) -> Outcome {
    let (now, role) = (SystemTime::now(), &status.role);
    let mut fields = json!(status);
    fields["lastSuccess"] = last.map(json::time).into();
    reporter.show(&fields, || match last {
        Some(last) => format!("role '{role}' last succeeded {}", table::ago(last, now)),
        None => format!("role '{role}' has no success on record"),
    })?;
    // A success that a wrong clock has dated years ahead must not silence the monitor until then.
    let distance = |last| now.duration_since(last).unwrap_or_else(|it| it.duration());
    let is_recent = last.is_some_and(|last| distance(last) <= limit);
    Ok(if is_recent { 0 } else { exit::NOT_HELD })
}
