//! A lease that pulses itself.

use std::sync::Arc;
use std::time::Duration;

use super::deadline_timer::{self, DeadlineTimer};
use super::events::Events;
use super::fence::Fence;
use super::held::Lease;
use super::pulser::Pulser;
use super::state::LeaseState;
use super::stop::Stop;
use crate::error::Error;
use crate::record::ending::Ending;

/// A role that a thread keeps pulsed. Dropping it releases the role.
///
/// A forked child that drops its copy releases nothing, and no longer keeps the role from a successor.
///
/// ```
/// # use tenure::{Event, Role, Stop, Store};
/// # let directory = tempfile::tempdir()?;
/// # let (store, role, stop) = (Store::directory(&directory)?, Role::new("api")?, Stop::new());
/// let lease = store.claim(&role).stop_on(&stop).acquire()?.keep_pulsing()?;
/// # stop.request();
/// for event in lease.events() {
///     match event {
///         Event::Unverified(why) => println!("pausing: {why}"),
///         Event::Verified => println!("going on"),
///         Event::Lost(why) => return Err(why.into()),
///         _ => break, // asked to stop
///     }
/// }
/// lease.release()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping a lease releases the role"]
pub struct PulsedLease {
    pub(crate) pulser: Pulser,
    pub(crate) state: Arc<LeaseState>,
    pub(crate) stop: Stop,
    fence: Fence,
    _timer: DeadlineTimer,
}

impl Lease {
    /// Has the lease pulsed until it is released or lost. All leases of a store share a few threads for that.
    ///
    /// # Errors
    /// [`Error::Unverified`] if no thread can be started. The role is then released.
    pub fn keep_pulsing(self) -> Result<PulsedLease, Error> {
        let _timer = deadline_timer::start(&self)?;
        let (state, stop, fence) = (self.state.clone(), self.stop.clone(), self.fence());
        let pulser = Pulser::start(self, |_, _| {}).map_err(|(_, error)| error)?;
        Ok(PulsedLease {
            pulser,
            _timer,
            state,
            stop,
            fence,
        })
    }
}

impl PulsedLease {
    /// A handle with which work checks this tenure and writes under it. It has the epoch, token and slot.
    pub fn fence(&self) -> Fence {
        self.fence.clone()
    }

    /// What happens to the tenure from now on. Each caller gets its own, to take to any thread or task.
    pub fn events(&self) -> Events {
        Events::of(self.state.clone())
    }

    /// As [`Lease::remaining`].
    pub fn remaining(&self) -> Duration {
        self.state
            .deadline()
            .saturating_sub(self.fence.clock().elapsed())
    }

    /// Whether `tenure stop`, or the claim's [`Stop`], asks for the end. Finish up and release.
    pub fn asked_to_stop(&self) -> bool {
        self.stop.is_requested() || self.state.is_asked_to_stop()
    }

    /// As [`Lease::succeeded`].
    ///
    /// # Errors
    /// The same.
    pub fn succeeded(&self) -> Result<(), Error> {
        self.pulser.lease().succeeded()
    }

    /// As [`Lease::release`].
    ///
    /// # Errors
    /// The same.
    pub fn release(self) -> Result<(), Error> {
        self.pulser.end_with(Lease::release_once, Ok(()))
    }

    /// As [`Lease::finish`].
    ///
    /// # Errors
    /// The same.
    pub fn finish(self, ending: Ending, exit_code: Option<u8>) -> Result<(), Error> {
        self.pulser.end_with(
            |lease| lease.conclude(Some(ending), false, exit_code),
            Ok(()),
        )
    }

    /// Releases a role that nobody has worked under.
    pub(crate) fn give_back(self) {
        self.pulser.end_with(|lease| drop(lease.give_back()), ());
    }
}
