use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose content stays valid even if a thread panicked while holding it.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
