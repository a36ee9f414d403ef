//! The tenure of the `run` that this process is inside.

use std::env;

use tenure::internals::{ROLE, STORE, TOKEN};
use tenure::{Fence, Role};

use crate::exit::Failure;
use crate::options::store;
use crate::report::Reporter;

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
