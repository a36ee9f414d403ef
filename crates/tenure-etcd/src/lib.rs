//! [etcd](https://etcd.io) as a store for [`tenure`], through its v3 JSON gateway.
//!
//! Expiry is the server's: a holder that crashes is replaced after its TTL. A file cannot be written
//! under the fence, so use [`Fence::check`](tenure::Fence::check) and the epoch.
//!
//! ```no_run
//! use tenure_etcd::Credentials;
//!
//! let store = tenure_etcd::open("etcds://one:2379,two:2379/my-app", &Credentials::from_env()?)?;
//! let lease = store.claim(&"backup".parse()?).acquire()?;
//! # Ok::<(), tenure::Error>(())
//! ```

mod address;
mod attempt;
mod client;
mod connections;
mod credentials;
mod early_end;
mod failover;
mod failure;
mod gateway;
mod handle;
mod held;
mod history;
mod keys;
mod layout;
mod record;
mod role;
mod rollback;
mod spares;
mod store;
mod tickets;

use std::sync::Arc;

use tenure::internals::{About, Environment, Pace, store_over};
use tenure::{Error, Store};

pub use credentials::Credentials;

/// Opens the store at `etcd://HOST:PORT[,HOST:PORT…][/PREFIX]`, or `etcds://…` for TLS. The default
/// port is 2379, and the default prefix `/tenure`. No server is asked yet.
///
/// # Errors
/// [`Error::Invalid`] for a wrong URL, and [`Error::Denied`] or [`Error::Io`] for credentials that
/// cannot be used.
pub fn open(url: &str, credentials: &Credentials) -> Result<Store, Error> {
    let client = client::Client::new(url.parse()?, credentials)?;
    let etcd = store::Etcd(gateway::Gateway::new(failover::Cluster::new(client)));
    let about = About {
        location: etcd.0.address().url.as_str().into(),
        is_directory: false,
        success_function: None,
        variables: Default::default(),
        pace: Pace {
            checks_claim: true,
            removes_ticket: true,
            ..Pace::SERVER
        },
    };
    Ok(store_over(Environment::default(), about, Arc::new(etcd)))
}
