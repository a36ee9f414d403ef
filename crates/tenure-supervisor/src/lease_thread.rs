//! The thread that claims and releases, and starts the one that pulses. Only these touch the store.
//! They may hang there for ever, so nothing else waits for them long.

use std::cell::LazyCell;
use std::io;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread;
use std::time::Duration;

use tenure::internals::{Clock, Mark, Pulser, Report, SystemClock};
use tenure::{Error, Lease, Pulse, internals};

use crate::Won;
use crate::os::{self, channel::Sender};
use crate::protocol::{Grant, Leftovers, Order};

/// How often to look for a successor while the command of a lost tenure shuts down.
const SUCCESSOR_POLL: Duration = Duration::from_millis(100);

/// The least time between two notes of leftovers, each of which writes to the store.
const BETWEEN_NOTES: Duration = Duration::from_secs(5);

/// What it takes to start the command.
pub struct Acquired {
    pub tenure: Grant,
    pub witness: io::Result<Option<os::Descriptor>>,
    /// Whether a success has to be recorded for a key.
    pub has_key: bool,
    /// Whether the command has failed unless it has committed that success itself.
    pub needs_commit: bool,
}

/// From the lease thread to the wrapper's main thread.
pub enum LeaseEvent<E> {
    Claim(Result<Acquired, E>),
    /// Why the last pulse was not held; nothing if it was.
    Contention(Option<Error>),
    Lost(Loss),
    /// Whether the key of a command that exited with 0 is done.
    Recorded(Result<(), Error>),
    Released(Result<(), Error>),
    /// The history is written too, so the process may end.
    Done,
}

/// The end of a tenure that was not its holder's doing.
pub struct Loss {
    pub error: Error,
    /// It was found before the deadline, so it cannot be a takeover that waited for the tree to stop.
    pub before_deadline: bool,
}

impl Loss {
    fn found_now(error: Error, deadline: Duration) -> Self {
        Self {
            error,
            before_deadline: SystemClock.elapsed() < deadline,
        }
    }
}

/// From the wrapper's main thread to the lease thread.
pub enum Request {
    PulseNow,
    NoteLeftovers(Leftovers),
    /// The tree is gone. With what to record.
    Release(Report),
}

/// Keeps a lease until it is asked to release it.
pub fn keep<E: 'static>(
    won: Won,
    watchdog: &Sender<Order>,
    requests: &Receiver<Request>,
    tell: impl Fn(LeaseEvent<E>) + Send + Sync + 'static,
) {
    let Won {
        lease,
        has_successor,
        environment,
        drop_before_release,
        note_leftovers,
    } = won;
    // Dropping would release, which not even a panic may do while the tree lives.
    let mut lease = ManuallyDrop::new(lease);
    let mut witnesses = internals::witnesses(&lease);
    let witness = witnesses
        .next()
        .map(|it| it.try_clone_to_owned())
        .transpose();
    let further = witnesses.try_for_each(|it| watchdog.send(&Order::Witness, Some(it)));
    let witness = further.and(witness);
    drop(witnesses);
    for presence in internals::presences(&lease) {
        let _ = watchdog.send(&Order::Presence, Some(presence));
    }
    let tenure = Grant {
        deadline: internals::deadline(&lease),
        ttl: lease.ttl(),
        token: lease.token().into(),
        tokens: internals::tokens(&lease),
        environment,
    };
    let has_key = lease.key().is_some();
    tell(LeaseEvent::Claim(Ok(Acquired {
        tenure,
        witness,
        has_key,
        needs_commit: internals::needs_commit(&lease),
    })));
    let chores = internals::tidy(&mut lease);

    let (tell, deadline) = (Arc::new(tell), internals::deadline(&lease));
    let observer = observer(deadline, watchdog.clone(), has_successor, tell.clone());
    let started = Pulser::start(ManuallyDrop::into_inner(lease), observer);
    let pulses = ManuallyDrop::new(started.unwrap_or_else(|(unpulsed, why)| {
        tell(LeaseEvent::Contention(Some(why)));
        unpulsed
    }));
    chores();
    let notes = LazyCell::new(|| start_noting(note_leftovers));
    let report = loop {
        match requests.recv() {
            Ok(Request::PulseNow) => pulses.pulse_now(),
            Ok(Request::NoteLeftovers(leftovers)) => _ = notes.send(leftovers),
            Ok(Request::Release(report)) => break report,
            Err(_) => return,
        }
    };
    drop(notes);
    let finish = |lease: &mut Lease| {
        let deadline = internals::deadline(lease);
        if lease.remaining().is_zero() {
            // To learn whether the command overran into a successor's time, and to reopen the fence.
            let _ = lease.pulse();
        }
        if has_key && report.mark == Some(Mark::Said(tenure::Ending::Succeeded)) {
            tell(LeaseEvent::Recorded(lease.succeeded()));
        }
        drop(drop_before_release);
        internals::finish(lease, report, |released| match released {
            Err(error @ Error::Lost { .. }) => {
                tell(LeaseEvent::Lost(Loss::found_now(error, deadline)));
            }
            released => tell(LeaseEvent::Released(released)),
        });
        tell(LeaseEvent::Done);
    };
    ManuallyDrop::into_inner(pulses).end_with(finish, ());
}

/// Starts the thread that notes the latest leftovers, so that a slow note delays no release.
fn start_noting(note: Box<dyn Fn(&Leftovers) + Send + Sync>) -> mpsc::Sender<Leftovers> {
    let (sender, changes) = mpsc::channel();
    let keep_noting = move || {
        let mut noted = None;
        while let Ok(mut latest) = changes.recv() {
            loop {
                match changes.try_recv() {
                    Ok(later) => latest = later,
                    Err(TryRecvError::Empty) => break,
                    Err(TryRecvError::Disconnected) => return,
                }
            }
            if noted.as_ref() != Some(&latest) {
                note(noted.insert(latest));
                thread::sleep(BETWEEN_NOTES);
            }
        }
    };
    // Without a thread nothing is noted, and the run has named them itself.
    let _ = thread::Builder::new().spawn(keep_noting);
    sender
}

/// Passes each pulse on to the watchdog, and tells of changes. An ordinary pulse does not wake the main thread.
fn observer<E>(
    mut deadline: Duration,
    watchdog: Sender<Order>,
    has_successor: Box<dyn Fn() -> bool + Send>,
    tell: Arc<impl Fn(LeaseEvent<E>)>,
) -> impl FnMut(&Lease, Pulse) {
    let (mut was_contended, mut has_successor) = (false, Some(has_successor));
    move |lease, pulse| match pulse {
        Pulse::Held => {
            if std::mem::take(&mut was_contended) {
                tell(LeaseEvent::Contention(None));
            }
            // First, so that a suspended command wakes to its TERM.
            if lease.asked_to_stop() {
                watchdog.offer(&Order::StepDown);
            }
            deadline = internals::deadline(lease);
            watchdog.offer(&Order::Verified(deadline));
        }
        Pulse::Contended(error) => {
            was_contended = true;
            tell(LeaseEvent::Contention(Some(error)));
        }
        Pulse::Lost(error) => {
            tell(LeaseEvent::Lost(Loss::found_now(error, deadline)));
            has_successor
                .take()
                .into_iter()
                .for_each(|it| report_loss(&watchdog, it));
        }
    }
}

/// Tells the watchdog of the loss, and again for as long as this process lives, in case a successor comes.
fn report_loss(watchdog: &Sender<Order>, has_successor: Box<dyn Fn() -> bool + Send>) {
    let own = watchdog.clone();
    let report = move || {
        loop {
            own.offer(&Order::Lost {
                successor: has_successor(),
            });
            thread::sleep(SUCCESSOR_POLL);
        }
    };
    if thread::Builder::new().spawn(report).is_err() {
        watchdog.offer(&Order::Lost { successor: true });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leftovers_are_noted_on_another_thread_and_not_after_the_end() {
        let leftovers = |others| Leftovers {
            named: vec![(7, "tail".into())],
            others,
        };
        let (tell, noted) = mpsc::channel();
        let note = move |it: &Leftovers| tell.send((thread::current().id(), it.others)).unwrap();
        let notes = start_noting(Box::new(note));
        notes.send(leftovers(1)).unwrap();
        let (noter, others) = noted.recv().unwrap();
        assert!(noter != thread::current().id() && others == 1);
        notes.send(leftovers(2)).unwrap();
        drop(notes);
        assert!(noted.recv().is_err());
    }
}
