//! The authorities whose certificates are trusted.
//!
//! They come from files alone. On macOS, the system's own verifier can crash a forked process.

use std::path::Path;
use std::sync::Arc;

use rustls::ClientConfig;
use tenure::Error;
use tenure_network::limits::read_file;
use tenure_network::tls::{Authorities, Pem, Tls};

/// Those in the file that a setting names.
pub(super) fn named((setting, path): (&str, &str)) -> Result<Arc<ClientConfig>, Error> {
    let action = match setting {
        "AWS_CA_BUNDLE" => "read AWS_CA_BUNDLE at",
        _ => "read the profile's ca_bundle at",
    };
    let pem = Pem {
        name: format!("{setting} names {path}, which"),
        content: read_file(Path::new(path)).map_err(|it| Error::io(action, Path::new(path), it))?,
    };
    let tls = Tls {
        authorities: Authorities::Only(pem),
        identity: None,
    };
    Ok(tls.config().map_err(Error::invalid)?.into())
}

/// Those that OpenSSL would find.
pub(super) fn of_system() -> Result<Arc<ClientConfig>, Error> {
    let advise = |why| Error::denied(format!("{why}. AWS_CA_BUNDLE can name a PEM file"));
    Ok(Tls::default().config().map_err(advise)?.into())
}
