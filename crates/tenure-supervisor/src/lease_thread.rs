//! The one thread that touches the store. It may hang there for ever, so nothing else waits for it long.

use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::OwnedFd;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use tenure::{Error, Lease, Pulse, internals};

use crate::Won;
use crate::channel::Sender;
use crate::protocol::{Environment, Order};

/// How often to look for a successor while the command of a lost tenure shuts down.
const SUCCESSOR_POLL: Duration = Duration::from_millis(100);

/// What it takes to start the command.
pub struct Acquired {
    pub deadline: Duration,
    pub ttl: Duration,
    pub environment: Environment,
    pub witness: io::Result<Option<OwnedFd>>,
}

/// From the lease thread to the wrapper's main thread.
pub enum LeaseEvent<E> {
    Claim(Result<Acquired, E>),
    /// Why the last pulse was not held; nothing if it was.
    Contention(Option<Error>),
    Lost(Error),
    Released(Result<(), Error>),
}

/// From the wrapper's main thread to the lease thread.
pub enum Request {
    PulseNow,
    /// The tree is gone.
    Release,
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
    let (deadline, ttl) = (internals::deadline(&lease), lease.ttl());
    tell(LeaseEvent::Claim(Ok(Acquired {
        deadline,
        ttl,
        environment,
        witness,
    })));
    internals::tidy(&mut lease);

    let mut last_pulse = LastPulse::Held;
    loop {
        match requests.recv_timeout(if last_pulse == LastPulse::Lost {
            SUCCESSOR_POLL
        } else {
            lease.until_next_pulse()
        }) {
            Ok(Request::PulseNow) | Err(RecvTimeoutError::Timeout) => {}
            Ok(Request::Release) => break,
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
    }
    if lease.remaining().is_zero() {
        // To learn whether the command overran into a successor's time.
        pulse(&mut lease, last_pulse, &tell);
    }
    drop(drop_before_release);
    tell(LeaseEvent::Released(
        ManuallyDrop::into_inner(lease).release(),
    ));
}

/// Pulses, and tells of changes. An ordinary pulse does not wake the main thread.
fn pulse<E>(lease: &mut Lease, before: LastPulse, tell: impl Fn(LeaseEvent<E>)) -> LastPulse {
    if before == LastPulse::Lost {
        return before;
    }
    let (last_pulse, event) = match lease.pulse() {
        Pulse::Held if before == LastPulse::Held => return before,
        Pulse::Held => (LastPulse::Held, LeaseEvent::Contention(None)),
        Pulse::Contended(error) => (LastPulse::Contended, LeaseEvent::Contention(Some(error))),
        Pulse::Lost(error) => (LastPulse::Lost, LeaseEvent::Lost(error)),
    };
    tell(event);
    last_pulse
}
