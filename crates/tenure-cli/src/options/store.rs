//! Opens the store that `--store` names.

use std::ffi::OsString;

use serde_json::{Map, Value};
use tenure::text::Printable;
use tenure::{Fence, Store, internals};
use tenure_stores::{open, open_default, open_default_for};

use crate::exit::Failure;
use crate::passwords;
use crate::report::Reporter;

/// What `docker run --init` and images put before a container's own first process.
const INITS: [&str; 5] = [
    "docker-init",
    "podman-init",
    "tini",
    "dumb-init",
    "catatonit",
];

#[derive(Debug, clap::Args)]
pub struct StoreOption {
    /// A directory, or the URL of a server
    ///
    /// A directory that exists, postgres://USER@HOST/DATABASE, s3://BUCKET[/PREFIX],
    /// etcd://HOST:PORT[,...][/PREFIX], etcds://... or k8s://[NAMESPACE]
    /// [default: $TENURE_STORE, else ~/.local/state/tenure]
    #[arg(long, value_name = "DIR|URL", value_hint = clap::ValueHint::DirPath)]
    store: Option<OsString>,
}

impl StoreOption {
    /// Opens the store in order to write to it, making the default one on first use.
    pub fn open(&self, reporter: &mut Reporter) -> Result<Store, Failure> {
        self.refuse_private_default()?;
        let store = match (&self.store, reporter.role()) {
            (Some(location), _) => open(location),
            (None, Some(role)) => open_default_for(&role),
            (None, None) => open_default(),
        }?;
        reporter.about_store(&store);
        Ok(store)
    }

    /// Opens the store without making a new one: `None` is a default store that was never used.
    pub fn open_existing(&self, reporter: &mut Reporter) -> Result<Option<Store>, Failure> {
        if self.is_default() && !internals::default_store_exists() {
            internals::default_store_path()?;
            return self.refuse_private_default().map(|()| None);
        }
        self.open(reporter).map(Some)
    }

    /// The variables through which a child process inherits `tenure`.
    pub fn variables(&self, store: &Store, tenure: &Fence) -> Vec<(&'static str, OsString)> {
        let mut variables = tenure.variables(store);
        let named = self.store.as_deref();
        variables.extend(named.map(|named| tenure_stores::other_stores_variable(named, store)));
        variables
    }

    /// The same without passwords, as a JSON object. That ends up in logs.
    pub fn public_variables(&self, store: &Store, tenure: &Fence) -> Map<String, Value> {
        let public = self
            .variables(store, tenure)
            .into_iter()
            .filter(|it| !has_password(it));
        public
            .map(|(name, value)| (name.to_owned(), value.to_string_lossy().into()))
            .collect()
    }

    /// The same for the shell that has called. It keeps a store that it has in its environment with a password.
    pub fn variables_for_caller(
        &self,
        store: &Store,
        tenure: &Fence,
    ) -> Vec<(&'static str, OsString)> {
        let mut variables = self.variables(store, tenure);
        if self.store.is_none() && variables.iter().any(has_password) {
            variables.retain(|it| it.0 != internals::STORE && !has_password(it));
        }
        variables
    }

    /// Opens the store of a tenure in the environment.
    pub fn open_inherited(&self, reporter: &mut Reporter) -> Result<Store, Failure> {
        let store = self.store.as_ref().map_or_else(open_default, open)?;
        reporter.about_store(&store);
        Ok(store)
    }

    fn is_default(&self) -> bool {
        self.store.is_none() && std::env::var_os(internals::STORE).is_none()
    }

    fn refuse_private_default(&self) -> Result<(), Failure> {
        if !self.is_default() || !is_first_process() {
            return Ok(());
        }
        let path = internals::default_store_path()?;
        match tenure_stores::is_on_a_volume(&path) {
            true => Ok(()),
            false => Err(Failure::usage(format!(
                "the default store, {}, is private to this container, so it would keep out nobody. \
                 Mount a directory that all contenders share, and name it with --store or TENURE_STORE",
                Printable(path.display())
            ))),
        }
    }
}

fn has_password((name, value): &(&str, OsString)) -> bool {
    name.contains("PASSWORD") || (*name == tenure_stores::OTHER_STORES && passwords::any_in(value))
}

fn is_first_process() -> bool {
    let is_init = |name: String| INITS.iter().any(|it| name.starts_with(it));
    std::process::id() == 1
        || (std::os::unix::process::parent_id() == 1
            && std::fs::read_to_string("/proc/1/comm").is_ok_and(is_init))
}
