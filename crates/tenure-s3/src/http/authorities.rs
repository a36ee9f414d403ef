//! The authorities whose certificates are trusted.
//!
//! They come from files alone. On macOS, the system's own verifier can crash a forked process.

use std::path::{Path, PathBuf};
use std::{env, fs};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tenure::Error;
use ureq::tls::{Certificate, RootCerts};

use crate::file;

const MACOS_BUNDLE: &str = "/etc/ssl/cert.pem";

/// Those in the file that a setting names.
pub(super) fn named((setting, path): (&str, &str)) -> Result<RootCerts, Error> {
    let read = file::read_text(Path::new(path));
    let action = match setting {
        "AWS_CA_BUNDLE" => "read AWS_CA_BUNDLE at",
        _ => "read the profile's ca_bundle at",
    };
    let pem = read.map_err(|cause| Error::io(action, Path::new(path), cause));
    trust(&certificates(&pem?)).ok_or_else(|| {
        Error::invalid(format!(
            "{setting} names {path}, which holds no PEM certificate"
        ))
    })
}

/// Those that OpenSSL would find.
pub(super) fn of_system() -> Result<RootCerts, Error> {
    let variable = |name| env::var_os(name).filter(|it| !it.is_empty());
    let (bundle, folders) = match (variable("SSL_CERT_FILE"), variable("SSL_CERT_DIR")) {
        (None, None) if cfg!(target_os = "macos") => (Some(MACOS_BUNDLE.into()), Vec::new()),
        (None, None) => {
            let found = openssl_probe::probe();
            (found.cert_file, found.cert_dir)
        }
        (bundle, folders) => (
            bundle.map(PathBuf::from),
            Vec::from_iter(folders.iter().flat_map(env::split_paths)),
        ),
    };
    let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
    let others = entries.map(|it| it.path()).filter(|it| it.is_file());
    let (mut found, mut flaw) = (Vec::new(), None);
    for path in bundle.into_iter().chain(others) {
        match file::read_text(&path) {
            Ok(pem) => found.extend(certificates(&pem)),
            Err(why) => flaw = flaw.or(Some(format!(" ({}: {why})", path.display()))),
        }
    }
    // A folder has most of them under several names.
    found.sort_by(|one, other| one[..].cmp(other));
    found.dedup();
    trust(&found).ok_or_else(|| {
        Error::denied(format!(
            "this system has no authorities to check a certificate with{}: install the package \
             ca-certificates, or name a PEM file in AWS_CA_BUNDLE",
            flaw.unwrap_or_default()
        ))
    })
}

fn certificates(pem: &str) -> Vec<CertificateDer<'static>> {
    Vec::from_iter(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten())
}

fn trust(certificates: &[CertificateDer<'_>]) -> Option<RootCerts> {
    let roots = certificates
        .iter()
        .map(|it| Certificate::from_der(it).to_owned());
    (!certificates.is_empty()).then(|| RootCerts::new_with_certs(&Vec::from_iter(roots)))
}
