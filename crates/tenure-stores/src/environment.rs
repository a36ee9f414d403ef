//! The store and the tenure that a process finds in its environment.

use std::env;
use std::ffi::OsString;

use tenure::internals::{self, ROLE, STORE, TOKEN};
use tenure::{Error, Fence, Role, Store};

use crate::directory::refuse_unmounted;
use crate::location::open;
use crate::other_stores::refuse_ambiguous;

/// Opens the store that `TENURE_STORE` names, or else [this user's own](Store::user_default).
///
/// That is the store of a `tenure` command without `--store`.
///
/// ```no_run
/// let store = tenure_stores::open_default()?;
/// let lease = store.claim(&tenure::Role::new("backup")?).acquire()?;
/// # Ok::<(), tenure::Error>(())
/// ```
///
/// # Errors
/// Those of [`open`] and of [`Store::user_default`]. An empty `TENURE_STORE` is an error.
pub fn open_default() -> Result<Store, Error> {
    match env::var_os(STORE) {
        Some(location) => open(location),
        None => {
            refuse_unmounted(&internals::default_store_path()?).and_then(|()| Store::user_default())
        }
    }
}

/// As [`open_default`], for a program that may be started by the `tenure run` of another role.
///
/// ```no_run
/// let role = tenure::Role::new("backup")?;
/// let lease = tenure_stores::open_default_for(&role)?.claim(&role).acquire()?;
/// # Ok::<(), tenure::Error>(())
/// ```
///
/// # Errors
/// Also [`Error::Invalid`] if the store is only that run's `--store`, and the one that would be used
/// outside the run knows the role.
pub fn open_default_for(role: &Role) -> Result<Store, Error> {
    let store = open_default()?;
    refuse_ambiguous(&store, role).map(|()| store)
}

/// The fence of the `tenure run` that this process is inside: the innermost, if there are several.
///
/// ```no_run
/// // In a program that is started as `tenure run report -- PROGRAM`:
/// let fence = tenure_stores::inherited_fence()?;
/// fence.write("/srv/locks/report.txt", &b"done"[..])?;
/// # Ok::<(), tenure::Error>(())
/// ```
///
/// # Errors
/// [`Error::Invalid`] outside a tenure, [`Error::Lost`] if that tenure is over, and those of [`open`].
pub fn inherited_fence() -> Result<Fence, Error> {
    let inherited = Inherited::from_env()?;
    open(&inherited.location)?.fence(&inherited.role, &inherited.token)
}

/// What the environment says of an enclosing tenure. It may have outlived that tenure, so only
/// [`inherited_fence`] or [`Store::fence`] can say whether to act.
///
/// ```
/// if let Ok(inherited) = tenure_stores::Inherited::from_env() {
///     println!("started for the role {}", inherited.role);
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inherited {
    /// The store's path or URL, from `TENURE_STORE`.
    pub location: OsString,
    /// The role, from `TENURE_ROLE`.
    pub role: Role,
    /// The tenure's token, from `TENURE_TOKEN`.
    pub token: String,
}

impl Inherited {
    /// Reads the three variables. This does not touch the store.
    ///
    /// # Errors
    /// [`Error::Invalid`] if one is missing or empty, or the role is no role's name.
    pub fn from_env() -> Result<Self, Error> {
        Ok(Self {
            token: required(TOKEN)?.to_string_lossy().trim().to_owned(),
            role: Role::named(&required(ROLE)?.to_string_lossy())?,
            location: required(STORE)?,
        })
    }
}

fn required(name: &str) -> Result<OsString, Error> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value.ok_or_else(|| {
        Error::invalid(format!(
            "{name} is not set: this works only inside `tenure run ROLE -- COMMAND`"
        ))
    })
}
