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

mod acquire;
mod backend;
mod bell;
mod claim;
mod clock;
pub mod daemon;
mod directory;
mod environment;
mod error;
mod fence;
mod fs;
mod holder;
mod inheritance;
#[doc(hidden)]
pub mod internals;
mod judge;
mod lease;
pub mod locks;
mod lookout;
mod operate;
mod pacemaker;
mod platform;
mod record;
mod refusal;
mod role;
mod standing;
mod status;
mod stop;
mod store;
mod text;
mod timing;

pub use claim::Claim;
pub use error::Error;
pub use fence::Fence;
pub use holder::Holder;
pub use judge::OnCorrupt;
pub use lease::{Lease, Pulse};
pub use refusal::{Refusal, Requester};
pub use role::Role;
pub use status::{State, Status};
pub use stop::Stop;
pub use store::Store;
pub use timing::Timing;
