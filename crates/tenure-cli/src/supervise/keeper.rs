//! The one thread that touches the store. It may hang there for ever, so nothing else waits for it long.

use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::OwnedFd;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use tenure::{Error, Lease, Pulse, Store, internals};

use super::Won;
use super::channel::Sender;
use super::protocol::{Environment, Order};

/// How often to look for a successor while the command of a lost tenure shuts down.
const LOOKOUT: Duration = Duration::from_millis(100);

/// What it takes to start the command.
pub struct Acquired {
    pub deadline: Duration,
    pub ttl: Duration,
    pub environment: Environment,
    pub witness: io::Result<Option<OwnedFd>>,
}

/// From the keeper to the wrapper's main thread.
pub enum News<E> {
    Claim(Result<Acquired, E>),
    /// Why the last pulse was not held; nothing if it was.
    Contention(Option<Error>),
    Lost(Error),
    Released(Result<(), Error>),
}

/// From the wrapper's main thread to the keeper.
pub enum Request {
    PulseNow,
    /// The tree is gone.
    Release,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Held,
    Contended,
    Lost,
}

/// Keeps a lease until it is asked to release it.
pub fn keep<E>(
    won: Won,
    watchdog: &Sender<Order>,
    requests: &Receiver<Request>,
    tell: impl Fn(News<E>),
) {
    let Won {
        lease,
        store,
        environment,
        pid_file,
    } = won;
    // Dropping would release, which not even a panic may do while the tree lives.
    let mut lease = ManuallyDrop::new(lease);
    let witness = internals::witness(&lease)
        .map(|witness| witness.try_clone_to_owned())
        .transpose();
    let (deadline, ttl) = (internals::deadline(&lease), lease.ttl());
    tell(News::Claim(Ok(Acquired {
        deadline,
        ttl,
        environment,
        witness,
    })));
    internals::tidy(&mut lease);

    let mut standing = Standing::Held;
    loop {
        match requests.recv_timeout(if standing == Standing::Lost {
            LOOKOUT
        } else {
            lease.until_next_pulse()
        }) {
            Ok(Request::PulseNow) | Err(RecvTimeoutError::Timeout) => {}
            Ok(Request::Release) => break,
            Err(RecvTimeoutError::Disconnected) => return,
        }
        standing = pulse(&mut lease, standing, &tell);
        match standing {
            Standing::Held => {
                // First, so that a suspended command wakes to its TERM.
                if lease.asked_to_stop() {
                    watchdog.offer(&Order::StepDown);
                }
                watchdog.offer(&Order::Verified(internals::deadline(&lease)));
            }
            Standing::Contended => {}
            Standing::Lost => watchdog.offer(&Order::Lost {
                successor: has_successor(&store, &lease),
            }),
        }
    }
    if lease.remaining().is_zero() {
        // To learn whether the command overran into a successor's time.
        pulse(&mut lease, standing, &tell);
    }
    drop(pid_file);
    tell(News::Released(ManuallyDrop::into_inner(lease).release()));
}

/// Pulses, and tells of changes. An ordinary pulse does not wake the main thread.
fn pulse<E>(lease: &mut Lease, before: Standing, tell: impl Fn(News<E>)) -> Standing {
    if before == Standing::Lost {
        return before;
    }
    let (standing, news) = match lease.pulse() {
        Pulse::Held if before == Standing::Held => return before,
        Pulse::Held => (Standing::Held, News::Contention(None)),
        Pulse::Contended(error) => (Standing::Contended, News::Contention(Some(error))),
        Pulse::Lost(error) => (Standing::Lost, News::Lost(error)),
    };
    tell(news);
    standing
}

fn has_successor(store: &Store, lease: &Lease) -> bool {
    store
        .status(lease.role())
        .is_ok_and(|status| status.holder.is_some())
}
