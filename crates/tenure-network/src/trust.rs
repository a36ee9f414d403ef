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
use x509_cert::der::Decode;

use crate::certificate::{calls_itself_authority, check_dates, is_signed_by};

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
                        |it: &CertificateDer<'_>| is_signed_by(&odd, it, &self.algorithms);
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
