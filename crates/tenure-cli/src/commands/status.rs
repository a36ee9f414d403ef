//! `tenure status`

use serde_json::Value;
use tenure::internals::{self, Environment};
use tenure::{Holder, Role, State};

use crate::exit::{self, Outcome};
use crate::options::store::StoreOption;
use crate::report::{Reporter, print};
use crate::{json, table};

pub const EXAMPLES: &str = "\
Exit codes with a role: 0 held, 3 free or stale, 65 unjudgeable.

Examples:
  tenure status
  tenure status backup --json
  tenure status api --here      # a container's health check";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The role; without one, every role in the store
    role: Option<Role>,

    /// Succeed only if the role is held from this host name
    #[arg(long, requires = "role")]
    here: bool,

    #[command(flatten)]
    store: StoreOption,
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    args.role.iter().for_each(|role| reporter.about_role(role));
    let store = args.store.open_existing(reporter)?;
    let Some(role) = &args.role else {
        let statuses = store.map_or(Ok(Vec::new()), |store| store.statuses())?;
        print(match reporter.json {
            true => json::line(&Value::from_iter(statuses.iter().map(json::status))),
            false => table::of(&statuses),
        })?;
        return Ok(0);
    };
    let status = store.map_or(Ok(internals::vacant(role)), |store| store.status(role))?;
    print(match reporter.json {
        true => json::line(&json::status(&status)),
        false => table::of(std::slice::from_ref(&status)),
    })?;
    Ok(match status.state {
        State::Held if !args.here || status.holder.as_ref().is_some_and(is_here) => 0,
        State::Unjudgeable => exit::UNJUDGEABLE,
        _ => exit::NOT_HELD,
    })
}

fn is_here(holder: &Holder) -> bool {
    let in_owner = || Some(holder.owner.rsplit_once('@')?.1);
    let here = Environment::default().processes.identity().host;
    holder.host.as_deref().or_else(in_owner) == Some(&here)
}
