//! Judges a server's certificate as psql, kubectl and etcdctl do. There is no I/O here.
//!
//! The web's rules alone would refuse what manuals have people make: a certificate that is itself among
//! the authorities, one that calls itself an authority, and one of X.509 version 1.

use std::net::IpAddr;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, UnixTime};
use rustls::server::{ParsedCertificate, VerifierBuilderError};
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{ExtendedKeyUsage, SubjectAltName};
use x509_cert::spki::SubjectPublicKeyInfoOwned;
use x509_cert::{Certificate, Version};

use crate::certificate::{calls_itself_authority, check_dates, is_signed_by};
use crate::tls::provider;

/// Where a certificate must name its host.
#[derive(Clone, Copy, Debug)]
pub enum Names {
    /// Nowhere.
    Unchecked,
    /// Among its alternative names.
    OnlyListed,
    /// There or else in its subject, as for libpq.
    ListedOrSubject,
}

/// Whom a client believes.
#[derive(Debug)]
pub struct Trust {
    algorithms: WebPkiSupportedAlgorithms,
    /// Without it, any certificate will do.
    chains: Option<Arc<WebPkiServerVerifier>>,
    /// The roots, unless there is a revocation list, which only `chains` would heed.
    direct_roots: Vec<CertificateDer<'static>>,
    names: Names,
}

impl Trust {
    /// Without roots, any certificate will do.
    pub fn new(
        roots: Option<Vec<CertificateDer<'static>>>,
        revoked: Vec<CertificateRevocationListDer<'static>>,
        names: Names,
    ) -> Result<Self, VerifierBuilderError> {
        let provider = provider();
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
            names,
        })
    }

    /// Whether it is one of the roots, or was signed by one and is of a kind that the web rules out.
    fn is_directly_trusted(&self, bytes: &CertificateDer<'_>, certificate: &Certificate) -> bool {
        let body = &certificate.tbs_certificate;
        let has_signed =
            |root: &CertificateDer<'_>| is_signed_by(certificate, root, &self.algorithms);
        let limits_use = |it: &Extension| match it.extn_id {
            rfc5280::ID_CE_EXT_KEY_USAGE => {
                let uses = ExtendedKeyUsage::from_der(it.extn_value.as_bytes());
                !uses.is_ok_and(|it| it.0.contains(&rfc5280::ID_KP_SERVER_AUTH))
            }
            rfc5280::ID_CE_BASIC_CONSTRAINTS
            | rfc5280::ID_CE_KEY_USAGE
            | rfc5280::ID_CE_SUBJECT_ALT_NAME => false,
            _ => it.critical,
        };
        let is_unusual = body.version == Version::V1
            || (calls_itself_authority(certificate)
                && !body.extensions.iter().flatten().any(limits_use));
        let vouches = |root| root == bytes || (is_unusual && has_signed(root));
        self.direct_roots.iter().any(vouches)
    }
}

fn parse(bytes: &[u8]) -> Result<Certificate, Error> {
    Certificate::from_der(bytes).map_err(|_| CertificateError::BadEncoding.into())
}

/// rustls reads no such certificate.
fn key_of_version_1(bytes: &[u8]) -> Option<SubjectPublicKeyInfoOwned> {
    let body = parse(bytes).ok()?.tbs_certificate;
    (body.version == Version::V1).then_some(body.subject_public_key_info)
}

/// Whether a certificate says that it may sign others.
pub fn is_authority(bytes: &[u8]) -> bool {
    parse(bytes).is_ok_and(|it| calls_itself_authority(&it))
}

/// The subject counts only if the certificate lists no other name of the host's kind.
fn check_name(certificate: &Certificate, host: &ServerName<'_>) -> Result<(), Error> {
    let (body, name) = (&certificate.tbs_certificate, host.to_str());
    let address = name.parse::<IpAddr>().ok();
    let wildcard = name.split_once('.').filter(|_| address.is_none());
    let wildcard = wildcard.map(|(_, domain)| format!("*.{domain}"));
    let is_name = |listed: &[u8]| {
        let mut spellings = [Some(&*name), wildcard.as_deref()].into_iter().flatten();
        spellings.any(|it| listed.eq_ignore_ascii_case(it.as_bytes()))
    };
    let is_address = |listed: &[u8]| match address {
        Some(IpAddr::V4(it)) => listed == it.octets(),
        Some(IpAddr::V6(it)) => listed == it.octets(),
        None => false,
    };
    let others = body
        .get::<SubjectAltName>()
        .map_err(|_| CertificateError::BadEncoding)?;
    let (mut subject_counts, mut presented) = (true, Vec::new());
    for other in others.iter().flat_map(|it| &it.1.0) {
        match other {
            GeneralName::DnsName(it) if is_name(it.as_bytes()) => return Ok(()),
            GeneralName::IpAddress(it) if is_address(it.as_bytes()) => return Ok(()),
            GeneralName::DnsName(it) => {
                subject_counts &= address.is_some();
                presented.push(it.to_string());
            }
            GeneralName::IpAddress(_) => {
                subject_counts &= address.is_none();
                presented.push("an address".into());
            }
            _ => {}
        }
    }
    let mut attributes = body.subject.0.iter().flat_map(|it| it.0.iter());
    let common = attributes.find(|it| it.oid == rfc4519::CN);
    let common = common.filter(|_| subject_counts).map(|it| it.value.value());
    if common.is_some_and(is_name) {
        return Ok(());
    }
    presented.extend(common.map(|it| String::from_utf8_lossy(it).into()));
    let expected = host.to_owned();
    Err(CertificateError::NotValidForNameContext {
        expected,
        presented,
    }
    .into())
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
        use CertificateError::{NotValidForName, NotValidForNameContext, UnknownIssuer};
        let Some(chains) = &self.chains else {
            return Ok(ServerCertVerified::assertion());
        };
        match chains.verify_server_cert(bytes, intermediates, name, ocsp, now) {
            // The name is checked last, so the chain is good.
            Ok(_)
            | Err(Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })) => {}
            Err(why) => {
                let certificate = parse(bytes).map_err(|_| why.clone())?;
                let body = &certificate.tbs_certificate;
                match self.is_directly_trusted(bytes, &certificate) {
                    true => check_dates(&certificate, now)?,
                    // The web's rules would blame its kind, and not that nobody has pinned it.
                    false if body.issuer == body.subject => return Err(UnknownIssuer.into()),
                    false => return Err(why),
                }
            }
        }
        match self.names {
            Names::Unchecked => {}
            Names::OnlyListed => verify_server_name(&ParsedCertificate::try_from(bytes)?, name)?,
            Names::ListedOrSubject => check_name(&parse(bytes)?, name)?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        bytes: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(key) = key_of_version_1(bytes) else {
            return crypto::verify_tls12_signature(message, bytes, signature, &self.algorithms);
        };
        let key = key.subject_public_key.raw_bytes();
        let of_scheme = self
            .algorithms
            .mapping
            .iter()
            .filter(|it| it.0 == signature.scheme);
        let mut algorithms = of_scheme.flat_map(|it| it.1);
        match algorithms.any(|it| {
            it.verify_signature(key, message, signature.signature())
                .is_ok()
        }) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        bytes: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Ok(key) = parse(bytes).map(|it| it.tbs_certificate.subject_public_key_info) else {
            return crypto::verify_tls13_signature(message, bytes, signature, &self.algorithms);
        };
        let key = key
            .to_der()
            .map_err(|_| CertificateError::BadEncoding)?
            .into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
