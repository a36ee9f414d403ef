//! PostgreSQL as a store for [`tenure`].
//!
//! ```no_run
//! let store = tenure_postgres::open("postgres://app@db.example.com/shop")?;
//! let lease = store.claim(&tenure::Role::new("billing")?).acquire()?;
//! // With any driver, in the transaction that does the work:
//! let (sql, arguments) = ("SELECT tenure_fence($1, $2)", ("billing", lease.token()));
//! # Ok::<(), tenure::Error>(())
//! ```
//!
//! A transaction that calls `tenure_fence` commits only if that tenure is current at the commit.

mod batch;
mod config;
mod failure;
mod files;

mod schema;
mod shared_connection;
mod statements;
mod store;
mod wire;

use std::collections::BTreeMap;
use std::env;

use tenure::conditional::ConditionalStore;
use tenure::{Error, Store};

use crate::config::Settings;
use crate::store::Postgres;

/// Opens the store at a `postgres://` or `postgresql://` URL, or at an application's own, such as
/// `postgresql+psycopg://`. This connects to nothing yet.
///
/// What the URL leaves out comes from where `psql` finds it: the `PG` variables, a service file and
/// `~/.pgpass`. Stores with the same settings share one connection.
///
/// ```
/// let store = tenure_postgres::open("postgresql://app:secret@db1:5432,db2:5432/shop")?;
/// assert!(!store.location().to_string_lossy().contains("secret"));
/// # Ok::<(), tenure::Error>(())
/// ```
///
/// # Errors
/// [`Error::Invalid`] for a wrong URL or setting, and [`Error::Unsupported`] for one that asks for a
/// protection which this client does not have.
pub fn open(url: &str) -> Result<Store, Error> {
    let home = env::home_dir().map(|home| ("HOME".into(), home.into()));
    let variables = home.into_iter().chain(env::vars_os());
    let mut as_text = Vec::new();
    for (name, value) in variables {
        match (name.into_string(), value.into_string()) {
            (Ok(name), Ok(value)) => as_text.push((name, value)),
            // To leave it out could lead to another database.
            (Ok(name), Err(_)) if config::is_read(&name) => {
                return Err(Error::invalid(format!(
                    "{name} must be UTF-8 text for a PostgreSQL store"
                )));
            }
            _ => {}
        }
    }
    open_with_variables(url, as_text)
}

/// Like [`open`], with these variables in place of the process's. Without `HOME`, it reads no file of the user's.
///
/// ```
/// let variables = [("PGHOST", "db"), ("PGUSER", "app"), ("PGPASSWORD", "secret")];
/// let store = tenure_postgres::open_with_variables("postgres:///shop", variables)?;
/// assert_eq!(store.location(), "postgres://app@db:5432/shop");
/// # Ok::<(), tenure::Error>(())
/// ```
///
/// # Errors
/// Those of [`open`].
#[doc(hidden)]
pub fn open_with_variables(
    url: &str,
    variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
) -> Result<Store, Error> {
    let variables = variables.into_iter();
    let variables = BTreeMap::from_iter(variables.map(|(name, value)| (name.into(), value.into())));
    let settings = Settings::new(url, &variables)?;
    Ok(Store::conditional(Postgres::new(settings)))
}

/// Whether [`open`] takes URLs of this scheme, which is in lower case.
#[doc(hidden)]
pub fn has_scheme(scheme: &str) -> bool {
    config::is_scheme(scheme)
}

/// The keys and values beneath a store, for tests. It reads no variables.
#[doc(hidden)]
pub fn entries(url: &str) -> Result<Box<dyn ConditionalStore>, Error> {
    Ok(Box::new(Postgres::new(Settings::new(
        url,
        &BTreeMap::new(),
    )?)))
}
