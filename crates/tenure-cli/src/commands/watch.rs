//! `tenure watch`

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use rustix::event::{PollFd, PollFlags, poll};
use serde_json::json;
use tenure::{Error, Role, State, Status};

use crate::exit::Outcome;
use crate::options::store::StoreOption;
use crate::options::{duration, role};
use crate::report::{Reporter, print};
use crate::{json, table};

pub const EXAMPLES: &str = "\
Examples:
  tenure watch
  tenure watch api --json | jq --unbuffered .holder.owner";

/// How often a watch that sleeps looks whether anybody still reads it.
const LOOK_FOR_READER: Duration = Duration::from_secs(2);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The role; without one, every role in the store
    #[arg(value_parser = role::parse)]
    role: Option<Role>,

    /// The least time between looks, and the usual one where the store cannot tell of changes. Of several changes between two, only the last shows
    #[arg(long, value_name = "DURATION", default_value = "200ms", value_parser = duration::positive)]
    interval: Duration,

    #[command(flatten)]
    store: StoreOption,
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    args.role.iter().for_each(|role| reporter.about_role(role));
    let mut unused = args.role.as_ref().map(Status::unused);
    let mut is_shown = false;
    let store = loop {
        if let Some(store) = args.store.open_existing(reporter)? {
            break store;
        }
        is_shown = true;
        unused
            .take()
            .iter()
            .try_for_each(|status| print(line(status, reporter.json)))?;
        if reader_leaves_within(args.interval) {
            return Ok(0);
        }
    };
    let (mut watcher, mut is_away, mut has_worked) =
        (store.watch(args.role.as_ref()), false, false);
    loop {
        match watcher.changes() {
            Ok(mut statuses) => {
                if std::mem::take(&mut is_shown) {
                    statuses.retain(|status| *status != Status::unused(&status.role));
                }
                (is_away, has_worked) = (false, true);
                statuses
                    .iter()
                    .try_for_each(|status| print(line(status, reporter.json)))?;
            }
            Err(away) if has_worked || matches!(away, Error::Unverified { .. }) => {
                if !std::mem::replace(&mut is_away, true) {
                    reporter.note("unverified", away);
                }
            }
            Err(error) => return Err(error.into()),
        }
        let mut rest = args.interval;
        loop {
            if reader_leaves_within(std::mem::take(&mut rest)) {
                return Ok(0);
            }
            if watcher.wait(Duration::ZERO) || watcher.wait(LOOK_FOR_READER) {
                break;
            }
        }
    }
}

fn line(status: &Status, as_json: bool) -> String {
    let now = SystemTime::now();
    if as_json {
        let mut fields = json!(status);
        fields["at"] = json::time(now).into();
        return json::line(&fields);
    }
    let (time, role, state) = (
        Timestamp::try_from(now).unwrap_or_default(),
        &status.role,
        table::state(status.state),
    );
    let paused = status
        .paused
        .as_ref()
        .map(|pause| format!(" (paused: {})", table::about(pause, now)));
    let holders = Vec::from_iter(status.holders.iter().map(ToString::to_string));
    let what = match status.state {
        State::Held => format!(" by {}", holders.join(", ")),
        _ => format!(": {}", table::why(status)),
    };
    format!(
        "{time:.0} {role} {state}{what}{}",
        paused.unwrap_or_default()
    )
}

/// Waits, unless the pipe on stdout is closed, as `head` does.
fn reader_leaves_within(interval: Duration) -> bool {
    let stdout = std::io::stdout();
    let mut polled = [PollFd::new(&stdout, PollFlags::empty())];
    poll(&mut polled, interval.try_into().ok().as_ref()) == Ok(1)
}
