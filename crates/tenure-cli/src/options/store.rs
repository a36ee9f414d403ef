//! Opens the store that `--store` names.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use tenure::Store;
use tenure::internals::Printable;
use tenure_etcd::Credentials;

use crate::exit::Failure;
use crate::report::Reporter;

#[derive(Debug, clap::Args)]
pub struct StoreOption {
    /// A directory that exists, etcd://HOST:PORT[,...][/PREFIX], etcds://... or k8s://[NAMESPACE]
    /// [default: $XDG_STATE_HOME/tenure, else ~/.local/state/tenure]
    #[arg(
        long,
        env = "TENURE_STORE",
        hide_env_values = true,
        value_name = "DIR|URL"
    )]
    #[arg(value_hint = clap::ValueHint::DirPath)]
    store: Option<OsString>,
}

impl StoreOption {
    /// Opens the store, making the default one on first use.
    pub fn open(&self, reporter: &mut Reporter) -> Result<Store, Failure> {
        let store = match &self.store {
            Some(location) => open(location)?,
            None => Store::user_default()?,
        };
        reporter.about_store(&store);
        if self.store.is_none() && is_in_container() {
            let message = "warning: the default store is private to this container, so it keeps \
                           out nothing outside it. Name a shared one with --store or TENURE_STORE";
            reporter.note("warning", message);
        }
        Ok(store)
    }

    /// Opens the store without making anything: `None` is a default store that was never used.
    pub fn open_existing(&self, reporter: &mut Reporter) -> Result<Option<Store>, Failure> {
        if self.store.is_none() && matches!(Store::user_default_path()?.try_exists(), Ok(false)) {
            return Ok(None);
        }
        self.open(reporter).map(Some)
    }
}

pub fn open(location: &OsStr) -> Result<Store, Failure> {
    let text = location.to_string_lossy();
    if text.trim().is_empty() {
        // Probably an unset shell variable. Falling back to the default would make a second holder.
        return Err(Failure::usage(
            "the store's name is empty: give --store or TENURE_STORE a value, or leave it out",
        ));
    }
    let url = text.trim().split_once("://");
    let scheme = url.map(|(scheme, _)| scheme.to_ascii_lowercase());
    match scheme.as_deref().filter(|scheme| !scheme.contains('/')) {
        None => Ok(Store::directory(super::path::as_meant(location))?),
        Some("etcd" | "etcds") => Ok(tenure_etcd::open(&text, &Credentials::from_env()?)?),
        #[cfg(feature = "kubernetes")]
        Some("k8s") => Ok(tenure_kubernetes::open(&text)?),
        #[cfg(not(feature = "kubernetes"))]
        Some("k8s") => Err(Failure::usage(
            "this tenure was built without Kubernetes: \
             add `--features kubernetes` to the `cargo install` that made it",
        )),
        Some(scheme) => Err(Failure::usage(format!(
            "{}:// is no kind of store: name a directory, or use etcd://, etcds:// or k8s://",
            Printable(scheme)
        ))),
    }
}

pub fn is_in_container() -> bool {
    let is_set = |name| std::env::var_os(name).is_some();
    let exists = |path| Path::new(path).exists();
    ["container", "KUBERNETES_SERVICE_HOST"]
        .into_iter()
        .any(is_set)
        || ["/.dockerenv", "/run/.containerenv"]
            .into_iter()
            .any(exists)
}
