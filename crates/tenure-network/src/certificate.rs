//! Checks of a certificate that the web's rules would refuse before they made them. There is no I/O here.

use rustls::CertificateError;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::UnixTime;
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::{BasicConstraints, NameConstraints};

/// Whether it is signed by this authority, which must be one that may vouch for any name.
pub fn is_signed_by(
    certificate: &Certificate,
    authority: &[u8],
    algorithms: &WebPkiSupportedAlgorithms,
) -> bool {
    let verify = || {
        let authority = Certificate::from_der(authority).ok()?.tbs_certificate;
        let is_issuer = authority.subject == certificate.tbs_certificate.issuer
            && authority.get::<NameConstraints>().ok()?.is_none();
        let key = authority.subject_public_key_info.subject_public_key;
        let (key, signature) = (key.as_bytes()?, certificate.signature.as_bytes()?);
        let body = certificate.tbs_certificate.to_der().ok()?;
        let mut all = algorithms.all.iter();
        Some(is_issuer && all.any(|it| it.verify_signature(key, &body, signature).is_ok()))
    };
    verify() == Some(true)
}

/// Whether it says that it may sign others.
pub fn calls_itself_authority(certificate: &Certificate) -> bool {
    let constraints = certificate.tbs_certificate.get::<BasicConstraints>();
    matches!(constraints, Ok(Some((_, it))) if it.ca)
}

/// Fails unless it is valid `now`.
pub fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let validity = certificate.tbs_certificate.validity;
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        Err(CertificateError::NotValidYet)
    } else if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        Err(CertificateError::Expired)
    } else {
        Ok(())
    }
}
