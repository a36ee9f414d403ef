//! `tenure hold`

mod keeper;
mod sources;

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tenure::{Claim, Error, Event, Role, Store};

use crate::exit::{self, Failure, Outcome};
use crate::json;
use crate::options::announce::AnnounceOptions;
use crate::options::claim::{ClaimOptions, announce_wait};
use crate::options::duration;
use crate::report::{Reporter, print};
use keeper::Keeper;
use sources::{Input, Sources};

pub const EXAMPLES: &str = "\
Events, one JSON object a line: work after `acquired` and `verified`, pause after `unverified`, and
after `lost` or the end of the output, stop and close stdin. A line `succeeded` on stdin records a success.

Example:
  tenure hold migration --reason 'by hand'      # until Ctrl-D";

/// How long to wait for the store to take the release.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// When asked to step down, how long to keep the role for a caller that has not closed stdin [default: until it has]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    grace: Option<Duration>,

    /// Also print a refusal on stdout, as the event `refused`, and any other failure to claim as `failed`
    #[arg(long)]
    refusal_event: bool,

    /// Release the role when the process that started this one dies, even if another keeps stdin open
    #[arg(long)]
    with_parent: bool,

    #[command(flatten)]
    announce: AnnounceOptions,

    #[command(flatten)]
    pub claim: ClaimOptions,
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    let (role, (sender, inputs)) = (&args.claim.role, mpsc::channel());
    let sources = Sources::new(sender);
    let refused = |failure: Failure, needs_attention| {
        let is_refusal = failure.code == exit::HELD;
        if args.refusal_event {
            let mut event = failure.fields();
            event["event"] = if is_refusal { "refused" } else { "failed" }.into();
            emit(role, event)?;
        }
        if is_refusal {
            args.claim.conflict(failure, needs_attention)
        } else {
            Err(failure)
        }
    };
    let not_acquired = |failure| refused(failure, false);
    let (store, claim) = match prepare(args, &sources, reporter) {
        Ok(prepared) => prepared,
        Err(failure) => return not_acquired(failure),
    };
    let lease = match claim.acquire() {
        Ok(lease) => lease,
        Err(ref done @ Error::AlreadyDone { ref key, .. }) => {
            return emit(
                role,
                json!({"event": "already-done", "key": key, "message": done.to_string()}),
            )
            .map(|()| 0);
        }
        Err(Error::Stopped) => {
            let why =
                "stdin was closed, or a signal came, while the role was still held by another";
            return not_acquired(Failure::new("held", exit::HELD, why));
        }
        Err(ref error @ Error::Held(ref refusal)) => {
            return refused(error.into(), refusal.needs_attention());
        }
        Err(error) => return not_acquired(error.into()),
    };
    let pid_file = match args.announce.write(&lease) {
        Ok(pid_file) => pid_file,
        Err(error) => return not_acquired(error.into()),
    };
    let lease = lease.keep_pulsing()?;
    sources.listen_to_lease(&lease)?;
    sources.listen_to_stdin();
    // If the caller cannot be told, it has not begun, and the lease is released on the way out.
    emit(
        role,
        json::acquired(&args.claim.store, &store, &lease.fence()),
    )?;
    let keeper = Keeper::start(lease, pid_file, sources.inputs)?;
    keeper.release(follow(args, &keeper, &inputs)?);
    await_release(role, &inputs)
}

fn prepare(
    args: &Args,
    sources: &Sources,
    reporter: &mut Reporter,
) -> Result<(Store, Claim), Failure> {
    args.announce.validate()?;
    sources::require_caller()?;
    let (store, claim) = args.claim.prepare(reporter)?;
    sources.listen_to_signals()?;
    if args.with_parent {
        sources.listen_to_parent()?;
    }
    let (own, waiting) = (sources.clone(), reporter.clone());
    let claim = claim.on_wait(move |obstacle| {
        announce_wait(&waiting, obstacle);
        // Only once there is something to end, so that `true | tenure hold` still gets its answer.
        own.listen_to_stdin();
    });
    // The caller does the work, and outlives us.
    Ok((
        store,
        claim
            .without_witness()
            .stop_on(&sources.stop)
            .entrypoint(args.claim.entrypoint_or("tenure hold")),
    ))
}

fn emit(role: &Role, mut event: Value) -> Result<(), Failure> {
    event["role"] = role.as_str().into();
    print(json::line(&event))
}

fn tell(role: &Role, event: &str, message: impl ToString) -> Result<(), Failure> {
    emit(
        role,
        json!({"event": event, "message": message.to_string()}),
    )
}

fn tell_of_success(role: &Role, recorded: &Result<(), Error>) -> Result<(), Failure> {
    match recorded {
        Ok(()) => tell(role, "succeeded", "the success is recorded"),
        Err(why) => tell(role, "not-recorded", why),
    }
}

fn tell_of_loss(role: &Role, loss: &Error) -> Result<(), Failure> {
    match loss {
        Error::Lost { why, .. } => tell(role, "lost", why),
        _ => Ok(()),
    }
}

/// Passes the tenure's events on until the role is to be released. Says whether the caller was told to stop.
fn follow(args: &Args, keeper: &Keeper, inputs: &Receiver<Input>) -> Result<bool, Failure> {
    let (role, mut told_to_stop_at) = (&args.claim.role, None::<Instant>);
    loop {
        let left = told_to_stop_at
            .zip(args.grace)
            .map(|(since, grace)| grace.saturating_sub(since.elapsed()));
        let is_told = told_to_stop_at.is_some();
        match inputs
            .recv_timeout(left.unwrap_or(Duration::MAX))
            .unwrap_or(Input::Done)
        {
            Input::Done => return Ok(is_told),
            Input::Succeeded => keeper.record_success(),
            Input::Recorded(recorded) => tell_of_success(role, &recorded)?,
            Input::Lease(Event::Lost(loss)) if is_told => return Err(loss.into()),
            Input::Lease(Event::Lost(loss)) => {
                return tell_of_loss(role, &loss).and(Err(loss.into()));
            }
            _ if is_told => {}
            Input::Lease(Event::Unverified(why)) => tell(role, "unverified", why)?,
            Input::Lease(Event::Verified) => tell(role, "verified", "the role is still ours")?,
            Input::AskedToStop(why) => {
                told_to_stop_at = Some(Instant::now());
                tell(role, "lost", why)?;
            }
            Input::Lease(_) | Input::Released(_) => {}
        }
    }
}

fn await_release(role: &Role, inputs: &Receiver<Input>) -> Outcome {
    let mut outcome = Ok(0);
    loop {
        match inputs.recv_timeout(PATIENCE) {
            Ok(Input::Released(Ok(()))) => return outcome,
            Ok(Input::Released(Err(error))) => {
                return tell_of_loss(role, &error).and(Err(error.into()));
            }
            Ok(Input::Recorded(recorded)) => {
                tell_of_success(role, &recorded)?;
                outcome = recorded.map(|()| 0).map_err(Failure::from);
            }
            Ok(_) => {}
            Err(_) => return Err(Error::unverified("the store did not take the release").into()),
        }
    }
}
