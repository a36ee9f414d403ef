//! Waits for `flock` on threads, since that call has no timeout and cannot be polled.
//!
//! A thread outlives a waiter that gave up, and ends when the lock comes free.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;

use rustix::fs::{FlockOperation, flock};
use rustix::io::retry_on_intr;

use crate::sys::per_process::PerProcess;
use crate::sys::threads::spawn;
use crate::sys::wakeup::{Wakeup, locked};

/// One thread to a file however often it is waited for, so that timeouts do not pile threads up.
/// The key is the device and the inode.
type Watched = Mutex<BTreeMap<(u64, u64), Vec<Wakeup>>>;

static WATCHED: PerProcess<Watched> = PerProcess::new();

pub(super) fn wake_when_unlocked(file: File, wakeup: &Wakeup) -> io::Result<()> {
    let metadata = file.metadata()?;
    let (table, key) = (WATCHED.get(), (metadata.dev(), metadata.ino()));
    let mut watched = locked(table);
    if let Some(wakeups) = watched.get_mut(&key) {
        wakeups.retain(|known| known != wakeup && !known.is_abandoned());
        wakeups.push(wakeup.clone());
        return Ok(());
    }
    spawn("tenure-wait", move || {
        let came_free = retry_on_intr(|| flock(&file, FlockOperation::LockShared)).is_ok();
        let wakeups = locked(table).remove(&key).unwrap_or_default();
        // Whoever wakes may want the lock.
        drop(file);
        // Waking after a failure would turn the waiter's polling into a busy loop.
        if came_free {
            wakeups.iter().for_each(Wakeup::wake);
        }
    })?;
    watched.insert(key, vec![wakeup.clone()]);
    Ok(())
}
