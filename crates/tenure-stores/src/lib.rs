//! Opens any of tenure's stores by the name that a user gives it, as the `tenure` command does.
//!
//! | name | store | feature |
//! | --- | --- | --- |
//! | a path | a directory that exists | |
//! | `etcd://HOST:PORT[,...][/PREFIX]`, `etcds://...` | etcd | `etcd` (default) |
//! | `k8s://[NAMESPACE]` | Kubernetes | `kubernetes` |
//! | `postgres://[USER@]HOST[:PORT][,...]/DATABASE`, `postgresql://...`, `postgresql+DRIVER://...` | PostgreSQL | `postgres` (default) |
//! | `s3://BUCKET[/PREFIX]` | S3 | `s3` (default) |
//!
//! ```
//! # let directory = tempfile::tempdir()?;
//! # let configured = directory.path();
//! let store = tenure_stores::open(configured)?;
//! let lease = store.claim(&tenure::Role::new("backup")?).acquire()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod directory;
mod environment;
mod location;
mod other_stores;
#[doc(hidden)]
pub mod packages;
mod path;

#[doc(hidden)]
pub use directory::is_on_a_volume;
#[doc(hidden)]
pub use environment::{Inherited, open_default_for};
pub use environment::{inherited_fence, open_default};
pub use location::open;
#[doc(hidden)]
pub use other_stores::{OTHER_STORES, other_stores_variable};
#[doc(hidden)]
pub use path::path_as_meant;
