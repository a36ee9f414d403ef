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

use crate::sys::wakeup::{Wakeup, locked};

/// One thread to a file however often it is waited for, so that timeouts do not pile threads up.
/// The key is the pid (a forked child has none of its parent's threads), the device and the inode.
static WATCHED: Mutex<BTreeMap<(u32, u64, u64), Vec<Wakeup>>> = Mutex::new(BTreeMap::new());

pub(super) fn wake_when_unlocked(file: File, wakeup: &Wakeup) -> io::Result<()> {
    let metadata = file.metadata()?;
    let key = (std::process::id(), metadata.dev(), metadata.ino());
    let mut watched = locked(&WATCHED);
    if let Some(wakeups) = watched.get_mut(&key) {
        wakeups.retain(|known| known != wakeup && !known.is_abandoned());
        wakeups.push(wakeup.clone());
        return Ok(());
    }
    spawn(move || {
        let came_free = retry_on_intr(|| flock(&file, FlockOperation::LockShared)).is_ok();
        let wakeups = locked(&WATCHED).remove(&key).unwrap_or_default();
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
