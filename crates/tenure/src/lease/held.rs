use std::sync::Arc;
use std::time::Duration;

use crate::claim::builder::Claim;
use crate::error::Error;
use crate::lease::fence::Fence;
use crate::lease::state::LeaseState;
use crate::record::ending::{Ending, Report};
use crate::record::role::Role;
use crate::record::{Liveness, Record};
use crate::store::interface::HeldRecord;
use crate::sys::environment::Environment;
use crate::sys::stop::Stop;

/// A role, held for as long as it is pulsed. Dropping it releases the role.
///
/// ```
/// # use tenure::{Pulse, Role, Store};
/// # let directory = tempfile::tempdir()?;
/// # let (store, role) = (Store::directory(&directory)?, Role::new("backup")?);
/// # let mut batches = 0..1;
/// let mut lease = store.claim(&role).acquire()?;
/// while !lease.asked_to_stop() {
///     match lease.pulse() {
///         Pulse::Held if batches.next().is_none() => break,
///         Pulse::Held => {}
///         Pulse::Contended(_) => std::thread::sleep(lease.until_next_pulse()),
///         Pulse::Lost(why) => return Err(why.into()),
///     }
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping a lease releases the role"]
pub struct Lease {
    pub(crate) held: Box<dyn HeldRecord>,
    pub(crate) predecessor: Option<Box<Record>>,
    fence: Fence,
    pub(crate) state: Arc<LeaseState>,
    pub(crate) environment: Environment,
    /// The claim's.
    pub(crate) stop: Stop,
    /// When the last verified pulse began, and the last of any outcome.
    verified_at: Duration,
    attempted_at: Duration,
    released: bool,
    /// The process that acquired it.
    pid: u32,
}

/// The answer to [`Lease::pulse`].
#[derive(Debug)]
#[must_use = "a pulse that is not `Held` forbids acting"]
pub enum Pulse {
    /// The role is ours: act, until [`Lease::remaining`] runs out.
    Held,
    /// It could not be verified: do nothing, and pulse again.
    Contended(Error),
    /// The tenure is over, and every later pulse says the same.
    Lost(Error),
}

impl Lease {
    pub(crate) fn new(
        claim: &Claim,
        held: Box<dyn HeldRecord>,
        began: Duration,
        predecessor: Option<Record>,
    ) -> Self {
        let environment = claim.store.environment.clone();
        let deadline = deadline_after(began, held.record().liveness);
        let state = Arc::new(LeaseState::new(claim.role.clone(), deadline));
        Self {
            fence: Fence::of_holder(held.record(), &claim.handle, &state, &environment.clock),
            held,
            predecessor: predecessor.map(Box::new),
            state,
            environment,
            stop: claim.stop.clone(),
            verified_at: began,
            attempted_at: began,
            released: false,
            pid: std::process::id(),
        }
    }

    /// Shows rivals that the holder lives, and verifies that it still holds the role.
    ///
    /// A late pulse is no loss: if nobody took over meanwhile, the tenure goes on.
    pub fn pulse(&mut self) -> Pulse {
        match self.renew() {
            Ok(()) => Pulse::Held,
            Err(lost @ Error::Lost { .. }) => Pulse::Lost(lost),
            Err(other) => {
                self.state.doubt(&other);
                Pulse::Contended(other)
            }
        }
    }

    fn renew(&mut self) -> Result<(), Error> {
        self.state.not_ended()?;
        let began = self.environment.clock.elapsed();
        self.attempted_at = began;
        let after_gap = began.saturating_sub(self.verified_at) > self.ttl() / 2;
        let renewal = self.held.pulse(self.environment.clock.wall(), after_gap);
        if self.state.note(renewal)?.asked_to_stop {
            self.state.ask_to_stop();
        }
        self.verified_at = began;
        let deadline = deadline_after(began, self.held.record().liveness);
        self.state.verified_until(deadline);
        // The pulse itself may have taken longer than it is good for.
        self.state.permits(self.environment.clock.elapsed())
    }

    /// How long the holder may go on acting without another held pulse.
    ///
    /// It counts nine tenths of the TTL from the start of the last one, and runs on during suspend.
    pub fn remaining(&self) -> Duration {
        self.deadline()
            .saturating_sub(self.environment.clock.elapsed())
    }

    pub(crate) fn deadline(&self) -> Duration {
        self.state.deadline()
    }

    /// How long until the next pulse is due.
    pub fn until_next_pulse(&self) -> Duration {
        let due = self.attempted_at + self.held.record().liveness.pace().pulse();
        due.saturating_sub(self.environment.clock.elapsed())
    }

    /// How long after its last pulse this holder may be replaced.
    pub fn ttl(&self) -> Duration {
        self.held.record().liveness.pace().ttl()
    }

    /// Whether a pulse has found a request from `tenure stop`. Finish up and release.
    pub fn asked_to_stop(&self) -> bool {
        self.state.is_asked_to_stop()
    }

    /// The role.
    pub fn role(&self) -> &Role {
        self.fence.role()
    }

    /// The random name of this tenure. A child process joins it with [`Store::fence`](crate::Store::fence).
    pub fn token(&self) -> &str {
        self.fence.token()
    }

    /// A number above that of every earlier tenure of the role, and below 2<sup>63</sup>.
    ///
    /// Send it along with each effect, to a system that rejects numbers below the highest it has seen.
    pub fn epoch(&self) -> u64 {
        self.fence.epoch()
    }

    /// A handle with which work on other threads checks this tenure, and writes under it.
    pub fn fence(&self) -> Fence {
        self.fence.clone()
    }

    /// Gives the role up. Once this has returned `Ok`, no fenced write of this tenure lands.
    ///
    /// # Errors
    /// If the store could not be told. The role then comes free as after a crash.
    pub fn release(mut self) -> Result<(), Error> {
        self.release_once()
    }

    /// Gives the role up, and says how the work ended and with which exit code, if any.
    ///
    /// # Errors
    /// As for [`Lease::release`], and [`Error::Lost`] if the tenure turns out to have been over
    /// already, so that the work may have overlapped a successor's.
    pub fn finish(mut self, ending: Ending, exit_code: Option<u8>) -> Result<(), Error> {
        let ending = Some(ending);
        self.give_up(Report { ending, exit_code })
    }

    pub(crate) fn release_once(&mut self) -> Result<(), Error> {
        match self.give_up(Report::default()) {
            Err(Error::Lost { .. }) => Ok(()),
            released => released,
        }
    }

    fn give_up(&mut self, report: Report) -> Result<(), Error> {
        // A forked child has a copy of the lease, but the role is its parent's.
        if std::mem::replace(&mut self.released, true) || std::process::id() != self.pid {
            return Ok(());
        }
        let was_current = self.state.not_ended();
        self.state.end("it was released");
        let released = self.held.release(self.environment.clock.wall(), report);
        released.and(was_current)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Err(error) = self.release_once() {
            tracing::warn!(role = %self.role(), "the role was not released: {error}");
        }
    }
}

fn deadline_after(verified_at: Duration, liveness: Liveness) -> Duration {
    match liveness {
        Liveness::Pulse(timing) => verified_at + timing.validity(),
        Liveness::Process => Duration::MAX,
    }
}
