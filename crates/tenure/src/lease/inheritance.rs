//! The environment through which a tenure passes to child processes.

use std::env;
use std::ffi::OsString;

use crate::error::Error;
use crate::lease::fence::Fence;
use crate::record::role::Role;
use crate::store::Store;

/// Names the store.
pub const STORE: &str = "TENURE_STORE";
/// Names the role.
pub const ROLE: &str = "TENURE_ROLE";
/// Holds the token.
pub const TOKEN: &str = "TENURE_TOKEN";
const EPOCH: &str = "TENURE_EPOCH";
/// The tenures further out, as words of the form `ROLE=TOKEN`. Without them, a run of A inside one
/// of B inside one of A would wait for itself.
const OUTER: &str = "TENURE_OUTER";

/// What a child of this tenure finds in its environment.
pub fn variables(store: &Store, tenure: &Fence) -> Vec<(&'static str, OsString)> {
    let mut variables = vec![
        (STORE, store.location().into()),
        (ROLE, tenure.role().as_str().into()),
        (TOKEN, tenure.token().into()),
        (EPOCH, tenure.epoch().to_string().into()),
    ];
    let outer = inherited().filter(|(_, token)| token != tenure.token());
    let outer = Vec::from_iter(outer.map(|(role, token)| format!("{role}={token}")));
    variables.extend((!outer.is_empty()).then(|| (OUTER, outer.join(" ").into())));
    variables
}

/// Whether this process was started inside a tenure of this role, in whatever store.
pub fn may_enclose(role: &Role) -> bool {
    inherited().any(|(outer, _)| outer == *role)
}

/// The tenure of this role inside which this process was started, if it is still current in this store.
pub fn enclosing(store: &Store, role: &Role) -> Result<Option<Fence>, Error> {
    for (_, token) in inherited().filter(|(outer, _)| outer == role) {
        match store.fence(role, &token) {
            // Its holder may be gone, and a rival may claim at any moment.
            Ok(fence) if fence.is_overdue()? => {}
            Err(Error::Lost { .. }) => {}
            // The token is another store's, so a claim may wait for this one.
            Err(Error::Unverified { .. })
                if env::var_os(STORE).as_deref() != Some(store.location()) => {}
            joined => return joined.map(Some),
        }
    }
    Ok(None)
}

/// Innermost first.
fn inherited() -> impl Iterator<Item = (Role, String)> {
    let read = |name| env::var(name).unwrap_or_default();
    let (role, token, outer) = (read(ROLE), read(TOKEN), read(OUTER));
    // A script that unsets the token means to start afresh.
    let outer = if token.is_empty() { "" } else { &outer };
    let outer = outer.split(' ').filter_map(|word| word.split_once('='));
    let all = [(&*role, token.trim())].into_iter().chain(outer);
    let named = all.filter(|(_, token)| !token.is_empty());
    Vec::from_iter(named.filter_map(|(role, token)| Some((Role::new(role).ok()?, token.into()))))
        .into_iter()
}
