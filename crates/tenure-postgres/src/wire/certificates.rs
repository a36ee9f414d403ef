//! The files of certificates and keys, in every form that libpq reads.
//!
//! They are read for each connection, so that they can be replaced.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::Path;

use ring::digest;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer};
use tenure_network::tls::system_authorities;
use x509_cert::Certificate;
use x509_cert::der::asn1::{AnyRef, ObjectIdentifier};
use x509_cert::der::oid::db::{rfc5280, rfc5912};
use x509_cert::der::{self, Decode, Reader, SliceReader, Tag, Tagged};

use crate::config::Tls;
use crate::failure::Failure;
use crate::files;

pub(super) type Certificates = Vec<CertificateDer<'static>>;

fn cannot_use(path: &Path, why: impl Display) -> String {
    format!("cannot use {} for TLS: {why}", path.display())
}

fn unreadable(path: &Path, why: io::Error) -> Failure {
    match why.kind() {
        ErrorKind::FileTooLarge => Failure::Unsupported(cannot_use(path, why)),
        _ => Failure::Refused(cannot_use(path, why)),
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    files::read(path).map_err(|why| unreadable(path, why))
}

/// Files that were joined may have a byte order mark before any section.
fn sections<T: PemObject>(bytes: &[u8]) -> Result<Vec<T>, pem::Error> {
    let mut text = String::new();
    for line in String::from_utf8_lossy(bytes).lines() {
        text.extend([line.trim_start_matches('\u{feff}').trim(), "\n"]);
    }
    for label in ["TRUSTED CERTIFICATE-", "X509 CERTIFICATE-"] {
        text = text.replace(label, "CERTIFICATE-");
    }
    T::pem_slice_iter(text.as_bytes()).collect()
}

/// A `TRUSTED CERTIFICATE` is followed by the uses for which it is trusted, and those for which it is not.
/// Gives the certificate alone, and whether it may vouch for a server.
fn without_uses(section: &[u8]) -> der::Result<(CertificateDer<'static>, bool)> {
    let mut reader = SliceReader::new(section)?;
    let (certificate, mut may_vouch) = (reader.tlv_bytes()?.to_vec().into(), true);
    if reader.is_finished() {
        return Ok((certificate, true));
    }
    for field in Vec::<AnyRef<'_>>::decode(&mut reader)? {
        let is_trusted = match field.tag() {
            Tag::Sequence => true,
            tag if tag.is_context_specific() && tag.number().value() == 0 => false,
            _ => continue,
        };
        let (mut uses, mut has_servers) = (SliceReader::new(field.value())?, false);
        while !uses.is_finished() {
            let for_servers = [rfc5280::ID_KP_SERVER_AUTH, rfc5280::ANY_EXTENDED_KEY_USAGE];
            has_servers |= for_servers.contains(&ObjectIdentifier::decode(&mut uses)?);
        }
        may_vouch &= has_servers == is_trusted;
    }
    Ok((certificate, may_vouch))
}

fn parse(bytes: &[u8], are_roots: bool) -> Result<Certificates, String> {
    let mut all = Vec::new();
    for section in sections::<CertificateDer<'_>>(bytes).map_err(|why| why.to_string())? {
        let (certificate, may_vouch) = without_uses(&section).map_err(|why| why.to_string())?;
        all.extend((may_vouch || !are_roots).then_some(certificate));
    }
    match all.is_empty() {
        true => Err("it has no certificate for this use in PEM form".into()),
        false => Ok(all),
    }
}

pub(super) fn chain(path: &Path) -> Result<Certificates, Failure> {
    parse(&read(path)?, false).map_err(|why| Failure::Refused(cannot_use(path, why)))
}

pub(super) fn roots(path: &Path) -> Result<Certificates, Failure> {
    parse(&read(path)?, true).map_err(|why| Failure::Refused(cannot_use(path, why)))
}

/// From OpenSSL's files, as in libpq.
pub(super) fn system_roots() -> Result<Certificates, Failure> {
    let roots = |bytes: &[u8]| parse(bytes, true).unwrap_or_default();
    let all = system_authorities(files::MAX_BYTES, roots).map_err(Failure::Refused)?;
    match all.is_empty() {
        true => Err(Failure::Refused(
            "this system lists no authorities: install them, or set sslrootcert to a file".into(),
        )),
        false => Ok(all),
    }
}

pub(super) fn revocations(
    tls: &Tls,
) -> Result<Vec<CertificateRevocationListDer<'static>>, Failure> {
    // libpq would go on without a damaged list, and so accept what was revoked.
    let lists = |path, bytes: &[u8]| {
        sections(bytes).map_err(|why| Failure::Unsupported(cannot_use(path, why)))
    };
    let (directory, mut all) = (tls.named("sslcrldir"), Vec::new());
    let file = tls.file("sslcrl", "root.crl");
    if let Some(path) = &file
        && (directory.is_none() || tls.named("sslcrl").is_some())
    {
        all = lists(path, &read(path)?)?;
    }
    if let Some(path) = directory {
        for bytes in files::read_each(path).map_err(|why| unreadable(path, why))? {
            all.extend(lists(path, &bytes)?);
        }
        if all.is_empty() {
            let why = "it has no revocation list in PEM form";
            return Err(Failure::Refused(cannot_use(path, why)));
        }
    }
    Ok(all)
}

/// In PEM or DER form.
pub(super) fn key(path: &Path) -> Result<PrivateKeyDer<'static>, Failure> {
    let bytes = read(path)?;
    if String::from_utf8_lossy(&bytes).contains("ENCRYPTED") {
        return Err(unsupported_key(path, "it is encrypted"));
    }
    let in_pem = sections(&bytes).ok().and_then(|all| all.into_iter().next());
    let key = in_pem.or_else(|| PrivateKeyDer::try_from(bytes).ok());
    key.ok_or_else(|| unsupported_key(path, "it has no key in PEM or DER form"))
}

pub(super) fn unsupported_key(path: &Path, why: &str) -> Failure {
    Failure::Unsupported(format!(
        "{}. tenure takes an unencrypted key of RSA (2048 to 4096 bits), P-256, P-384 or Ed25519. \
         If this server needs no certificate, set sslcertmode=disable",
        cannot_use(path, why)
    ))
}

/// What binds a login to a certificate (RFC 5929), if its kind of signature defines that.
pub(super) fn end_point_hash(bytes: &[u8]) -> Option<Vec<u8>> {
    let algorithm = match Certificate::from_der(bytes).ok()?.signature_algorithm.oid {
        rfc5912::SHA_1_WITH_RSA_ENCRYPTION
        | rfc5912::SHA_256_WITH_RSA_ENCRYPTION
        | rfc5912::ECDSA_WITH_SHA_256 => &digest::SHA256,
        rfc5912::SHA_384_WITH_RSA_ENCRYPTION | rfc5912::ECDSA_WITH_SHA_384 => &digest::SHA384,
        rfc5912::SHA_512_WITH_RSA_ENCRYPTION | rfc5912::ECDSA_WITH_SHA_512 => &digest::SHA512,
        _ => return None,
    };
    Some(digest::digest(algorithm, bytes).as_ref().into())
}
