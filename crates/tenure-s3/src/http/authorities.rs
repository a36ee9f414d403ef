//! The authorities whose certificates are trusted.
//!
//! They come from files alone. On macOS, the system's own verifier can crash a forked process.

use std::path::Path;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tenure::Error;
use tenure_network::tls;
use tenure_network::trust::{Names, Trust};

use crate::file;

/// Those in the file that a setting names.
pub(super) fn named((setting, path): (&str, &str)) -> Result<Arc<ClientConfig>, Error> {
    let read = file::read_text(Path::new(path));
    let action = match setting {
        "AWS_CA_BUNDLE" => "read AWS_CA_BUNDLE at",
        _ => "read the profile's ca_bundle at",
    };
    let pem = read.map_err(|cause| Error::io(action, Path::new(path), cause));
    trust(certificates(&pem?)).ok_or_else(|| {
        Error::invalid(format!(
            "{setting} names {path}, which holds no PEM certificate"
        ))
    })
}

/// Those that OpenSSL would find.
pub(super) fn of_system() -> Result<Arc<ClientConfig>, Error> {
    let found = tls::system_authorities().map_err(Error::denied)?;
    trust(found).ok_or_else(|| {
        Error::denied(
            "this system has no authorities to check a certificate with: install the package \
             ca-certificates, or name a PEM file in AWS_CA_BUNDLE",
        )
    })
}

fn certificates(pem: &str) -> Vec<CertificateDer<'static>> {
    Vec::from_iter(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten())
}

fn trust(roots: Vec<CertificateDer<'static>>) -> Option<Arc<ClientConfig>> {
    let trust = Trust::new(Some(roots), Vec::new(), Names::OnlyListed).ok()?;
    tls::config(trust, rustls::DEFAULT_VERSIONS, None)
        .ok()
        .map(Arc::new)
}
