//! `tenure hold`

mod sources;
mod telling;

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use serde_json::{Map, Value, json};
use tenure::internals::{self, Clock, SystemClock};
use tenure::{Error, Lease, Role, Stop, Store};

use crate::exit::{self, Failure, Outcome};
use crate::json;
use crate::options::announce::AnnounceOptions;
use crate::options::claim::{ClaimOptions, announce_wait};
use crate::options::duration;
use crate::report::{Reporter, print};
use telling::{Ending, News, Telling};

pub const EXAMPLES: &str = "\
Events, one JSON object a line: work after `acquired` and `verified`, pause after `unverified`, and
after `lost` or the end of the output, stop and close stdin.

Example:
  tenure hold migration --reason 'by hand'      # until Ctrl-D";

/// How long to wait for the store to take the release.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    claim: ClaimOptions,

    #[command(flatten)]
    announce: AnnounceOptions,

    /// When asked to step down, how long to keep the role for a caller that has not closed stdin
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration::parse)]
    grace: Duration,
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Outcome {
    args.announce.validate()?;
    let (store, claim) = args.claim.prepare(reporter)?;
    let ((sender, news), stop) = (mpsc::channel(), Stop::new());
    sources::signals(sender.clone(), stop.clone())?;
    // Only once there is something to end, so that `hold </dev/null` still gets its answer.
    let watch_stdin = sources::stdin_on_demand(sender.clone(), stop.clone());
    let (on_wait, waiting) = (watch_stdin.clone(), reporter.clone());
    let claim = claim.on_wait(move |obstacle| {
        announce_wait(&waiting, obstacle);
        on_wait();
    });
    // The caller does the work, and outlives us.
    let claim = claim.without_witness().stop_on(&stop);
    let lease = match claim.entrypoint("tenure hold").acquire() {
        Ok(lease) => lease,
        Err(Error::Stopped) => {
            let why =
                "stdin was closed, or a signal came, while the role was still held by another";
            return args.claim.conflict(Failure::new("held", exit::HELD, why));
        }
        Err(error) => return args.claim.refused(error),
    };
    watch_stdin();
    let pid_file = args.announce.write(&lease)?;

    let role = lease.role().clone();
    let telling = Telling::new(internals::deadline(&lease), lease.ttl(), args.grace);
    // If the caller cannot be told, it has not begun, and the lease is released on the way out.
    emit(&role, acquired(&store, &lease))?;
    let release = sources::pulses(lease, pid_file, sender)?;
    match follow(telling, &news, &role)? {
        Ending::Lost(why) => Err(Error::lost(&role, why).into()),
        Ending::Release => await_release(&release, &news, &role),
    }
}

fn acquired(store: &Store, lease: &Lease) -> Value {
    let variables = internals::variables(store, &lease.fence()).into_iter();
    let text = |(name, value): (&str, std::ffi::OsString)| {
        (name.to_owned(), value.to_string_lossy().into())
    };
    json!({
        "event": "acquired",
        "store": store.location().to_string_lossy(),
        "token": lease.token(),
        "epoch": lease.epoch(),
        "env": Map::from_iter(variables.map(text)),
    })
}

fn emit(role: &Role, mut event: Value) -> Result<(), Failure> {
    event["role"] = role.as_str().into();
    print(json::line(&event))
}

fn follow(mut telling: Telling, news: &Receiver<News>, role: &Role) -> Result<Ending, Failure> {
    loop {
        let arrived = news.recv_timeout(telling.patience(SystemClock.elapsed()));
        let (event, ending) = telling.respond(SystemClock.elapsed(), arrived.ok());
        event.into_iter().try_for_each(|event| emit(role, event))?;
        if let Some(ending) = ending {
            return Ok(ending);
        }
    }
}

fn await_release(release: &Sender<()>, news: &Receiver<News>, role: &Role) -> Outcome {
    let _ = release.send(());
    loop {
        match news.recv_timeout(PATIENCE) {
            Ok(News::Released(result)) => return Ok(result.map(|()| 0)?),
            Ok(News::Lost(why)) => {
                emit(role, json!({"event": "lost", "message": why}))?;
                return Err(Error::lost(role, why).into());
            }
            Ok(_) => {}
            Err(_) => return Err(Error::unverified("the store did not take the release").into()),
        }
    }
}
