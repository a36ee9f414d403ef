//! `tenure watch`

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use rustix::event::{PollFd, PollFlags, poll};
use tenure::internals::{self, Clock, SystemClock};
use tenure::{Error, Role, State, Status, Store};

use crate::exit::Outcome;
use crate::options::duration;
use crate::options::store::StoreOption;
use crate::report::{Reporter, print};
use crate::{json, table};

pub const EXAMPLES: &str = "\
Examples:
  tenure watch
  tenure watch api --json | jq --unbuffered .holder.owner";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The role; without one, every role in the store
    role: Option<Role>,

    /// The time between looks. Of several changes between two, only the last shows
    #[arg(long, value_name = "DURATION", default_value = "200ms", value_parser = duration::positive)]
    interval: Duration,

    #[command(flatten)]
    store: StoreOption,
}

/// What must differ for a status to be news.
type Gist = (State, Option<(SystemTime, Option<u64>, String)>);

fn gist(status: &Status) -> Gist {
    let last = status.holder.as_ref().or(status.released_by.as_ref());
    let tenure = last.map(|it| (it.started_at, it.epoch, it.owner.clone()));
    (status.state, tenure)
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    args.role.iter().for_each(|role| reporter.about_role(role));
    let (mut store, mut shown, mut is_away) = (None, BTreeMap::new(), false);
    loop {
        if store.is_none() {
            store = args.store.open_existing(reporter)?;
        }
        match look(store.as_ref(), args.role.as_ref(), &shown) {
            Ok(statuses) => {
                is_away = false;
                for status in statuses.values() {
                    if shown.insert(status.role.clone(), gist(status)) != Some(gist(status)) {
                        print(line(status, reporter.json))?;
                    }
                }
            }
            Err(away @ Error::Unverified { .. }) => {
                if !std::mem::replace(&mut is_away, true) {
                    reporter.note("unverified", away);
                }
            }
            Err(error) => return Err(error.into()),
        }
        if reader_leaves_within(args.interval) {
            return Ok(0);
        }
    }
}

/// A role that was shown, and whose record has gone since, is free.
fn look(
    store: Option<&Store>,
    role: Option<&Role>,
    shown: &BTreeMap<Role, Gist>,
) -> Result<BTreeMap<Role, Status>, Error> {
    let found = match (store, role) {
        (Some(store), Some(role)) => vec![store.status(role)?],
        (Some(store), None) => store.statuses()?,
        (None, _) => Vec::new(),
    };
    let all = shown.keys().chain(role).map(internals::vacant).chain(found);
    Ok(all.map(|status| (status.role.clone(), status)).collect())
}

fn line(status: &Status, as_json: bool) -> String {
    let now = SystemClock.wall();
    if as_json {
        let mut fields = json::status(status);
        fields["at"] = format!("{now:.3}").into();
        return json::line(&fields);
    }
    let (role, state) = (&status.role, table::state(status.state));
    match &status.holder {
        Some(holder) if status.state == State::Held => {
            format!("{now:.0} {role} {state} by {holder}")
        }
        _ => format!("{now:.0} {role} {state}: {}", table::why(status)),
    }
}

/// Waits, unless the pipe on stdout is closed, as `head` does.
fn reader_leaves_within(interval: Duration) -> bool {
    let stdout = std::io::stdout();
    let mut polled = [PollFd::new(&stdout, PollFlags::empty())];
    poll(&mut polled, interval.try_into().ok().as_ref()) == Ok(1)
}
