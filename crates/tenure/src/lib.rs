//! One live process per role, across processes, containers and virtual machines.
//!
//! A lease cannot stop a frozen holder from running for a moment after it thaws. What must never
//! happen twice goes through a [`Fence`], or carries the [epoch](Lease::epoch) to a system that
//! rejects older ones. Processes exclude each other only if they see the same [`Store`], and whoever
//! may write to that store is trusted.
//!
//! ```
//! use tenure::{Error, Pulse, Role, Store};
//!
//! # let directory = tempfile::tempdir()?;
//! let store = Store::directory(&directory)?;
//! let role = Role::new("backup")?;
//! let mut lease = store.claim(&role).acquire()?;
//!
//! // A rival is told who holds the role.
//! assert!(matches!(store.claim(&role).acquire(), Err(Error::Held(_))));
//!
//! match lease.pulse() {
//!     Pulse::Held => lease.fence().write(directory.path().join("state"), &b"done"[..])?,
//!     Pulse::Contended(why) => eprintln!("doing nothing for now: {why}"),
//!     Pulse::Lost(why) => return Err(why.into()),
//! }
//! lease.release()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod claim;
pub mod daemon;
mod default_store;
mod error;
#[doc(hidden)]
pub mod internals;
mod lease;
pub mod locks;
mod operate;
mod record;
mod store;
mod store_methods;
mod sys;
pub mod testing;

pub use claim::builder::Claim;
pub use claim::judge::OnCorrupt;
pub use claim::pending::PendingClaim;
pub use error::Error;
pub use error::refusal::{Cause, Refusal, Requester};
pub use lease::events::{Event, Events};
pub use lease::fence::Fence;
pub use lease::held::{Lease, Pulse};
pub use lease::pulsed::PulsedLease;
pub use lease::stop::Stop;
pub use operate::doctor;
pub use operate::pause::PauseRequest;
pub use operate::prune::PruneRequest;
pub use operate::repair::Repair;
pub use operate::status::{State, Status};
pub use operate::stop::{StopRequest, Stopped};
pub use operate::watch::Watcher;
pub use record::ending::{EndCause, Ending};
pub use record::history::{Outcome, Tenure};
pub use record::holder::Holder;
pub use record::leftovers::Leftovers;
pub use record::once::Once;
pub use record::pause::Pause;
pub use record::period::Period;
pub use record::role::Role;
pub use record::ticket::Standby;
pub use record::timing::Timing;
pub use store::{Store, conditional};
#[doc(hidden)]
pub use sys::text;
