//! `tenure status`

use serde_json::{Value, json};
use tenure::internals::Printable;
use tenure::{Role, State, Status};

use crate::exit::{self, Outcome};
use crate::options::store::StoreOption;
use crate::report::{Reporter, print};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The role; without one, every role in the store
    role: Option<Role>,

    #[command(flatten)]
    store: StoreOption,
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    let store = args.store.open_existing(reporter)?;
    let Some(role) = &args.role else {
        let statuses = store.map_or(Ok(Vec::new()), |store| store.statuses())?;
        match reporter.json {
            true => print(crate::json::line(&Value::from_iter(
                statuses.iter().map(crate::json::status),
            )))?,
            false => statuses.iter().map(line).try_for_each(print)?,
        }
        return Ok(0);
    };
    reporter.about_role(role);
    let Some(store) = store else {
        match reporter.json {
            true => print(json!({"role": role.as_str(), "state": "free", "holder": null}))?,
            false => print(format!("{role} free"))?,
        }
        return Ok(exit::NOT_HELD);
    };
    let status = store.status(role)?;
    match reporter.json {
        true => print(crate::json::status(&status))?,
        false => print(line(&status))?,
    }
    Ok(match status.state {
        State::Held => 0,
        State::Unjudgeable => exit::UNJUDGEABLE,
        _ => exit::NOT_HELD,
    })
}

fn line(status: &Status) -> String {
    let owner = status.holder.as_ref().map_or("-", |holder| &holder.owner);
    let (owner, why) = (Printable(owner), Printable(&status.why));
    format!("{} {} {owner}: {why}", status.role, status.state)
}
