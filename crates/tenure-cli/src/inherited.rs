//! The environment through which `run` hands its tenure to the command.

use std::env;
use std::ffi::OsString;

use tenure::{Error, Fence, Role, Store};

use crate::exit::Failure;
use crate::options::store;
use crate::report::Reporter;

const STORE: &str = "TENURE_STORE";
const ROLE: &str = "TENURE_ROLE";
const TOKEN: &str = "TENURE_TOKEN";
const EPOCH: &str = "TENURE_EPOCH";

/// What the command finds in its environment.
pub fn variables(store: &Store, tenure: &Fence) -> [(&'static str, OsString); 4] {
    [
        (STORE, store.location().into()),
        (ROLE, tenure.role().as_str().into()),
        (TOKEN, tenure.token().into()),
        (EPOCH, tenure.epoch().to_string().into()),
    ]
}

/// The tenure of the `run` that this process is inside.
pub fn fence(reporter: &mut Reporter) -> Result<Fence, Failure> {
    let required = |name| {
        let value = env::var_os(name).filter(|value| !value.is_empty());
        value.ok_or_else(|| {
            Failure::usage(format!(
                "{name} is not set: this command works inside `tenure run ROLE -- COMMAND`"
            ))
        })
    };
    let token = required(TOKEN)?;
    let role = Role::new(&required(ROLE)?.to_string_lossy())?;
    reporter.about_role(&role);
    let store = store::open(&required(STORE)?)?;
    reporter.about_store(&store);
    Ok(store.fence(&role, token.to_string_lossy().trim())?)
}

/// Whether the environment is that of a `run` of this role, in whatever store.
pub fn may_enclose(role: &Role) -> bool {
    env::var_os(TOKEN).is_some()
        && env::var(ROLE).is_ok_and(|name| Role::new(&name).is_ok_and(|it| it == *role))
}

/// The tenure of an enclosing `run` of this role, if it is still current in this store.
pub fn enclosing(store: &Store, role: &Role) -> Result<Option<Fence>, Error> {
    let Some(token) = env::var(TOKEN).ok().filter(|_| may_enclose(role)) else {
        return Ok(None);
    };
    match store.fence(role, token.trim()) {
        Err(Error::Lost { .. }) => Ok(None),
        joined => joined.map(Some),
    }
}
