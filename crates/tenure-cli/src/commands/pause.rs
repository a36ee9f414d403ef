//! `tenure pause` and `tenure resume`

use std::time::Duration;

use serde_json::json;
use tenure::Role;
use tenure::internals::suggestion;
use tenure::text::Span;

use crate::exit::Outcome;
use crate::options::store::StoreOption;
use crate::options::{duration, role};
use crate::report::Reporter;

pub const PAUSE_EXAMPLES: &str = "\
The holder works on. Callers that wait join the queue, and others are refused with the reason.

Example:
  tenure pause api --reason 'disk swap' && tenure stop api      # now nobody works";

pub const RESUME_EXAMPLES: &str = "\
Example:
  tenure resume api";

#[derive(Debug, clap::Args)]
pub struct PauseArgs {
    /// The role
    #[arg(value_parser = role::parse)]
    role: Role,

    /// Why, for refusals and `status`
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,

    /// End the pause by itself after this long
    #[arg(long = "for", value_name = "DURATION", value_parser = duration::long_and_positive)]
    length: Option<Duration>,

    /// Who pauses the role [default: $TENURE_OWNER, else user@host]
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,

    #[command(flatten)]
    store: StoreOption,
}

#[derive(Debug, clap::Args)]
pub struct ResumeArgs {
    /// The role
    #[arg(value_parser = role::parse)]
    role: Role,

    #[command(flatten)]
    store: StoreOption,
}

pub fn pause(args: &PauseArgs, reporter: &mut Reporter) -> Outcome {
    let role = &args.role;
    reporter.about_role(role);
    let store = args.store.open(reporter)?;
    let mut request = store
        .pause(role)
        .reason(args.reason.as_deref().unwrap_or_default());
    let command = |verb| suggestion::command(verb, role, &[], store.location());
    let mut until = format!("until {}", command("resume"));
    if let Some(length) = args.length {
        (request, until) = (request.lasting(length), format!("for {}", Span(length)));
    }
    let pause = request
        .owner(args.owner.as_deref().unwrap_or_default())
        .send()?;
    let text = format!(
        "role '{role}' is paused {until}; a holder works on until {}",
        command("stop")
    );
    reporter.result(json!({"outcome": "paused", "paused": pause}), text)
}

pub fn resume(args: &ResumeArgs, reporter: &mut Reporter) -> Outcome {
    let role = &args.role;
    reporter.about_role(role);
    let store = args.store.open_existing(reporter)?;
    let (outcome, text) = match store.map_or(Ok(None), |store| store.resume(role))? {
        Some(_) => ("resumed", format!("role '{role}' is no longer paused")),
        None => ("not-paused", format!("role '{role}' was not paused")),
    };
    reporter.result(json!({"outcome": outcome}), text)
}
