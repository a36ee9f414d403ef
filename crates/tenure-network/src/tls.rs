//! A client's settings for TLS, from PEM.

use std::env;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{AlertDescription, CertificateError, ClientConfig, SupportedProtocolVersion};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

use crate::limits::{MAX_FILE_BYTES, read_up_to};
use crate::trust::{Names, Trust};

const NO_AUTHORITY: &str = "there is no authority to check a certificate with: name one, or install the package ca-certificates";
const USABLE_KEYS: &str = "use P-256, P-384, Ed25519, or RSA of 2048 to 4096 bits";

/// PEM text.
#[derive(Clone, PartialEq)]
pub struct Pem {
    /// Where it is from, for messages.
    pub name: String,
    /// The text.
    pub content: Vec<u8>,
}

/// It may be a key, so only its name shows.
impl std::fmt::Debug for Pem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.name.fmt(f)
    }
}

/// Whose word to take for a server's certificate.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Authorities {
    /// Those in the system's files.
    #[default]
    System,
    /// Only these.
    Only(Pem),
    /// No certificate is checked.
    Unchecked,
}

/// Whom to trust, and who to be.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tls {
    /// Whom to trust.
    pub authorities: Authorities,
    /// A client certificate and its key.
    pub identity: Option<(Pem, Pem)>,
}

impl Tls {
    /// The settings for rustls, or else a sentence that says what cannot be used.
    pub fn config(&self) -> Result<ClientConfig, String> {
        let roots = match &self.authorities {
            Authorities::System => Some(system_authorities(MAX_FILE_BYTES, certificates_in)?),
            Authorities::Only(pem) => Some(pem.certificates()?),
            Authorities::Unchecked => None,
        };
        let trust = Trust::new(roots, Vec::new(), Names::OnlyListed).map_err(|_| NO_AUTHORITY)?;
        let identity = self
            .identity
            .as_ref()
            .map(|(certificate, key)| identity(certificate, key));
        config(trust, rustls::DEFAULT_VERSIONS, identity.transpose()?)
            .map_err(|why| why.to_string())
    }
}

/// The cryptography of every connection.
pub fn provider() -> Arc<CryptoProvider> {
    #[allow(
        deprecated,
        reason = "the other provider needs more than a C compiler on some targets"
    )]
    Arc::new(ring::default_provider())
}

/// The settings for rustls.
pub fn config(
    trust: Trust,
    versions: &[&'static SupportedProtocolVersion],
    identity: Option<CertifiedKey>,
) -> Result<ClientConfig, rustls::Error> {
    let builder = ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(versions)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(trust));
    Ok(match identity.map(SingleCertAndKey::from) {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(identity)),
        None => builder.with_no_client_auth(),
    })
}

impl Pem {
    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, String> {
        let found = Some(certificates_in(&self.content)).filter(|all| !all.is_empty());
        found.ok_or_else(|| format!("{} holds no PEM certificate", self.name))
    }
}

fn without_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

fn certificates_in(text: &[u8]) -> Vec<CertificateDer<'static>> {
    let sections = CertificateDer::pem_slice_iter(without_byte_order_mark(text));
    sections.flatten().collect()
}

/// The file and the directories of the system's authorities. A Mac's keychain would crash a forked child.
fn system_places() -> (Option<PathBuf>, Vec<PathBuf>) {
    let named = |name| env::var_os(name).filter(|it| !it.is_empty());
    match (named("SSL_CERT_FILE"), named("SSL_CERT_DIR")) {
        (None, None) if cfg!(target_os = "macos") => (Some("/etc/ssl/cert.pem".into()), Vec::new()),
        (None, None) => {
            let found = openssl_probe::probe();
            (found.cert_file, found.cert_dir)
        }
        (file, list) => {
            let directories = list.iter().flat_map(env::split_paths);
            (file.map(PathBuf::from), directories.collect())
        }
    }
}

/// The system's authorities, as `parse` finds them in files of up to `limit` bytes.
pub fn system_authorities(
    limit: usize,
    parse: fn(&[u8]) -> Vec<CertificateDer<'static>>,
) -> Result<Vec<CertificateDer<'static>>, String> {
    let (file, directories) = system_places();
    let read = |path: PathBuf| read_up_to(File::open(path)?, limit).map(|text| parse(&text));
    let entries = directories.iter().flat_map(fs::read_dir).flatten();
    let others = entries.flatten().map(|it| it.path());
    let mut all = Vec::from_iter(others.filter(|it| it.is_file()).flat_map(read).flatten());
    if let Some(file) = file {
        match read(file.clone()) {
            Ok(found) => all.extend(found),
            Err(why) if all.is_empty() || file.exists() => {
                return Err(format!("{} cannot be read: {why}", file.display()));
            }
            Err(_) => {}
        }
    }
    all.sort_by(|one, other| one.as_ref().cmp(other));
    all.dedup();
    Ok(all)
}

/// rustls would check the pair too, but refuses a certificate of X.509 version 1 on the way.
fn identity(certificate: &Pem, key: &Pem) -> Result<CertifiedKey, String> {
    let (chain, name) = (certificate.certificates()?, &key.name);
    let secret = PrivateKeyDer::from_pem_slice(without_byte_order_mark(&key.content));
    let secret = secret.map_err(|_| format!("{name} holds no unencrypted PEM key"))?;
    let signer = provider()
        .key_provider
        .load_private_key(secret)
        .map_err(|_| {
            format!("{name} is a kind of key that tenure cannot use, such as P-521: {USABLE_KEYS}")
        })?;
    let stated = Certificate::from_der(&chain[0]);
    let stated = stated.and_then(|it| it.tbs_certificate.subject_public_key_info.to_der());
    match (stated, signer.public_key()) {
        (Ok(stated), Some(real)) if stated != real.as_ref() => Err(format!(
            "{name} is not the key of the certificate in {}",
            certificate.name
        )),
        _ => Ok(CertifiedKey::new(chain, signer.clone())),
    }
}

/// If a handshake failed over a server's certificate or key, what to say of that server. `authority` and `name` are
/// the settings that give its authority and its name.
pub fn distrust(error: &rustls::Error, authority: &str, name: &str) -> Option<String> {
    use CertificateError::*;
    let why = match error {
        rustls::Error::InvalidCertificate(why) => why,
        rustls::Error::AlertReceived(AlertDescription::HandshakeFailure) => {
            return Some(format!(
                "ended the TLS handshake, as a server does whose key is of a kind that tenure cannot \
                 use, such as P-521: {USABLE_KEYS}. If its key is one of those, check its cipher \
                 suites and whether it wants a client certificate"
            ));
        }
        _ => return None,
    };
    let kind = match why {
        UnknownIssuer | BadSignature => {
            format!("from an unknown authority: name it in {authority}")
        }
        NotValidForName | NotValidForNameContext { .. } => {
            format!("for another name ({why}): put one of its names in {name}")
        }
        Expired | ExpiredContext { .. } => {
            "that has expired: renew it, or correct this machine's clock".into()
        }
        NotValidYet | NotValidYetContext { .. } => {
            "that is not valid yet: correct this machine's clock".into()
        }
        UnsupportedSignatureAlgorithmContext { .. }
        | UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => format!(
            "that is signed in a way that tenure cannot check, such as with P-521 or SHA-1: \
             for its authority, {USABLE_KEYS}"
        ),
        _ => format!("that is not trusted ({why}): check it against {authority}"),
    };
    Some(format!("has a certificate {kind}"))
}
