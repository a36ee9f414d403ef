//! A bucket on Amazon S3, or on a compatible server, as a store for [`tenure`].
//!
//! Each role is a few small objects, changed by conditional writes. Before its first write, a store
//! proves that the server honours the conditions, and refuses one that does not. A holder that crashes
//! is replaced after its TTL. A file cannot be written under the fence, so use
//! [`Fence::check`](tenure::Fence::check) and the epoch.
//!
//! The calls block, and work inside an async runtime as well as without one.
//!
//! ```no_run
//! let store = tenure_s3::open("s3://my-bucket/locks")?;
//! let lease = store.claim(&"backup".parse()?).acquire()?;
//! # Ok::<(), tenure::Error>(())
//! ```

mod address;
mod age;
mod bucket;
mod client;
mod credentials;
mod deadline;
mod encryption;
mod endpoint;
mod failure;
mod file;
mod http;
mod objects;
mod page;
mod proof;
mod settings;
mod signing;
mod style;
mod variables;
mod writer;

use std::env;
use std::ffi::OsStr;

use tenure::{Error, Store};

/// Opens the store at `s3://BUCKET[/PREFIX]`. No server is asked yet.
///
/// The endpoint, the region and the credentials come from where the AWS CLI finds them: this process's
/// `AWS_` variables, a profile, a web identity, a container's role or the instance's role.
///
/// # Errors
/// [`Error::Invalid`] for a wrong URL, variable or profile, [`Error::Denied`] if there is no source of
/// credentials, and [`Error::Io`] if `AWS_CA_BUNDLE` cannot be read.
pub fn open(url: &str) -> Result<Store, Error> {
    let home = env::home_dir().map(|home| ("HOME".into(), home.into()));
    open_with_variables(url, env::vars_os().chain(home))
}

/// Opens the store at `s3://BUCKET[/PREFIX]` with these `AWS_` variables, and none of the process's own.
///
/// Profiles are read only if the variables lead to them, with `HOME` or the name of a file.
///
/// ```
/// let variables = [
///     ("AWS_ENDPOINT_URL", "http://127.0.0.1:9000"),
///     ("AWS_ACCESS_KEY_ID", "my-key"),
///     ("AWS_SECRET_ACCESS_KEY", "my-secret"),
///     ("AWS_EC2_METADATA_DISABLED", "true"),
/// ];
/// let store = tenure_s3::open_with_variables("s3://my-bucket/locks/", variables)?;
/// assert_eq!(store.location(), "s3://my-bucket/locks");
/// # Ok::<(), tenure::Error>(())
/// ```
///
/// # Errors
/// As for [`open`].
#[doc(hidden)]
pub fn open_with_variables(
    url: &str,
    variables: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
) -> Result<Store, Error> {
    let address = address::Address::parse(url)?;
    let bucket = bucket::Bucket::new(address, &variables::Variables::new(variables))?;
    Ok(Store::conditional(objects::Objects::new(bucket)))
}
