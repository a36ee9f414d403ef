use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Cuts a wait short. A wake that comes before the wait is not lost.
#[derive(Clone, Debug, Default)]
pub struct Wakeup(Arc<(Mutex<bool>, Condvar)>);

impl Wakeup {
    /// Ends the current wait, or else the next.
    pub fn wake(&self) {
        let (woken, changed) = &*self.0;
        *locked(woken) = true;
        changed.notify_all();
    }

    /// Blocks until woken or for `limit`, and says whether there was one.
    pub fn wait(&self, limit: Duration) -> bool {
        let (woken, changed) = &*self.0;
        let (mut woken, _) = changed
            .wait_timeout_while(locked(woken), limit, |woken| !*woken)
            .unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut *woken)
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
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
