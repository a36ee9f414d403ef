//! The threads that `hold` hears from. Each may block for ever, so none is waited for.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Once};
use std::thread;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use tenure::internals::{self, PidFile};
use tenure::{Error, Lease, Pulse, Stop};

use super::telling::News;
use crate::exit::Failure;

fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), Failure> {
    let spawned = thread::Builder::new().spawn(work).map(drop);
    spawned.map_err(|error| Failure::io(format!("cannot start a thread: {error}")))
}

/// A signal from the caller ends the hold. One from elsewhere, such as systemd or Ctrl-C, has
/// probably reached the caller too, which needs its role while it shuts down.
pub fn signals(news: Sender<News>, stop: Stop) -> Result<(), Failure> {
    let signals = SignalsInfo::<WithOrigin>::new([SIGINT, SIGTERM]);
    let mut signals = signals.map_err(|why| Failure::io(format!("cannot catch signals: {why}")))?;
    let caller = rustix::process::getppid().map(|parent| parent.as_raw_pid());
    spawn(move || {
        for origin in signals.forever() {
            let is_callers = origin.process.is_some_and(|it| Some(it.pid) == caller);
            stop.request();
            let _ = news.send(match is_callers || io::stdin().is_terminal() {
                true => News::Done,
                false => News::AskedToStop("tenure hold was told to end by a signal"),
            });
        }
    })
}

/// A function whose first call starts to wait for the end of stdin.
pub fn stdin_on_demand(news: Sender<News>, stop: Stop) -> impl Fn() + Clone + Send + Sync {
    let started = Arc::new(Once::new());
    move || {
        let (own_news, stop) = (news.clone(), stop.clone());
        let await_end = move || {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            stop.request();
            let _ = own_news.send(News::Done);
        };
        started.call_once(|| {
            if spawn(await_end).is_err() {
                let _ = news.send(News::AskedToStop("tenure hold cannot watch its stdin"));
            }
        });
    }
}

/// Pulses until the sender that it returns is used, and then releases.
pub fn pulses(
    mut lease: Lease,
    pid_file: Option<PidFile>,
    news: Sender<News>,
) -> Result<Sender<()>, Failure> {
    let (release, requests) = mpsc::channel();
    spawn(move || {
        loop {
            match requests.recv_timeout(lease.until_next_pulse()) {
                Ok(()) => break,
                Err(RecvTimeoutError::Timeout) => {}
                // The caller may not have heard yet that it must stop, so the TTL has to run out.
                Err(RecvTimeoutError::Disconnected) => return std::mem::forget(lease),
            }
            pulse(&mut lease, &news);
        }
        if lease.remaining().is_zero() {
            // To learn whether the caller overran into a successor's time.
            pulse(&mut lease, &news);
        }
        drop(pid_file);
        let _ = news.send(News::Released(lease.release()));
    })?;
    Ok(release)
}

fn pulse(lease: &mut Lease, news: &Sender<News>) {
    let outcome = match lease.pulse() {
        Pulse::Held if lease.asked_to_stop() => {
            News::AskedToStop("`tenure stop` asks it to step down")
        }
        Pulse::Held => News::Held(internals::deadline(lease)),
        Pulse::Lost(Error::Lost { why, .. }) => News::Lost(why),
        Pulse::Contended(why) | Pulse::Lost(why) => News::Contended(why.to_string()),
    };
    let _ = news.send(outcome);
}
