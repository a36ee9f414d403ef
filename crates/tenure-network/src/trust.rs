//! Judges a server's certificate as `kubectl` and `etcdctl` do. There is no I/O here.
//!
//! They accept one that is itself among the authorities, and one that calls itself an authority, as
//! those from `openssl req -x509` do. The web's rules alone would refuse both.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::{BasicConstraints, NameConstraints};

#[derive(Debug)]
pub(crate) struct Trust {
    algorithms: WebPkiSupportedAlgorithms,
    /// Without them, any certificate will do.
    authorities: Option<Vec<CertificateDer<'static>>>,
    anchors: RootCertStore,
}

impl Trust {
    pub(crate) fn new(
        provider: &CryptoProvider,
        authorities: Option<Vec<CertificateDer<'static>>>,
    ) -> Self {
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(authorities.iter().flatten().cloned());
        Self {
            algorithms: provider.signature_verification_algorithms,
            authorities,
            anchors,
        }
    }

    /// Whether it is signed by this authority, which must be one that may vouch for any name.
    fn is_signed_by(&self, certificate: &Certificate, authority: &[u8]) -> Option<bool> {
        let authority = Certificate::from_der(authority).ok()?.tbs_certificate;
        let is_issuer = authority.subject == certificate.tbs_certificate.issuer
            && authority.get::<NameConstraints>().ok()?.is_none();
        let key = authority.subject_public_key_info.subject_public_key;
        let (key, signature) = (key.as_bytes()?, certificate.signature.as_bytes()?);
        let (body, mut all) = (
            certificate.tbs_certificate.to_der().ok()?,
            self.algorithms.all.iter(),
        );
        Some(is_issuer && all.any(|it| it.verify_signature(key, &body, signature).is_ok()))
    }
}

fn calls_itself_authority(certificate: &Certificate) -> bool {
    let constraints = certificate.tbs_certificate.get::<BasicConstraints>();
    matches!(constraints, Ok(Some((_, it))) if it.ca)
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
    let validity = certificate.tbs_certificate.validity;
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        Err(CertificateError::NotValidYet)
    } else if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        Err(CertificateError::Expired)
    } else {
        Ok(())
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(authorities) = &self.authorities {
            let (parsed, all) = (
                ParsedCertificate::try_from(certificate)?,
                self.algorithms.all,
            );
            match Certificate::from_der(certificate) {
                Ok(pinned) if authorities.contains(certificate) => check_dates(&pinned, now)?,
                Ok(odd) if calls_itself_authority(&odd) => {
                    let has_signed =
                        |it: &CertificateDer<'_>| self.is_signed_by(&odd, it) == Some(true);
                    if !authorities.iter().any(has_signed) {
                        return Err(CertificateError::UnknownIssuer.into());
                    }
                    check_dates(&odd, now)?;
                }
                _ => verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &self.anchors,
                    intermediates,
                    now,
                    all,
                )?,
            }
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.authorities {
            Some(_) => {
                crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms)
            }
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.authorities {
            Some(_) => {
                crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms)
            }
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
