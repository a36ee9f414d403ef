use super::pid_file::PidFile;
use crate::error::Error;
use crate::lease::fence::Fence;
use crate::lease::held::{Lease, Pulse};
use crate::lease::pulsed::PulsedLease;
use crate::lease::state::LeaseState;

/// A role that has [booted](super::Boot), and is pulsed on a thread. Dropping it releases the role.
///
/// Hand it to [`Daemon::sweep_every`], or work in your own way until it is time to stop:
///
/// ```
/// # use tenure::{daemon::Boot, Role, Stop, Store};
/// # let directory = tempfile::tempdir()?;
/// # let (store, role) = (Store::directory(&directory)?, Role::new("api")?);
/// let stop = Stop::on_termination()?;
/// let daemon = Boot::new(store.claim(&role).stop_on(&stop).acquire()?)?.finish()?;
/// let fence = daemon.fence(); // for the workers
/// # stop.request();
/// pollster::block_on(daemon.stopping())?; // or await it
/// // End the workers here, while the role is still ours.
/// daemon.release()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping a daemon releases the role"]
pub struct Daemon {
    /// First, so that it is removed before the release.
    pub(super) pid_file: Option<PidFile>,
    pub(super) lease: PulsedLease,
}

impl Daemon {
    pub(super) fn start(lease: Lease) -> Result<Self, Error> {
        Ok(Self {
            pid_file: None,
            lease: lease.keep_pulsing()?,
        })
    }

    /// Pulses until one is held. A moment's contention must not fail a boot.
    pub(super) fn verify(&self) -> Result<(), Error> {
        let mut lease = self.lease.pulser.lease();
        loop {
            match lease.pulse() {
                Pulse::Held => return Ok(()),
                Pulse::Contended(_) if !lease.remaining().is_zero() => {
                    lease.environment.clock.sleep(lease.until_next_pulse());
                }
                Pulse::Contended(why) | Pulse::Lost(why) => return Err(why),
            }
        }
    }

    /// A handle with which work checks this tenure, and writes under it.
    pub fn fence(&self) -> Fence {
        self.lease.fence()
    }

    /// Completes when it is time to stop. It works with any async runtime.
    ///
    /// `Ok` is a request, from the claim's [`Stop`](crate::Stop) or from `tenure stop`: the role is
    /// kept while you finish up.
    ///
    /// # Errors
    /// Stop acting at once. [`Error::Lost`] is final. [`Error::Unverified`] means that the deadline has
    /// passed without a held pulse: exit, or pause until [`Fence::check`] passes again.
    pub fn stopping(&self) -> impl Future<Output = Result<(), Error>> + Send + 'static + use<> {
        self.lease.state.clone().when(LeaseState::stopping)
    }

    /// Removes the pid file, and gives the role up.
    ///
    /// # Errors
    /// As for [`Lease::release`].
    pub fn release(self) -> Result<(), Error> {
        drop(self.pid_file);
        self.lease.release()
    }
}
