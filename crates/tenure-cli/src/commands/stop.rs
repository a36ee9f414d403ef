//! `tenure stop`

use std::io::IsTerminal;
use std::time::Duration;

use serde_json::json;
use tenure::{Holder, Role, Stopped, Store, internals};

use crate::exit::{self, Failure, Outcome};
use crate::options::store::StoreOption;
use crate::options::{duration, role};
use crate::report::Reporter;

pub const EXAMPLES: &str = "\
The request names one tenure, so it never hits a successor. With several slots, it asks every holder.

Examples:
  tenure stop backup
  tenure run api --wait -- ./api-v2 &  tenure stop api      # a rolling deployment
  tenure stop api --to ada@green                            # a chosen successor
  tenure stop deploy --standby ci-1742                      # cancels a waiting job";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The role
    #[arg(value_parser = role::parse)]
    role: Role,

    /// Hand over to the standby with this owner; if there is none, ask nobody
    #[arg(long, value_name = "OWNER")]
    to: Option<String>,

    /// Make the standbys with this owner leave, and spare the holder
    #[arg(long, value_name = "OWNER", conflicts_with_all = ["to", "slot", "force"])]
    standby: Option<String>,

    /// End a turn from `acquire` without waiting for its release, although its steps may still be at work
    #[arg(long)]
    force: bool,

    /// Ask only the holder of this slot
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u16).range(..1000))]
    slot: Option<u16>,

    /// Give up waiting after this long, and exit with 75. The request stands
    #[arg(short = 'w', long, value_name = "DURATION", value_parser = duration::parse)]
    timeout: Option<Duration>,

    #[command(flatten)]
    store: StoreOption,
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    let role = &args.role;
    reporter.about_role(role);
    let stopped = match (
        args.store.open_existing(reporter)?,
        args.to.as_ref().or(args.standby.as_ref()),
    ) {
        (Some(store), _) => ask(&store, args, reporter.clone())?,
        (None, None) => Vec::new(),
        (None, Some(_)) => {
            return Err(Failure::usage(format!(
                "nobody stands by for role '{role}'"
            )));
        }
    };
    let (mut lines, mut each) = (Vec::new(), Vec::new());
    for (holder, stopped) in &stopped {
        let still_held = |why| {
            let message = format!("role '{role}' is still held by {holder}: {why}");
            Failure::new("held", exit::HELD, message).with("holder", json!(holder))
        };
        let (outcome, text) = match stopped {
            Stopped::SteppedDown => ("stopped", "has stepped down"),
            Stopped::Killed => (
                "stopped",
                "did not end when it was asked to, and was killed",
            ),
            Stopped::Vanished => ("vanished", "has vanished"),
            Stopped::Forced => ("stopped", "has had its turn ended"),
            Stopped::Cancelled => ("cancelled", "waits no more"),
            Stopped::CannotBeAsked => {
                return Err(still_held(
                    "it is not tenure, and cannot be asked. End its process",
                ));
            }
            _ => {
                return Err(still_held(
                    "it has been asked, and has not stepped down yet",
                ));
            }
        };
        lines.push(format!("{holder} {text}"));
        each.push(
            json!({"outcome": outcome, "holder": holder, "killed": *stopped == Stopped::Killed}),
        );
    }
    let nobody = || json!({"outcome": "not-held", "holder": null, "killed": false});
    let mut fields = each.first().cloned().unwrap_or_else(nobody);
    fields["stopped"] = each.into();
    if lines.is_empty() {
        let slot = args
            .slot
            .map(|slot| format!("slot {slot} of "))
            .unwrap_or_default();
        lines.push(match &args.to {
            Some(_) => format!("no holder of role '{role}' is in that standby's way"),
            None => format!("nobody holds {slot}role '{role}'"),
        });
    }
    reporter.result(fields, lines.join("\n"))
}

fn ask(
    store: &Store,
    args: &Args,
    reporter: Reporter,
) -> Result<Vec<(Holder, Stopped)>, tenure::Error> {
    let mut request = store
        .stop(&args.role)
        .wait_for(args.timeout.unwrap_or(Duration::MAX));
    if let Some(slot) = args.slot {
        request = request.slot(slot);
    }
    if let Some(owner) = &args.to {
        request = request.to(owner);
    }
    if let Some(owner) = &args.standby {
        request = request.standby(owner);
    }
    let is_forced = args.force;
    let tell = move |holder: &Holder| {
        if internals::is_turn(holder) && !is_forced {
            let until =
                "it is released or runs out, since its steps may be at work. --force ends it now";
            reporter.note(
                "waiting",
                format!("the turn of {holder} keeps the role until {until}"),
            );
        } else if std::io::stderr().is_terminal() {
            reporter.note("waiting", format!("asked {holder} to step down"));
        }
    };
    if is_forced { request.force() } else { request }
        .on_request(tell)
        .send()
}
