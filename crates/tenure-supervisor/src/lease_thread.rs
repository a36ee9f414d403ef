//! The one thread that touches the store. It may hang there for ever, so nothing else waits for it long.

use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::OwnedFd;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use tenure::internals::{Clock, SystemClock};
use tenure::{Error, Lease, Pulse, internals};

use crate::Won;
use crate::channel::Sender;
use crate::protocol::{Order, Tenure};

/// How often to look for a successor while the command of a lost tenure shuts down.
const SUCCESSOR_POLL: Duration = Duration::from_millis(100);

/// What it takes to start the command.
pub struct Acquired {
    pub tenure: Tenure,
    pub witness: io::Result<Option<OwnedFd>>,
}

/// From the lease thread to the wrapper's main thread.
pub enum LeaseEvent<E> {
    Claim(Result<Acquired, E>),
    /// Why the last pulse was not held; nothing if it was.
    Contention(Option<Error>),
    Lost(Loss),
    Released(Result<(), Error>),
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
    /// The tree is gone. With what to record: how the work ended, and its exit code.
    Release(tenure::Ending, Option<u8>),
}

#[derive(Clone, Copy, PartialEq)]
enum LastPulse {
    Held,
    Contended,
    Lost,
}

/// Keeps a lease until it is asked to release it.
pub fn keep<E>(
    won: Won,
    watchdog: &Sender<Order>,
    requests: &Receiver<Request>,
    tell: impl Fn(LeaseEvent<E>),
) {
    let Won {
        lease,
        has_successor,
        environment,
        drop_before_release,
    } = won;
    // Dropping would release, which not even a panic may do while the tree lives.
    let mut lease = ManuallyDrop::new(lease);
    let witness = internals::witness(&lease)
        .map(|witness| witness.try_clone_to_owned())
        .transpose();
    let tenure = Tenure {
        deadline: internals::deadline(&lease),
        ttl: lease.ttl(),
        token: lease.token().into(),
        environment,
    };
    tell(LeaseEvent::Claim(Ok(Acquired { tenure, witness })));
    internals::tidy(&mut lease);

    let mut last_pulse = LastPulse::Held;
    let (ending, exit_code) = loop {
        match requests.recv_timeout(if last_pulse == LastPulse::Lost {
            SUCCESSOR_POLL
        } else {
            lease.until_next_pulse()
        }) {
            Ok(Request::PulseNow) | Err(RecvTimeoutError::Timeout) => {}
            Ok(Request::Release(ending, exit_code)) => break (ending, exit_code),
            Err(RecvTimeoutError::Disconnected) => return,
        }
        last_pulse = pulse(&mut lease, last_pulse, &tell);
        match last_pulse {
            LastPulse::Held => {
                // First, so that a suspended command wakes to its TERM.
                if lease.asked_to_stop() {
                    watchdog.offer(&Order::StepDown);
                }
                watchdog.offer(&Order::Verified(internals::deadline(&lease)));
            }
            LastPulse::Contended => {}
            LastPulse::Lost => watchdog.offer(&Order::Lost {
                successor: has_successor(),
            }),
        }
    };
    if lease.remaining().is_zero() {
        // To learn whether the command overran into a successor's time.
        pulse(&mut lease, last_pulse, &tell);
    }
    drop(drop_before_release);
    let deadline = internals::deadline(&lease);
    let released = match ManuallyDrop::into_inner(lease).finish(ending, exit_code) {
        Err(error @ Error::Lost { .. }) => {
            tell(LeaseEvent::Lost(Loss::found_now(error, deadline)));
            Ok(())
        }
        released => released,
    };
    tell(LeaseEvent::Released(released));
}

/// Pulses, and tells of changes. An ordinary pulse does not wake the main thread.
fn pulse<E>(lease: &mut Lease, before: LastPulse, tell: impl Fn(LeaseEvent<E>)) -> LastPulse {
    if before == LastPulse::Lost {
        return before;
    }
    let deadline = internals::deadline(lease);
    let (last_pulse, event) = match lease.pulse() {
        Pulse::Held if before == LastPulse::Held => return before,
        Pulse::Held => (LastPulse::Held, LeaseEvent::Contention(None)),
        Pulse::Contended(error) => (LastPulse::Contended, LeaseEvent::Contention(Some(error))),
        Pulse::Lost(error) => (
            LastPulse::Lost,
            LeaseEvent::Lost(Loss::found_now(error, deadline)),
        ),
    };
    tell(event);
    last_pulse
}
