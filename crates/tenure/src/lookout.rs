//! A thread that waits for a server to report a change.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use crate::bell::Bell;
use crate::clock::{Clock, SystemClock};

/// At most one such thread at a time.
#[derive(Debug, Default)]
pub struct Lookout {
    on_duty: Arc<AtomicBool>,
}

impl Lookout {
    /// How long a watch may last. Its thread outlives its owner by no more, and a connection that
    /// has silently broken is found out.
    pub const SHIFT: Duration = Duration::from_secs(60);

    /// Unless one is on duty, starts `watch`, which says whether it saw a change, to ring the bell.
    pub fn post(&self, bell: &Bell, watch: impl FnOnce() -> bool + Send + 'static) {
        if self.on_duty.swap(true, SeqCst) {
            return;
        }
        let (on_duty, bell) = (self.on_duty.clone(), bell.clone());
        let thread = thread::Builder::new().name("tenure-watch".into());
        let spawned = thread.spawn(move || {
            let began = SystemClock.awake();
            let has_changed = watch();
            on_duty.store(false, SeqCst);
            // Ringing for a watch that fails at once would turn polling into a busy loop.
            if has_changed || SystemClock.awake() > began + Duration::from_secs(1) {
                bell.ring();
            }
        });
        if spawned.is_err() {
            self.on_duty.store(false, SeqCst);
        }
    }

    /// Whether a watch is running, and so has seen no change.
    pub fn is_on_duty(&self) -> bool {
        self.on_duty.load(SeqCst)
    }
}
