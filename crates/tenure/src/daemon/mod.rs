//! A daemon that does nothing before it holds its role, nothing while that is unverified, and
//! nothing after it is lost.
//!
//! ```
//! use std::time::Duration;
//! use tenure::daemon::{Boot, Heartbeat};
//! use tenure::{Role, Stop, Store};
//!
//! # let directory = tempfile::tempdir()?;
//! # let data = directory.path();
//! let stop = Stop::on_termination()?;
//! let claim = Store::directory(data)?.claim(&Role::new("indexer")?);
//! let daemon = Boot::new(claim.stop_on(&stop).acquire()?)?
//!     .pid_file(data.join("indexer.pid"))?
//!     .receipt(data.join("indexer.json"), ())?;
//!
//! daemon.sweep_every(Duration::from_secs(10), Heartbeat::Thread, |fence| {
//!     # stop.request();
//!     Ok(fence.write(data.join("index"), &b"fresh"[..])?)
//! })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod boot;
pub(crate) mod pid_file;
mod posting;
pub(crate) mod receipt;
mod running;
mod sweep;

pub use boot::{Boot, Checking, Leased};
pub use running::Daemon;
pub use sweep::Heartbeat;
