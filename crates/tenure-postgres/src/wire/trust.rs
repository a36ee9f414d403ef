//! Judges a server's certificate as libpq does. There is no I/O here.
//!
//! The web's rules alone would refuse what PostgreSQL's manual has people make: a certificate that is
//! its own authority, one of X.509 version 1, and one that names its host only in its subject.

use std::sync::Arc;

use ring::digest;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, UnixTime};
use rustls::server::{ParsedCertificate, VerifierBuilderError};
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::oid::db::{rfc4519, rfc5280, rfc5912};
use x509_cert::der::{Decode, Encode};
use x509_cert::{Certificate, Version};

#[derive(Debug)]
pub(super) struct Trust {
    algorithms: WebPkiSupportedAlgorithms,
    /// Without it, any certificate will do.
    chains: Option<Arc<WebPkiServerVerifier>>,
    /// The roots, unless there is a revocation list, which only `chains` would heed.
    direct_roots: Vec<CertificateDer<'static>>,
    checks_name: bool,
}

impl Trust {
    pub(super) fn new(
        provider: &Arc<CryptoProvider>,
        roots: Option<Vec<CertificateDer<'static>>>,
        revoked: Vec<CertificateRevocationListDer<'static>>,
        checks_name: bool,
    ) -> Result<Self, VerifierBuilderError> {
        let direct_roots = roots.clone().filter(|_| revoked.is_empty());
        let chains = roots.map(|roots| {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots);
            let builder =
                WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone());
            builder.with_crls(revoked).build()
        });
        Ok(Self {
            algorithms: provider.signature_verification_algorithms,
            chains: chains.transpose()?,
            direct_roots: direct_roots.unwrap_or_default(),
            checks_name,
        })
    }

    /// Whether it is one of the roots, or is of version 1 and was signed by one.
    fn is_directly_trusted(&self, bytes: &CertificateDer<'_>, certificate: &Certificate) -> bool {
        let body = &certificate.tbs_certificate;
        let has_signed = |root: &CertificateDer<'_>| {
            let root = parse(root).ok()?.tbs_certificate;
            let mut extensions = root.extensions.iter().flatten();
            let is_limited = extensions.any(|it| it.extn_id == rfc5280::ID_CE_NAME_CONSTRAINTS);
            let key = root.subject_public_key_info.subject_public_key.as_bytes()?;
            let (signed, signature) = (body.to_der().ok()?, certificate.signature.as_bytes()?);
            let mut all = self.algorithms.all.iter();
            let is_issuer = root.subject == body.issuer && !is_limited;
            Some(is_issuer && all.any(|it| it.verify_signature(key, &signed, signature).is_ok()))
        };
        let vouches =
            |root| root == bytes || (body.version == Version::V1 && has_signed(root) == Some(true));
        self.direct_roots.iter().any(vouches)
    }
}

fn parse(bytes: &[u8]) -> Result<Certificate, Error> {
    Certificate::from_der(bytes).map_err(|_| CertificateError::BadEncoding.into())
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> Result<(), Error> {
    let validity = certificate.tbs_certificate.validity;
    let [from, until] = [validity.not_before, validity.not_after].map(|it| it.to_unix_duration());
    match now.as_secs() {
        now if now < from.as_secs() => Err(CertificateError::NotValidYet.into()),
        now if now > until.as_secs() => Err(CertificateError::Expired.into()),
        _ => Ok(()),
    }
}

fn check_name(
    bytes: &CertificateDer<'_>,
    certificate: &Certificate,
    name: &ServerName<'_>,
) -> Result<(), Error> {
    let body = &certificate.tbs_certificate;
    let mut extensions = body.extensions.iter().flatten();
    if extensions.any(|it| it.extn_id == rfc5280::ID_CE_SUBJECT_ALT_NAME) {
        return verify_server_name(&ParsedCertificate::try_from(bytes)?, name);
    }
    let mut attributes = body.subject.0.iter().flat_map(|it| it.0.iter());
    let common = attributes
        .find(|it| it.oid == rfc4519::CN)
        .map(|it| it.value.value());
    let name = name.to_str();
    let wildcard = name
        .split_once('.')
        .map(|(_, domain)| format!("*.{domain}"));
    let is_named = |name: &str| common.is_some_and(|it| it.eq_ignore_ascii_case(name.as_bytes()));
    match is_named(&name) || wildcard.is_some_and(|it| is_named(&it)) {
        true => Ok(()),
        false => Err(CertificateError::NotValidForName.into()),
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        bytes: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        use CertificateError::{NotValidForName, NotValidForNameContext};
        let Some(chains) = &self.chains else {
            return Ok(ServerCertVerified::assertion());
        };
        let certificate = parse(bytes)?;
        match chains.verify_server_cert(bytes, intermediates, name, ocsp, now) {
            // The name is checked last, so the chain is good.
            Ok(_)
            | Err(Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })) => {}
            Err(_) if self.is_directly_trusted(bytes, &certificate) => {
                check_dates(&certificate, now)?
            }
            Err(why) => return Err(why),
        }
        if self.checks_name {
            check_name(bytes, &certificate, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        bytes: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, bytes, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        bytes: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = parse(bytes)?
            .tbs_certificate
            .subject_public_key_info
            .to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?.into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// What binds a login to a certificate (RFC 5929), if its kind of signature defines that.
pub(super) fn end_point_hash(bytes: &[u8]) -> Option<Vec<u8>> {
    let algorithm = match parse(bytes).ok()?.signature_algorithm.oid {
        rfc5912::SHA_1_WITH_RSA_ENCRYPTION
        | rfc5912::SHA_256_WITH_RSA_ENCRYPTION
        | rfc5912::ECDSA_WITH_SHA_256 => &digest::SHA256,
        rfc5912::SHA_384_WITH_RSA_ENCRYPTION | rfc5912::ECDSA_WITH_SHA_384 => &digest::SHA384,
        rfc5912::SHA_512_WITH_RSA_ENCRYPTION | rfc5912::ECDSA_WITH_SHA_512 => &digest::SHA512,
        _ => return None,
    };
    Some(digest::digest(algorithm, bytes).as_ref().into())
}
