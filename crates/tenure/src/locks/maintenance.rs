use std::process::Command;

use crate::claim::builder::Claim;
use crate::error::Error;
use crate::lease::fence::Fence;
use crate::lease::pulsed::PulsedLease;
use crate::lease::stop::Stop;
use crate::store::Store;

/// A long hold with a stated reason, which child processes share. Dropping it releases the role,
/// unless it was inherited.
///
/// ```
/// # use std::process::Command;
/// # use tenure::{locks::Maintenance, Role, Store};
/// # let directory = tempfile::tempdir()?;
/// # let (store, role) = (Store::directory(&directory)?, Role::new("database")?);
/// let maintenance = Maintenance::begin(store.claim(&role), "rebuilding the index")?;
/// // The child may call `begin` too, or `tenure run database`, and is let in.
/// maintenance.share_with(&mut Command::new("true")).status()?;
/// maintenance.release()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping it releases the role"]
pub struct Maintenance {
    store: Store,
    fence: Fence,
    stop: Stop,
    /// `None` where an ancestor pulses.
    lease: Option<PulsedLease>,
}

impl Maintenance {
    /// Joins the tenure that this process inherited, if that is current and of the claim's role and
    /// store. Otherwise it makes the claim, and pulses on a thread.
    ///
    /// Children outlive a holder that is killed, so rivals wait out its TTL, by which time their
    /// [fences](Fence::check) have closed.
    ///
    /// # Errors
    /// As for [`Claim::acquire`].
    pub fn begin(claim: Claim, reason: impl Into<String>) -> Result<Self, Error> {
        let (store, stop) = (claim.store.clone(), claim.stop.clone());
        let (fence, lease) = match store.inherited_fence(&claim.role)? {
            Some(fence) => (fence, None),
            None => {
                let lease = claim.reason(reason).without_witness().acquire()?;
                (lease.fence(), Some(lease.keep_pulsing()?))
            }
        };
        Ok(Self {
            store,
            fence,
            stop,
            lease,
        })
    }

    /// Gives a command the environment through which it inherits this tenure.
    pub fn share_with<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.envs(self.fence.variables(&self.store))
    }

    /// Whether the tenure is an ancestor's.
    pub fn is_inherited(&self) -> bool {
        self.lease.is_none()
    }

    /// Whether the claim's [`Stop`] asks for the end or, unless the tenure is an ancestor's, `tenure stop` does.
    pub fn asked_to_stop(&self) -> bool {
        self.stop.is_requested() || self.lease.as_ref().is_some_and(PulsedLease::asked_to_stop)
    }

    /// A handle with which work checks this tenure, and writes under it.
    pub fn fence(&self) -> Fence {
        self.fence.clone()
    }

    /// Gives the role up, unless it was inherited.
    ///
    /// # Errors
    /// As for [`Lease::release`](crate::Lease::release).
    pub fn release(self) -> Result<(), Error> {
        self.lease.map_or(Ok(()), PulsedLease::release)
    }
}
