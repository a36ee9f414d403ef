//! `tenure forget`

use serde_json::json;
use tenure::{Once, Role};

use crate::exit::{self, Outcome};
use crate::options::role;
use crate::options::store::StoreOption;
use crate::report::Reporter;

pub const EXAMPLES: &str = "\
It exits with 3 if there was nothing to forget. `tenure history` shows the keys of recent tenures.

Example:
  tenure forget migrate schema-42";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The role
    #[arg(value_parser = role::parse)]
    role: Role,

    /// The key, which can then run again with all its attempts
    #[arg(value_parser = Once::key, required_unless_present = "all")]
    key: Option<Once>,

    /// Forget all of the role's keys
    #[arg(long, conflicts_with = "key")]
    all: bool,

    #[command(flatten)]
    store: StoreOption,
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    let (role, key) = (&args.role, args.key.as_ref());
    reporter.about_role(role);
    let store = args.store.open_existing(reporter)?;
    let was_known = store.map_or(Ok(false), |store| store.forget(role, key))?;
    let what = key.map_or("any key".into(), |key| {
        format!("the key '{}'", key.as_str())
    });
    let (outcome, code, verb) = match was_known {
        true => ("forgotten", 0, "no longer remembers"),
        false => ("unknown", exit::NOT_HELD, "does not know"),
    };
    let fields = json!({"outcome": outcome, "key": key.map(Once::as_str)});
    reporter.result(fields, format!("role '{role}' {verb} {what}"))?;
    Ok(code)
}
