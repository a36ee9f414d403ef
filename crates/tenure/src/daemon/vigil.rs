//! Tells a daemon of its deadline and of its `Stop`, from a thread that never waits for the store.

use std::thread;
use std::time::Duration;

use crate::{Error, Lease};

/// A timer stands still while the machine sleeps, so it is never set for longer.
const LONGEST_REST: Duration = Duration::from_millis(500);

/// The thread ends with the tenure.
pub(super) fn keep(lease: &Lease) -> Result<(), Error> {
    let (standing, stop) = (lease.standing.clone(), lease.stop.clone());
    let (clock, bell) = (lease.environment.clock.clone(), stop.bell());
    standing.ring_on_change(&bell);
    let watch = move || {
        while standing.not_ended().is_ok() {
            if stop.is_requested() {
                standing.ask_to_stop();
            }
            let left = standing.note_time(clock.elapsed());
            bell.wait(left.map_or(LONGEST_REST, |left| left.min(LONGEST_REST)));
        }
    };
    let spawned = thread::Builder::new()
        .name("tenure-vigil".into())
        .spawn(watch);
    spawned.map(drop).map_err(Error::no_thread)
}
