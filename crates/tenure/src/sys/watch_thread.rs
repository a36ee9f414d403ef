//! A thread that waits for a server to report a change.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::sys::environment::Environment;
use crate::sys::wakeup::Wakeup;

/// So often a watch looks whether its owner has gone.
const BETWEEN_LOOKS: Duration = Duration::from_millis(500);

thread_local! {
static OWNER: RefCell<Option<Weak<()>>> = const { RefCell::new(None) };
}

/// At most one such thread at a time.
#[derive(Debug, Default)]
pub struct WatchThread {
    running: Arc<AtomicBool>,
    alive: Arc<()>,
}

impl WatchThread {
    /// How long a watch may last, so that a connection that has silently broken is found out.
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
        let (clock, owner) = (environment.clock.clone(), self.owner());
        let spawned = environment.processes.start_watch(Box::new(move || {
            OWNER.set(Some(owner));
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

    /// How long the calling thread may block, of the time that is `left`, before it asks again. `None`
    /// ends a watch whose owner has gone. Any other thread gets all of its time.
    pub fn may_block(left: Duration) -> Option<Duration> {
        OWNER.with_borrow(|owner| match owner {
            Some(owner) => (owner.strong_count() > 0).then(|| left.min(BETWEEN_LOOKS)),
            None => Some(left),
        })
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
