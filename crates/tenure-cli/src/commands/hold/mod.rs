//! `tenure hold`

mod conversation;
mod sources;

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};
use tenure::daemon::PidFile;
use tenure::{Claim, Ending, Error, Fence, PulsedLease, Role, Store};

use crate::exit::{self, Failure, Outcome};
use crate::options::announce::AnnounceOptions;
use crate::options::claim::{ClaimOptions, announce_wait};
use crate::options::duration;
use crate::report::{Reporter, print};
use crate::{json, passwords};
use conversation::{Conversation, End, Input};
use sources::Sources;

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
    let ttl = lease.ttl();
    let lease = Arc::new(lease.keep_pulsing()?);
    sources.listen_to_lease(&lease, ttl)?;
    sources.listen_to_stdin();
    // If the caller cannot be told, it has not begun, and the lease is released on the way out.
    emit(role, acquired(args, &store, &lease.fence()))?;
    // From here on the caller may be at work, so unless it is done the TTL has to run out.
    let holding = ManuallyDrop::new(Holding {
        lease,
        pid_file,
        recording: None,
        sources,
    });
    follow(holding, Conversation::new(args.grace), &inputs, role)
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

fn acquired(args: &Args, store: &Store, fence: &Fence) -> Value {
    let mut variables = args.claim.store.variables(store, fence);
    // Events end up in logs.
    variables.retain(|(name, value)| {
        let may_hold_one = *name == tenure_stores::OTHER_STORES && passwords::any_in(value);
        !name.contains("PASSWORD") && !may_hold_one
    });
    let text = |(name, value): (&str, std::ffi::OsString)| {
        (name.to_owned(), value.to_string_lossy().into())
    };
    json!({
        "event": "acquired",
        "store": store.location().to_string_lossy(),
        "token": fence.token(),
        "epoch": fence.epoch(),
        "slot": fence.slot(),
        "env": Map::from_iter(variables.into_iter().map(text)),
    })
}

fn emit(role: &Role, mut event: Value) -> Result<(), Failure> {
    event["role"] = role.as_str().into();
    print(json::line(&event))
}

/// A role that the caller works under. The store may hang, so only other threads call it.
struct Holding {
    lease: Arc<PulsedLease>,
    pid_file: Option<PidFile>,
    recording: Option<JoinHandle<()>>,
    sources: Sources,
}

impl Holding {
    fn record_success(&mut self) -> Result<(), Failure> {
        let (lease, inputs, earlier) = (
            self.lease.clone(),
            self.sources.inputs.clone(),
            self.recording.take(),
        );
        self.recording = Some(sources::spawn(move || {
            earlier.map(JoinHandle::join);
            let _ = inputs.send(Input::Recorded(lease.succeeded()));
        })?);
        Ok(())
    }

    fn release(self, was_asked_to_stop: bool) -> Result<(), Failure> {
        let Self {
            mut lease,
            pid_file,
            recording,
            sources,
        } = self;
        let release = move || {
            let is_stopped = recording.map(JoinHandle::join).is_none() && was_asked_to_stop;
            // To learn whether the caller overlapped a successor.
            let lost = lease
                .fence()
                .check()
                .err()
                .filter(|it| matches!(it, Error::Lost { .. }));
            drop(pid_file);
            let lease = loop {
                // The thread that follows its events borrows it for an instant.
                lease = match Arc::try_unwrap(lease) {
                    Ok(lease) => break lease,
                    Err(shared) => shared,
                };
                thread::yield_now();
            };
            let released = if is_stopped {
                lease.finish(Ending::Stopped, None)
            } else {
                lease.release()
            };
            let _ = sources
                .inputs
                .send(Input::Released(lost.map_or(released, Err)));
        };
        sources::spawn(release).map(drop)
    }
}

fn follow(
    mut holding: ManuallyDrop<Holding>,
    mut conversation: Conversation,
    inputs: &Receiver<Input>,
    role: &Role,
) -> Outcome {
    let began = Instant::now();
    loop {
        let input = inputs
            .recv_timeout(conversation.patience(began.elapsed()))
            .ok();
        if matches!(input, Some(Input::Succeeded)) {
            holding.record_success()?;
        }
        let (event, end) = conversation.respond(began.elapsed(), input);
        event.into_iter().try_for_each(|event| emit(role, event))?;
        match end {
            Some(End::Lost(why)) => return Err(Error::lost(role, why).into()),
            Some(End::Release) => break,
            None => {}
        }
    }
    ManuallyDrop::into_inner(holding).release(conversation.was_asked_to_stop())?;
    let mut outcome = Ok(0);
    loop {
        match inputs.recv_timeout(PATIENCE) {
            Ok(Input::Released(Err(Error::Lost { why, .. }))) => {
                emit(role, json!({"event": "lost", "message": why}))?;
                return Err(Error::lost(role, why).into());
            }
            Ok(Input::Released(released)) => {
                return released.map_or_else(|error| Err(error.into()), |()| outcome);
            }
            Ok(Input::Recorded(recorded)) => {
                emit(role, conversation::of_success(&recorded))?;
                outcome = recorded.map(|()| 0).map_err(Failure::from);
            }
            Ok(_) => {}
            Err(_) => return Err(Error::unverified("the store did not take the release").into()),
        }
    }
}
