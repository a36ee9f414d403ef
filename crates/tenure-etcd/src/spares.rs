//! What a release leaves to the next claim of this process, so that the claim is one request. No I/O.

use std::sync::Mutex;
use std::time::Duration;

use tenure::internals::{LastReleases, PerProcess, locked};

use crate::gateway::{Entry, Kept};

const MOST_LEASES: usize = 64;

/// A lease, and when its TTL began.
pub(crate) type Dated = (Kept, Duration);

#[derive(Debug, Default)]
pub(crate) struct Spares {
    pub(crate) records: LastReleases<Entry>,
    /// Those without a key, by their TTL. One that is forgotten runs out.
    leases: PerProcess<Mutex<Vec<(Duration, Dated)>>>,
}

impl Spares {
    pub(crate) fn keep_lease(&self, ttl: Duration, lease: Dated) {
        let mut all = locked(self.leases.get());
        if all.len() >= MOST_LEASES {
            all.remove(0);
        }
        all.push((ttl, lease));
    }

    pub(crate) fn take_lease(&self, ttl: Duration) -> Option<Dated> {
        let mut all = locked(self.leases.get());
        let newest = all.iter().rposition(|it| it.0 == ttl)?;
        Some(all.remove(newest).1)
    }
}
