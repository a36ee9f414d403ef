//! A role, as the command line takes it.

use tenure::{Error, Role};

pub fn parse(name: &str) -> Result<Role, Error> {
    Role::named(name)
}
