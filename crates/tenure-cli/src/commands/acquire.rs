//! `tenure acquire`

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use tenure::internals::{ROLE, turn};
use tenure::{Error, Fence, Stop, Store};

use super::release::JOINED;
use crate::exit::{self, Failure, Outcome};
use crate::json;
use crate::options::claim::ClaimOptions;
use crate::options::duration;
use crate::report::{Reporter, print};

pub const EXAMPLES: &str = "\
It prints the tenure's variables for the shell to evaluate. That fails unless the role was taken.

Example:
  eval \"$(tenure acquire db --for 10m --wait)\" || exit
  ./migrate && tenure acquire --extend && tenure run db -- ./test
  tenure release";

/// Those of a claim that make no sense for a turn.
const HIDDEN: [&str; 7] = [
    "ttl", "pulse", "with", "once", "once_per", "zone", "attempts",
];

fn adapt(option: clap::Arg) -> clap::Arg {
    match option.get_id().as_str() {
        "role" => option.env(ROLE).hide_env_values(true),
        "conflict_exit_code" => option.help("The exit code of a refusal, other than 0"),
        name if HIDDEN.contains(&name) => option.hide(true),
        _ => option,
    }
}

#[derive(Debug, clap::Args)]
#[command(mut_args(adapt))]
pub struct Args {
    /// How long the turn lasts, unless it is extended or released
    #[arg(long = "for", value_name = "DURATION", value_parser = duration::long_and_positive)]
    #[arg(required_unless_present = "extend")]
    length: Option<Duration>,

    /// Let the present turn last for its length from now, or fail if it is over
    #[arg(long)]
    extend: bool,

    #[command(flatten)]
    claim: ClaimOptions,
}

pub fn run(mut args: Box<Args>, reporter: &mut Reporter) -> Outcome {
    // If this process is killed, the brace stays open, and so the caller's `eval` fails.
    let has_braces = is_for_shell(reporter.json) && !args.extend;
    if has_braces {
        write_out(b"{\n")?;
    }
    let outcome = settle(&mut args, reporter).and_then(|()| match args.extend {
        true => extend(&args, reporter),
        false => take(&args, reporter),
    });
    if let Ok(code @ 1..) | Err(Failure { code, .. }) = outcome {
        make_eval_fail(code, reporter.json);
    }
    if has_braces {
        let _ = write_out(b"}\n");
    }
    outcome
}

/// `eval` succeeds with an empty text, so a failure has to print something that fails.
pub fn make_eval_fail(code: u8, is_json: bool) {
    if is_for_shell(is_json) {
        let _ = write_out(format!("(exit {code})\n").as_bytes());
    }
}

fn is_for_shell(is_json: bool) -> bool {
    !is_json && !io::stdout().is_terminal()
}

fn settle(args: &mut Args, reporter: &mut Reporter) -> Result<(), Failure> {
    let claim = &mut args.claim;
    let has_timing = claim.ttl.is_some() || claim.pulse.is_some();
    claim.ttl = args.length;
    claim.settle(reporter)?;
    Err(Failure::usage(if claim.conflict_exit_code == 0 {
        "acquire must fail whenever it has not taken the role: leave -E 0 out"
    } else if claim.once.key().is_some() {
        "acquire must fail whenever it has not taken the role, so it takes no key: give that to a `tenure run` inside the turn"
    } else if has_timing {
        "nobody pulses a turn: give its length with --for, in place of --ttl and --pulse"
    } else if !claim.with.is_empty() {
        "a turn has one role: acquire the others after it, and always in the same order"
    } else {
        return Ok(());
    }))
}

fn take(args: &Args, reporter: &mut Reporter) -> Outcome {
    let (store, claim) = args.claim.prepare(reporter)?;
    let claim = claim.entrypoint(args.claim.entrypoint_or("tenure acquire"));
    let announce =
        |fence: &Fence, has_joined| announce(args, &store, fence, has_joined, reporter.json);
    match turn::take(claim.stop_on(&Stop::on_termination()?), announce) {
        Ok(announced) => announced.map(|()| 0),
        Err(Error::Stopped) => Err(Failure::new(
            "held",
            exit::HELD,
            "a signal came while the role was still held by another",
        )),
        Err(error) => args.claim.refused(error, reporter),
    }
}

fn announce(
    args: &Args,
    store: &Store,
    fence: &Fence,
    has_joined: bool,
    is_json: bool,
) -> Result<(), Failure> {
    let joined = has_joined.then(|| {
        let before = std::env::var(JOINED).unwrap_or_default();
        let others = before.split_whitespace().filter(|it| *it != fence.token());
        (
            JOINED,
            Vec::from_iter(others.chain([fence.token()])).join(" "),
        )
    });
    if is_json {
        let mut object = json::acquired(&args.claim.store, store, fence);
        joined
            .into_iter()
            .for_each(|(name, tokens)| object["env"][name] = tokens.into());
        return write_out((json::line(&object) + "\n").as_bytes());
    }
    let variables = args
        .claim
        .store
        .variables_for_caller(store, fence)
        .into_iter();
    let variables = variables.chain(joined.map(|(name, tokens)| (name, tokens.into())));
    write_out(&Vec::from_iter(variables.flat_map(export)))
}

fn export((name, value): (&str, OsString)) -> Vec<u8> {
    // Only a zero byte cannot be quoted, and no variable has one.
    let value = shlex::bytes::try_quote(value.as_encoded_bytes()).unwrap_or_default();
    [b"export ", name.as_bytes(), b"=", &value, b"\n"].concat()
}

/// Unlike a report, this fails for a closed pipe: nobody would know of the turn.
fn write_out(bytes: &[u8]) -> Result<(), Failure> {
    let written = io::stdout().write_all(bytes);
    written.map_err(|error| Failure::io(format!("cannot write to stdout: {error}")))
}

fn extend(args: &Args, reporter: &mut Reporter) -> Outcome {
    let (store, claim) = args.claim.prepare(reporter)?;
    let fence = turn::inherited(&store, &args.claim.role)?;
    turn::extend(&fence, args.length.map(|_| &claim))?;
    if reporter.json {
        print(json::line(&json::acquired(
            &args.claim.store,
            &store,
            &fence,
        )))?;
    }
    Ok(0)
}
