use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Cuts a wait short. A ring that comes before the wait is not lost.
#[derive(Clone, Debug, Default)]
pub struct Bell(Arc<(Mutex<bool>, Condvar)>);

impl Bell {
    /// Ends the current wait, or else the next.
    pub fn ring(&self) {
        let (rung, changed) = &*self.0;
        *locked(rung) = true;
        changed.notify_all();
    }

    /// Blocks until a ring or for `limit`, and says whether there was one.
    pub fn wait(&self, limit: Duration) -> bool {
        let (rung, changed) = &*self.0;
        let (mut rung, _) = changed
            .wait_timeout_while(locked(rung), limit, |rung| !*rung)
            .unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut *rung)
    }

    /// Whether nobody else has this bell, so that no ring can be heard any more.
    pub fn is_abandoned(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }
}

impl PartialEq for Bell {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// Locks a mutex whose content stays valid even if a thread panicked while holding it.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
