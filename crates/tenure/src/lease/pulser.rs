//! Keeps a lease pulsed, on the threads that its store has for that.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use crate::error::Error;
use crate::lease::held::{Lease, Pulse};
use crate::sys::wakeup::{Wakeup, locked};
use crate::sys::workers::{Lane, Task, Workers};

/// A tenure that is shorter than this never pays for listening for requests to stop.
const LISTEN_AFTER: Duration = Duration::from_millis(50);
/// Listening may take a thread. The further leases of a store learn of such a request at their next pulse.
const MOST_LISTENERS: usize = 2;
const WHILE_IN_USE: Duration = Duration::from_millis(10);

/// Dropping it ends the pulses and releases the lease.
#[derive(Debug)]
pub struct Pulser {
    shared: Arc<Shared>,
    task: Option<Task>,
    pid: u32,
}

#[derive(Debug)]
struct Shared {
    lease: Mutex<Lease>,
    /// Asks for a pulse at once, unless the pulses are halted.
    wakeup: Wakeup,
    halted: AtomicBool,
}

impl Pulser {
    /// Starts to pulse, and shows `observer` each outcome. If no thread can be started, the lease comes back.
    pub fn start(
        lease: Lease,
        mut observer: impl FnMut(&Lease, Pulse) + Send + 'static,
    ) -> Result<Self, (Self, Error)> {
        let (workers, first) = (
            Workers::of(lease.location(), Lane::Pulses),
            lease.until_next_pulse().min(LISTEN_AFTER),
        );
        let listens_from = lease.environment.clock.elapsed() + LISTEN_AFTER;
        let shared = Arc::new(Shared {
            wakeup: Wakeup::default(),
            lease: Mutex::new(lease),
            halted: AtomicBool::new(false),
        });
        let (own, listeners) = (shared.clone(), Arc::downgrade(&workers.listeners));
        let (mut heard, mut listening) = (0, None);
        let step = move || {
            let mut lease = match own.lease.try_lock() {
                Ok(lease) => lease,
                Err(TryLockError::Poisoned(lease)) => lease.into_inner(),
                // Other leases need this thread.
                Err(TryLockError::WouldBlock) => return Some(WHILE_IN_USE),
            };
            if own.halted.load(SeqCst) {
                return None;
            }
            let count = own.wakeup.count();
            if std::mem::replace(&mut heard, count) != count || lease.until_next_pulse().is_zero() {
                let pulse = lease.pulse();
                let is_lost = matches!(pulse, Pulse::Lost(_));
                observer(&lease, pulse);
                if is_lost {
                    return None;
                }
            }
            let mut rest = listens_from.saturating_sub(lease.environment.clock.elapsed());
            if rest.is_zero() {
                listening = listening.take().or_else(|| {
                    listeners
                        .upgrade()
                        .filter(|it| Arc::strong_count(it) <= MOST_LISTENERS + 1)
                });
                if listening.is_some() {
                    lease.for_each_record(|it| it.wake_on_stop(&own.wakeup));
                }
                rest = Duration::MAX;
            }
            let (rest, clock) = (
                lease.until_next_pulse().min(rest),
                lease.environment.clock.clone(),
            );
            drop(lease);
            // Even after a slow pulse, so that others get their turn at the lease.
            Some(clock.begin_wait(rest.max(Duration::from_millis(1))))
        };
        let started = workers.repeat(first, Some(&shared.wakeup), step);
        let with = |task| Self {
            shared,
            task,
            pid: std::process::id(),
        };
        match started {
            Ok(task) => Ok(with(Some(task))),
            Err(why) => Err((with(None), Error::no_thread(why))),
        }
    }

    /// The lease, between two pulses.
    pub fn lease(&self) -> MutexGuard<'_, Lease> {
        locked(&self.shared.lease)
    }

    /// Has it pulse without waiting for its time.
    pub fn pulse_now(&self) {
        self.shared.wakeup.wake();
    }

    /// Leaves pulsing to the caller.
    pub(crate) fn halt(&self) {
        self.shared.halted.store(true, SeqCst);
        self.task.iter().for_each(Task::cancel);
    }

    /// Does something last with the lease, such as releasing it.
    pub fn end_with<T>(self, last: impl FnOnce(&mut Lease) -> T, in_forked_child: T) -> T {
        if std::process::id() != self.pid {
            return in_forked_child;
        }
        self.shared.halted.store(true, SeqCst);
        last(&mut self.lease())
    }
}

impl Drop for Pulser {
    fn drop(&mut self) {
        if std::process::id() == self.pid {
            self.halt();
            // A worker may still have the lease, and would release it only later.
            self.lease().release_or_warn();
        } else if let Ok(mut lease) = self.shared.lease.try_lock() {
            // A forked child's copy of the lock must not keep its parent's role alive.
            lease.for_each_record(|it| it.disown());
        }
    }
}
