//! Waits for `flock` on threads, since that call has no timeout and cannot be polled.
//!
//! A thread outlives a waiter that gave up, and ends when the lock comes free.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use rustix::fs::{FlockOperation, flock};
use rustix::io::retry_on_intr;

use crate::sys::wakeup::{Wakeup, locked};

/// One thread to a file however often it is waited for, so that timeouts do not pile threads up.
/// The key is the device and the inode.
type Watched = Mutex<BTreeMap<(u64, u64), Vec<Wakeup>>>;

/// A forked child has none of its parent's threads, and one of those may have held the mutex. So
/// each generation takes a table of its own, and those beyond the last must poll.
fn watched_by_this_process() -> io::Result<&'static Watched> {
    static TABLES: [(AtomicU32, Watched); 16] =
        [const { (AtomicU32::new(0), Mutex::new(BTreeMap::new())) }; 16];
    let pid = std::process::id();
    let own = TABLES.iter().find(|(owner, _)| {
        let taken = owner.compare_exchange(0, pid, SeqCst, SeqCst);
        taken.is_ok() || taken == Err(pid)
    });
    Ok(&own.ok_or(io::ErrorKind::QuotaExceeded)?.1)
}

pub(super) fn wake_when_unlocked(file: File, wakeup: &Wakeup) -> io::Result<()> {
    let metadata = file.metadata()?;
    let (table, key) = (watched_by_this_process()?, (metadata.dev(), metadata.ino()));
    let mut watched = locked(table);
    if let Some(wakeups) = watched.get_mut(&key) {
        wakeups.retain(|known| known != wakeup && !known.is_abandoned());
        wakeups.push(wakeup.clone());
        return Ok(());
    }
    spawn(move || {
        let came_free = retry_on_intr(|| flock(&file, FlockOperation::LockShared)).is_ok();
        let wakeups = locked(table).remove(&key).unwrap_or_default();
        // Waking after a failure would turn the waiter's polling into a busy loop.
        if came_free {
            wakeups.iter().for_each(Wakeup::wake);
        }
    })?;
    watched.insert(key, vec![wakeup.clone()]);
    Ok(())
}

fn spawn(wait: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let thread = std::thread::Builder::new().name("tenure-wait".into());
    thread.stack_size(64 * 1024).spawn(wait).map(drop)
}
