//! Makes a whole [`Store`] out of *get*, *put if unchanged* and *list*.
//!
//! Every feature then works on it, except fenced file writes. A holder that crashes is replaced after its TTL.
//!
//! ```
//! use std::collections::BTreeMap;
//! use std::sync::Mutex;
//! use std::time::Duration;
//!
//! use tenure::conditional::{ConditionalStore, Entry, Put};
//! use tenure::{Error, Role, Store};
//!
//! #[derive(Debug, Default)]
//! struct Memory(Mutex<BTreeMap<String, Entry>>);
//!
//! impl ConditionalStore for Memory {
//!     fn location(&self) -> &str {
//!         "memory://"
//!     }
//!
//!     fn get(&self, key: &str, _: Duration) -> Result<Option<Entry>, Error> {
//!         Ok(self.0.lock().unwrap().get(key).cloned())
//!     }
//!
//!     fn put(&self, put: &Put<'_>) -> Result<Option<Entry>, Error> {
//!         let mut entries = self.0.lock().unwrap();
//!         if entries.get(put.key) != put.replaces {
//!             return Ok(None);
//!         }
//!         // No two values are the same, so this store needs no versions.
//!         let entry = Entry::new(put.value, "");
//!         entries.insert(put.key.into(), entry.clone());
//!         Ok(Some(entry))
//!     }
//!
//!     fn list(&self, prefix: &str) -> Result<Vec<(String, Option<Entry>)>, Error> {
//!         let entries = self.0.lock().unwrap();
//!         let keys = entries.keys().filter(|key| key.starts_with(prefix));
//!         Ok(keys.map(|key| (key.clone(), None)).collect())
//!     }
//! }
//!
//! let (store, role) = (Store::conditional(Memory::default()), Role::new("backup")?);
//! let lease = store.claim(&role).acquire()?;
//! assert!(matches!(store.claim(&role).acquire(), Err(Error::Held(_))));
//! # Ok::<(), Error>(())
//! ```

mod attempt;
mod backend;
mod held;
mod interface;
mod listening;
mod record;
mod tickets;
pub(crate) mod value;

use std::sync::Arc;

pub use interface::{
    ConditionalStore, Entry, Notices, Page, Put, Subscription, Tell, Transactions,
};

use super::Store;
use super::backend::{About, Pace, Variables};
use crate::sys::environment::Environment;

/// Opens one that runs on the given clock, tokens and processes.
#[doc(hidden)]
pub fn open(environment: Environment, entries: Arc<dyn ConditionalStore>) -> Store {
    let about = About {
        location: entries.location().into(),
        is_directory: false,
        success_function: entries.success_function(),
        variables: Variables(entries.variables()),
        pace: Pace {
            poll: entries.poll_interval(),
            is_metered: entries.is_metered(),
            lists_records: !entries.is_metered(),
            checks_claim: entries.transactions().is_some(),
            ..Pace::SERVER
        },
    };
    let shared = Arc::new(record::Shared {
        entries,
        environment: environment.clone(),
        last_releases: Default::default(),
    });
    Store::over(environment, about, Arc::new(backend::Conditional(shared)))
}
