//! Opens the store that `--store` names.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use tenure::{Role, Store};
use tenure_stores::Inherited;
pub use tenure_stores::open;

use super::other_default;
use crate::exit::Failure;
use crate::report::Reporter;

#[derive(Debug, clap::Args)]
pub struct StoreOption {
    /// A directory, or the URL of a server
    ///
    /// A directory that exists, postgres://USER@HOST/DATABASE, s3://BUCKET[/PREFIX],
    /// etcd://HOST:PORT[,...][/PREFIX], etcds://... or k8s://[NAMESPACE]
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
    /// Opens the store in order to write to it, making the default one on first use.
    pub fn open(&self, reporter: &mut Reporter) -> Result<Store, Failure> {
        let store = self.open_named_or_default(reporter)?;
        self.mind_other_defaults(reporter, store.location(), Some(&store));
        Ok(store)
    }

    /// Opens the store without making anything: `None` is a default store that was never used.
    pub fn open_existing(&self, reporter: &mut Reporter) -> Result<Option<Store>, Failure> {
        if self.store.is_none() {
            let default = Store::user_default_path()?;
            if matches!(default.try_exists(), Ok(false)) {
                self.mind_other_defaults(reporter, default.as_os_str(), None);
                return Ok(None);
            }
        }
        let store = self.open_named_or_default(reporter)?;
        self.mind_other_defaults(reporter, store.location(), None);
        Ok(Some(store))
    }

    fn open_named_or_default(&self, reporter: &mut Reporter) -> Result<Store, Failure> {
        let store = match &self.store {
            Some(location) => open(location)?,
            None => Store::user_default()?,
        };
        reporter.about_store(&store);
        if self.store.is_none() && tenure::doctor::is_in_container() {
            let message = "warning: the default store is private to this container, so it keeps \
                           out nothing outside it. Name a shared one with --store or TENURE_STORE";
            reporter.note("warning", message);
        }
        Ok(store)
    }

    fn mind_other_defaults(&self, reporter: &Reporter, ours: &OsStr, claiming: Option<&Store>) {
        if let Some(role) = reporter.role()
            && self.is_implicit_for(&role)
        {
            other_default::warn_if_held(reporter, &role, Path::new(ours), claiming);
        }
    }

    /// Whether nobody chose this store for the role: it is the default, or that of another role's `run`.
    fn is_implicit_for(&self, role: &Role) -> bool {
        self.store.as_ref().is_none_or(|named| {
            let enclosing = Inherited::from_env();
            enclosing.is_ok_and(|run| run.location == *named && run.role != *role)
        })
    }
}
