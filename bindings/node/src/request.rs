//! Which store a request of JavaScript's means.

use std::env;

use serde::Deserialize;
use tenure::{Error, Role, Store};
use tenure_stores::packages::parse;

#[derive(Deserialize)]
struct Request {
    store: StoreRequest,
}

#[derive(Deserialize)]
struct StoreRequest {
    named: Option<String>,
    /// `TENURE_STORE` as the caller saw it. A worker thread has an environment of its own.
    variable: Option<String>,
}

pub fn open_store(request: &str, role: Option<&Role>) -> Result<Store, Error> {
    let StoreRequest { named, variable } = parse::<Request>(request)?.store;
    let is_own = |it: &String| env::var("TENURE_STORE").as_ref() != Ok(it);
    // It may be only the `--store` of a run around this process.
    let is_handed_down = named.is_none()
        && !variable.as_ref().is_some_and(is_own)
        && env::var_os(tenure_stores::OTHER_STORES).is_some();
    if let Some(role) = role.filter(|_| is_handed_down) {
        // Only as a check, since the program may change its environment at any moment.
        tenure_stores::open_default_for(role)?;
    }
    named
        .or(variable)
        .map_or_else(tenure_stores::open_default, tenure_stores::open)
}
