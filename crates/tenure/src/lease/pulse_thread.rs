//! The one loop that keeps a lease pulsed, on a thread of its own.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::error::Error;
use crate::lease::held::{Lease, Pulse};
use crate::sys::wakeup::{Wakeup, locked};

/// A tenure that is shorter than this never pays for listening for requests to stop.
const LISTEN_AFTER: Duration = Duration::from_millis(50);

/// Dropping it ends the thread and releases the lease.
#[derive(Debug)]
pub struct PulseThread {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
    pid: u32,
}

#[derive(Debug)]
struct Shared {
    lease: Mutex<Lease>,
    /// Asks for a pulse at once, unless the thread is halted.
    wakeup: Wakeup,
    halted: AtomicBool,
}

impl PulseThread {
    /// Starts to pulse, and shows `observer` each outcome. If no thread can be started, the lease comes back.
    #[expect(clippy::result_large_err, reason = "it is called once in a tenure")]
    pub fn start(
        lease: Lease,
        observer: impl FnMut(&Lease, Pulse) + Send + 'static,
    ) -> Result<Self, (Self, Error)> {
        let shared = Arc::new(Shared {
            wakeup: Wakeup::default(),
            lease: Mutex::new(lease),
            halted: AtomicBool::new(false),
        });
        let (builder, own) = (
            thread::Builder::new().name("tenure-pulse".into()),
            shared.clone(),
        );
        let mut started = Self {
            shared,
            thread: None,
            pid: std::process::id(),
        };
        match builder.spawn(move || own.pulse_until_halted(observer)) {
            Ok(thread) => started.thread = Some(thread),
            Err(why) => return Err((started, Error::no_thread(why))),
        }
        Ok(started)
    }

    /// The lease, between two of the thread's pulses.
    pub fn lease(&self) -> MutexGuard<'_, Lease> {
        locked(&self.shared.lease)
    }

    /// Has the thread pulse without waiting for its time.
    pub fn pulse_now(&self) {
        self.shared.wakeup.wake();
    }

    /// Ends the thread, and leaves pulsing to the caller.
    pub(crate) fn halt(&mut self) {
        self.shared.halted.store(true, SeqCst);
        self.shared.wakeup.wake();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }

    /// Does something last with the lease, such as releasing it, without waiting for the thread to end first.
    pub fn end_with<T>(self, last: impl FnOnce(&mut Lease) -> T, in_forked_child: T) -> T {
        if std::process::id() != self.pid {
            return in_forked_child;
        }
        self.shared.halted.store(true, SeqCst);
        last(&mut self.lease())
    }
}

impl Drop for PulseThread {
    fn drop(&mut self) {
        if std::process::id() == self.pid {
            return self.halt();
        }
        // A forked child has no such thread, and its copy of the lock must not keep its parent's role alive.
        std::mem::forget(self.thread.take());
        if let Ok(mut lease) = self.shared.lease.try_lock() {
            lease.for_each_record(|it| it.disown());
        }
    }
}

impl Shared {
    fn pulse_until_halted(&self, mut observer: impl FnMut(&Lease, Pulse)) {
        let clock = locked(&self.lease).environment.clock.clone();
        let (listens_from, mut heard) = (clock.elapsed() + LISTEN_AFTER, 0);
        loop {
            let mut lease = locked(&self.lease);
            if self.halted.load(SeqCst) {
                return;
            }
            let count = self.wakeup.count();
            if std::mem::replace(&mut heard, count) != count || lease.until_next_pulse().is_zero() {
                let pulse = lease.pulse();
                let is_lost = matches!(pulse, Pulse::Lost(_));
                observer(&lease, pulse);
                if is_lost {
                    return;
                }
            }
            let until_listening = match listens_from.saturating_sub(clock.elapsed()) {
                Duration::ZERO => {
                    lease.for_each_record(|it| it.wake_on_stop(&self.wakeup));
                    Duration::MAX
                }
                left => left,
            };
            // Even after a slow pulse, so that others get their turn at the lease.
            let rest = lease
                .until_next_pulse()
                .min(until_listening)
                .max(Duration::from_millis(1));
            drop(lease);
            clock.wait(&self.wakeup, rest);
        }
    }
}
