//! A run with `--store` hands that store down, so a job inside it may mean another one.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;

use tenure::internals::{self, STORE};
use tenure::{Error, Role, Status, Store};

use crate::location::open;

/// A JSON array: the store that a run has put in `TENURE_STORE`, and then each that the variable
/// meant before. `null` stands for the default store.
#[doc(hidden)]
pub const OTHER_STORES: &str = "TENURE_OTHER_STORES";

/// The stores that this process would have used, were it not inside a run.
fn displaced() -> Vec<Option<String>> {
    let text = env::var(OTHER_STORES).unwrap_or_default();
    let mut stores: Vec<Option<String>> = serde_json::from_str(&text).unwrap_or_default();
    // Whoever has set the variable since then has chosen.
    match stores.first().is_some_and(|it| *it == env::var(STORE).ok()) {
        true => stores.split_off(1),
        false => Vec::new(),
    }
}

/// The variable for the command of a run whose `--store` has opened `store`.
#[doc(hidden)]
pub fn other_stores_variable(named: &OsStr, store: &Store) -> (&'static str, OsString) {
    let before = env::var_os(STORE);
    let mut stores = vec![Some(store.location().to_string_lossy().into_owned())];
    if before.as_deref() != Some(named) {
        stores.push(before.map(|it| it.to_string_lossy().into()));
    }
    stores.extend(displaced());
    let text = serde_json::to_string(&stores).unwrap_or_default();
    (OTHER_STORES, text.into())
}

/// Fails if `store` was only inherited, and one that it has displaced knows the role.
pub(crate) fn refuse_ambiguous(store: &Store, role: &Role) -> Result<(), Error> {
    for other in displaced().into_iter().filter(|_| !role.may_be_inherited()) {
        let other = match other {
            Some(location) => open(location),
            None if internals::default_store_exists() => Store::user_default(),
            None => continue,
        };
        let other = match other {
            // Outside the run, this job could not have used it either.
            Err(Error::Invalid { .. } | Error::Unsupported { .. }) => continue,
            Err(Error::Io { cause, .. }) if is_out_of_reach(cause.kind()) => continue,
            other => other?,
        };
        if other.location() != store.location() && other.status(role)? != Status::unused(role) {
            let facts = format!(
                "it is ambiguous where role '{role}' is meant: the run around this one uses {}, but {} \
                 knows the role, and would be used outside that run. ",
                store.location().display(),
                other.location().display(),
            );
            return Err(Error::advising(facts, "Name one of the two with {store}"));
        }
    }
    Ok(())
}

fn is_out_of_reach(kind: ErrorKind) -> bool {
    use ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    matches!(kind, NotFound | NotADirectory | PermissionDenied)
}
