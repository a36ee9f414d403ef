//! Which kind of store a name stands for.

use std::ffi::OsStr;

use tenure::{Error, Store};

use crate::path::path_as_meant;

/// Opens the store that a path or a URL names. The [crate's page](crate) lists the forms.
///
/// A path is read as by [`path_as_meant`], and the letter case of a scheme does not matter. A server's
/// credentials come from where its own tools find them: the `PG`, `AWS_` or `ETCDCTL_` variables, or the kubeconfig.
///
/// ```
/// # let directory = tempfile::tempdir()?;
/// let store = tenure_stores::open(directory.path())?;
/// assert!(store.statuses()?.is_empty());
/// assert!(tenure_stores::open("redis://127.0.0.1").is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// [`Error::Invalid`] for an empty name or an unknown scheme, [`Error::Unsupported`] for a store whose
/// feature is off, and those of the store itself, such as [`Store::directory`]'s.
pub fn open(location: impl AsRef<OsStr>) -> Result<Store, Error> {
    let location = location.as_ref();
    let text = location.to_string_lossy();
    if text.trim().is_empty() {
        // Probably an unset shell variable. Falling back to the default would make a second holder.
        return Err(Error::advising(
            "the store's name is empty: ",
            "give {store} or TENURE_STORE a value, or leave it out",
        ));
    }
    let url = text.trim().split_once("://");
    let scheme = url.map(|(scheme, _)| scheme.to_ascii_lowercase());
    match scheme.as_deref().filter(|scheme| !scheme.contains('/')) {
        // A directory's errors would show the password.
        None if is_meant_for_psql(&text) && !path_as_meant(location).exists() => {
            Err(Error::invalid(
                "name a PostgreSQL store with a URL, as in postgres://USER:PASSWORD@HOST:PORT/DATABASE",
            ))
        }
        None => crate::directory::open(&path_as_meant(location)),
        #[cfg(feature = "etcd")]
        Some("etcd" | "etcds") => tenure_etcd::open(&text, &tenure_etcd::Credentials::from_env()?),
        #[cfg(feature = "kubernetes")]
        Some("k8s") => tenure_kubernetes::open(&text),
        #[cfg(feature = "postgres")]
        Some(scheme) if tenure_postgres::has_scheme(scheme) => tenure_postgres::open(&text),
        #[cfg(feature = "s3")]
        Some("s3") => tenure_s3::open(&text),
        Some(scheme) => Err(no_such_store(scheme)),
    }
}

/// Whether it is psql's `NAME=VALUE` form, or a URL that lacks a slash.
fn is_meant_for_psql(text: &str) -> bool {
    let text = text.trim().to_ascii_lowercase();
    let beginnings = [
        "postgres:",
        "postgresql:",
        "postgresql+",
        "postgis:",
        "host=",
        "dbname=",
        "user=",
        "service=",
    ];
    text.contains("password=") || beginnings.iter().any(|it| text.starts_with(it))
}

fn no_such_store(scheme: &str) -> Error {
    let (name, feature) = match scheme {
        "etcd" | "etcds" => ("etcd", "etcd"),
        "k8s" => ("Kubernetes", "kubernetes"),
        _ if scheme.starts_with("postg") && !cfg!(feature = "postgres") => {
            ("PostgreSQL", "postgres")
        }
        "s3" => ("S3", "s3"),
        _ => {
            return Error::invalid(format!(
                "{scheme}:// is no kind of store: name a directory, or use postgres://, s3://, etcd://, etcds:// or k8s://"
            ));
        }
    };
    Error::unsupported(format!(
        "this program was built without {name}: add `--features {feature}` to the `cargo install` \
         that made it, or to its `cargo add tenure-stores`"
    ))
}
