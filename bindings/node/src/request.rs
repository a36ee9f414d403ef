//! Which store a request of JavaScript's means.

use std::env;
use std::ffi::OsString;

use serde::Deserialize;
use tenure::{Error, Role, Store};
use tenure_stores::packages::{open, parse};

#[derive(Deserialize)]
struct Request {
    store: StoreRequest,
}

#[derive(Deserialize)]
pub struct StoreRequest {
    named: Option<String>,
    /// `TENURE_STORE` as the caller saw it. A worker thread has an environment of its own.
    variable: Option<String>,
}

impl StoreRequest {
    pub fn of(request: &str) -> Result<Self, Error> {
        Ok(parse::<Request>(request)?.store)
    }

    /// What its workers are called until it is open.
    pub fn name(&self) -> OsString {
        self.named
            .as_ref()
            .or(self.variable.as_ref())
            .map(OsString::from)
            .unwrap_or_default()
    }

    pub fn open(self, role: Option<&Role>) -> Result<Store, Error> {
        let Self { named, variable } = self;
        let is_own = |it: &String| env::var("TENURE_STORE").as_ref() != Ok(it);
        // It may be only the `--store` of a run around this process.
        let is_handed_down = named.is_none()
            && !variable.as_ref().is_some_and(is_own)
            && env::var_os(tenure_stores::OTHER_STORES).is_some();
        if is_handed_down {
            // Only as a check, since the program may change its environment at any moment.
            open(None, role)?;
        }
        open(named.or(variable).as_ref().map(AsRef::as_ref), None)
    }
}
