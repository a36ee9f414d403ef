//! What this process has left in a server's records, so that its next claim of one needs no read.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::sys::per_process::PerProcess;
use crate::sys::wakeup::locked;

const MOST_ROLES: usize = 4096;

/// By the record's key. It is only a guess, which the claim's own condition checks.
#[derive(Debug)]
pub struct LastReleases<T: 'static>(PerProcess<Mutex<BTreeMap<String, T>>>);

impl<T> Default for LastReleases<T> {
    fn default() -> Self {
        Self(PerProcess::new())
    }
}

impl<T: Send> LastReleases<T> {
    /// Remembers one, and forgets another if there are too many.
    pub fn note(&self, key: &str, released: T) {
        let mut all = locked(self.0.get());
        if all.len() >= MOST_ROLES {
            all.pop_first();
        }
        all.insert(key.into(), released);
    }

    /// Gives one, and forgets it.
    pub fn take(&self, key: &str) -> Option<T> {
        locked(self.0.get()).remove(key)
    }
}
