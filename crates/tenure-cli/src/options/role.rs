//! A role, as the command line takes it.

use std::path::Path;

use tenure::internals::{self, suggestion};
use tenure::{Error, Role};

pub fn parse(name: &str) -> Result<Role, Error> {
    Role::named(name)
}

/// Whoever names a file expects to keep out flock(1), and those who reach the file by another path.
pub fn refuse_lock_file(role: &Role) -> Result<(), Error> {
    let typed = internals::spelling(role);
    let (path, is_path) = (
        Path::new(typed),
        ["/", "./", "../"].map(|it| typed.starts_with(it)),
    );
    if !is_path.contains(&true) || !path.metadata().is_ok_and(|it| !it.is_dir()) {
        return Ok(());
    }
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    Err(Error::invalid(format!(
        "{typed} is a file, but a role is only a name and keeps out no flock on that file. \
         Write a plain name such as {}, and give its directory with --store if others must share it",
        suggestion::word(&name)
    )))
}
