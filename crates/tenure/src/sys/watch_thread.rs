//! A thread that waits for a server to report a change.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::sys::environment::Environment;
use crate::sys::wakeup::Wakeup;

/// At most one such thread at a time.
#[derive(Debug, Default)]
pub struct WatchThread {
    running: Arc<AtomicBool>,
    alive: Arc<()>,
}

impl WatchThread {
    /// How long a watch may last. Its thread outlives its owner by no more, and a connection that
    /// has silently broken is found out.
    pub const LONGEST: Duration = Duration::from_secs(60);

    /// Unless one is running, starts `watch`, which says whether it saw a change, to trigger the wakeup.
    pub fn post(
        &self,
        environment: &Environment,
        wakeup: &Wakeup,
        watch: impl FnOnce() -> bool + Send + 'static,
    ) {
        if self.running.swap(true, SeqCst) {
            return;
        }
        let (running, wakeup) = (self.running.clone(), wakeup.clone());
        let clock = environment.clock.clone();
        let spawned = environment.processes.start_watch(Box::new(move || {
            let began = clock.awake();
            let has_changed = watch();
            running.store(false, SeqCst);
            // Waking for a watch that fails at once would turn polling into a busy loop.
            if has_changed || clock.awake() > began + Duration::from_secs(1) {
                wakeup.wake();
            }
        }));
        if spawned.is_err() {
            self.running.store(false, SeqCst);
        }
    }

    /// By this a watch can tell that its owner has gone, and that it may end.
    pub fn owner(&self) -> Weak<()> {
        Arc::downgrade(&self.alive)
    }

    /// Whether a watch is running, and so has seen no change.
    pub fn is_running(&self) -> bool {
        self.running.load(SeqCst)
    }
}
