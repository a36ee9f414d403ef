//! Pulses a lease on a thread of its own.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::error::Error;
use crate::lease::held::{Lease, Pulse};
use crate::sys::wakeup::{Wakeup, locked};

/// Dropping it ends the thread and releases the lease.
#[derive(Debug)]
pub(crate) struct PulseThread {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Debug)]
struct Shared {
    lease: Mutex<Lease>,
    wakeup: Wakeup,
    halted: AtomicBool,
}

impl PulseThread {
    pub(crate) fn start(lease: Lease) -> Result<Self, Error> {
        let shared = Arc::new(Shared {
            wakeup: Wakeup::default(),
            lease: Mutex::new(lease),
            halted: AtomicBool::new(false),
        });
        let (builder, threads) = (thread::Builder::new(), shared.clone());
        let thread = builder.name("tenure-pulse".into());
        let thread = thread
            .spawn(move || threads.beat())
            .map_err(Error::no_thread)?;
        Ok(Self {
            shared,
            thread: Some(thread),
        })
    }

    /// The lease, between two of the thread's pulses.
    pub(crate) fn lease(&self) -> MutexGuard<'_, Lease> {
        locked(&self.shared.lease)
    }

    /// Ends the thread, and leaves pulsing to the caller.
    pub(crate) fn halt(&mut self) {
        self.shared.halted.store(true, SeqCst);
        self.shared.wakeup.wake();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }

    pub(crate) fn release(mut self) -> Result<(), Error> {
        self.halt();
        self.lease().release_once()
    }
}

impl Drop for PulseThread {
    fn drop(&mut self) {
        self.halt();
    }
}

impl Shared {
    fn beat(&self) {
        let clock = locked(&self.lease).environment.clock.clone();
        while !self.halted.load(SeqCst) {
            let mut lease = locked(&self.lease);
            if lease.until_next_pulse().is_zero() {
                match lease.pulse() {
                    Pulse::Held => {}
                    Pulse::Contended(why) => tracing::debug!(role = %lease.role(), "{why}"),
                    Pulse::Lost(_) => return,
                }
            }
            // Even after a slow pulse, so that others get their turn at the lease.
            let rest = lease.until_next_pulse().max(Duration::from_millis(1));
            drop(lease);
            clock.wait(&self.wakeup, rest);
        }
    }
}
