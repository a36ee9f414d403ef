//! Kubernetes `Lease` objects as a store for [`tenure`].
//!
//! `kubectl get lease` shows the holder, and tenure and client-go's leader election exclude each
//! other on one Lease. A holder that crashes is replaced after its TTL. A file cannot be written
//! under the fence, so use [`Fence::check`](tenure::Fence::check) and the epoch.
//!
//! The calls block, and work inside an async runtime as well as without one.
//!
//! ```no_run
//! let store = tenure_kubernetes::open("k8s://my-namespace")?;
//! let lease = store.claim(&"backup".parse()?).acquire()?;
//! # Ok::<(), tenure::Error>(())
//! ```

mod age;
mod client;
mod connection;
mod document;
mod failure;
mod kubeconfig;
mod leases;
mod names;
mod object;
mod plugin;
mod proxy;
mod settings;
mod transport;
mod twin;
mod version;
mod worker;
mod yaml;

use std::path::Path;

use tenure::{Error, Store};

/// Opens the store at `k8s://[NAMESPACE]`. No server is asked yet.
///
/// The cluster is that of `$KUBECONFIG` if that is set, else the one in whose pod this runs, else
/// that of `~/.kube/config`. The default namespace is the context's or the pod's. Tokens, certificates
/// and authorities that are replaced on disk later are taken up, but the server stays the same.
///
/// # Errors
/// [`Error::Invalid`] for a wrong URL, and [`Error::Denied`] for a configuration that cannot be used.
pub fn open(url: &str) -> Result<Store, Error> {
    open_in(url, None)
}

/// Opens the store at `k8s://[NAMESPACE]` in the current context of this kubeconfig file.
///
/// ```no_run
/// let store = tenure_kubernetes::open_with_kubeconfig("k8s://", "/etc/my-app/kubeconfig")?;
/// # Ok::<(), tenure::Error>(())
/// ```
///
/// # Errors
/// As for [`open`].
#[doc(hidden)]
pub fn open_with_kubeconfig(url: &str, kubeconfig: impl AsRef<Path>) -> Result<Store, Error> {
    open_in(url, Some(kubeconfig.as_ref()))
}

fn open_in(url: &str, kubeconfig: Option<&Path>) -> Result<Store, Error> {
    let client = client::Client::connect(names::namespace_in(url)?, kubeconfig)?;
    Ok(Store::conditional(leases::Leases::new(client)))
}
