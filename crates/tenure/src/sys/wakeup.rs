use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Cuts a wait short. One that is triggered before the wait is not lost.
#[derive(Clone, Default)]
pub struct Wakeup(Arc<(Mutex<Triggers>, Condvar)>);

#[derive(Default)]
struct Triggers {
    is_pending: bool,
    count: u64,
    hook: Option<Arc<dyn Fn() + Send + Sync>>,
}

impl std::fmt::Debug for Wakeup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Wakeup")
    }
}

impl Wakeup {
    /// Ends the current wait, or else the next.
    pub fn wake(&self) {
        let (triggers, changed) = &*self.0;
        let mut triggers = locked(triggers);
        (triggers.is_pending, triggers.count) = (true, triggers.count + 1);
        let hook = triggers.hook.clone();
        drop(triggers);
        hook.map_or_else(|| changed.notify_all(), |hook| hook());
    }

    /// From now on each trigger calls `hook`, in place of ending a wait. So does one that is pending.
    pub(crate) fn on_wake(&self, hook: impl Fn() + Send + Sync + 'static) {
        let (hook, mut triggers) = (Arc::new(hook), locked(&self.0.0));
        triggers.hook = Some(hook.clone());
        if triggers.is_pending {
            drop(triggers);
            hook();
        }
    }

    /// How often it has been triggered.
    pub fn count(&self) -> u64 {
        locked(&self.0.0).count
    }

    /// Blocks until it is triggered or for `limit`, and says whether it was.
    pub fn wait(&self, limit: Duration) -> bool {
        let (triggers, changed) = &*self.0;
        let (mut triggers, _) = changed
            .wait_timeout_while(locked(triggers), limit, |it| !it.is_pending)
            .unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut triggers.is_pending)
    }

    /// Whether nobody else has this wakeup, so that nobody can be woken any more.
    pub fn is_abandoned(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }
}

impl PartialEq for Wakeup {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// Locks a mutex whose content stays valid even if a thread panicked while holding it.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
