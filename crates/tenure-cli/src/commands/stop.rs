//! `tenure stop`

use std::io::IsTerminal;
use std::time::Duration;

use serde_json::json;
use tenure::internals::{SteppedDown, step_down};
use tenure::{Holder, Role};

use crate::exit::{self, Failure, Outcome};
use crate::json;
use crate::options::duration;
use crate::options::store::StoreOption;
use crate::report::Reporter;

pub const EXAMPLES: &str = "\
The holder hears at its next pulse. The request names one tenure, so it never hits a successor.

Examples:
  tenure stop backup
  tenure run api --wait -- ./api-v2 &  tenure stop api      # a rolling deployment";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The role
    role: Role,

    /// Give up waiting after this long, and exit with 75. The request stands
    #[arg(short = 'w', long, alias = "wait", value_name = "DURATION", value_parser = duration::parse)]
    timeout: Option<Duration>,

    #[command(flatten)]
    store: StoreOption,
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    let role = &args.role;
    reporter.about_role(role);
    let on_request = |reporter: &Reporter, holder: &Holder| {
        if std::io::stderr().is_terminal() {
            reporter.note("waiting", format!("asked {holder} to step down"));
        }
    };
    let limit = args.timeout.unwrap_or(Duration::MAX);
    let ended = match args.store.open_existing(reporter)? {
        Some(store) => step_down(&store, role, limit, |holder| on_request(reporter, holder))?,
        None => SteppedDown::NotHeld,
    };
    let still_held = |holder: &Holder, why| {
        let message = format!("role '{role}' is still held by {holder}: {why}");
        Err(Failure::new("held", exit::HELD, message).with("holder", json::holder(holder)))
    };
    let (outcome, holder, text) = match &ended {
        SteppedDown::NotHeld => ("not-held", None, format!("nobody holds role '{role}'")),
        SteppedDown::Done(it) => ("stopped", Some(it), format!("{it} has stepped down")),
        SteppedDown::Vanished(it) => ("vanished", Some(it), format!("{it} has vanished")),
        SteppedDown::Deaf(holder) => {
            return still_held(
                holder,
                "it is not tenure, and cannot be asked. End its process",
            );
        }
        SteppedDown::TimedOut(holder) => {
            return still_held(holder, "it has been asked, and has not stepped down yet");
        }
    };
    let fields = json!({"outcome": outcome, "holder": holder.map(json::holder)});
    reporter.result(fields, text)
}
