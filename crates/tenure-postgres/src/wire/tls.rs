//! TLS on a socket. The files are read for each connection, so that they can be replaced.

use std::fmt::Display;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ALL_VERSIONS, ClientConfig, ClientConnection, version};

use super::socket::Socket;
use super::trust::Trust;
use crate::config::{Host, SslMode, Tls};
use crate::failure::Failure;

/// Asks for TLS. `None` means that the server has none, and that the socket can go on without.
pub(super) fn start(
    socket: &mut Socket,
    tls: &Tls,
    host: &Host,
) -> Result<Option<ClientConnection>, Failure> {
    let (mut request, mut answer) = (BytesMut::new(), [0]);
    frontend::ssl_request(&mut request);
    socket.write_all(&request)?;
    if socket.read(&mut answer)? == 0 {
        return Err(Failure::Outage("it closed the connection".into()));
    }
    match &answer {
        b"S" => {}
        b"N" if tls.mode < SslMode::Require => return Ok(None),
        b"N" => {
            return Err(Failure::Refused(
                "it has no TLS, which the sslmode requires".into(),
            ));
        }
        b"E" => return Err(Failure::Outage("it cannot take a connection now".into())),
        _ => return Err(Failure::not_understood()),
    }
    let name = match ServerName::try_from(host.name.clone()) {
        Ok(name) => name,
        Err(why) if tls.mode == SslMode::VerifyFull => return Err(untrusted(why)),
        // An address is not sent, and here it is not checked either.
        Err(_) => std::net::IpAddr::from([0, 0, 0, 0]).into(),
    };
    let mut session = ClientConnection::new(Arc::new(config(tls)?), name).map_err(untrusted)?;
    while session.is_handshaking() {
        session.complete_io(socket).map_err(|cause| {
            match cause.get_ref().is_some_and(|it| it.is::<rustls::Error>()) {
                true => untrusted(cause),
                false => cause.into(),
            }
        })?;
    }
    Ok(Some(session))
}

fn untrusted(why: impl Display) -> Failure {
    Failure::Refused(format!(
        "TLS failed: {why}. Check the host's name, sslmode and sslrootcert"
    ))
}

fn config(tls: &Tls) -> Result<ClientConfig, Failure> {
    #[allow(
        deprecated,
        reason = "the alternative needs more than a C compiler to build"
    )]
    let provider = Arc::new(ring::default_provider());
    let versions = match tls.needs_version_1_3 {
        true => &[&version::TLS13][..],
        false => ALL_VERSIONS,
    };
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(versions)
        .map_err(untrusted)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(trust(tls, &provider)?));
    let Some(certificate) = tls.file("sslcert", "postgresql.crt") else {
        return Ok(builder.with_no_client_auth());
    };
    let key = tls.file("sslkey", "postgresql.key");
    let path = key
        .ok_or_else(|| Failure::Refused("a client certificate needs its key: set sslkey".into()))?;
    let key = PrivateKeyDer::from_pem_file(&path).map_err(|why| unusable(&path, why))?;
    let key = provider.key_provider.load_private_key(key);
    let identity = CertifiedKey::new(
        all_in(&certificate)?,
        key.map_err(|why| unusable(&path, why))?,
    );
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))))
}

/// As in libpq, a root certificate is used whenever there is one.
fn trust(tls: &Tls, provider: &Arc<CryptoProvider>) -> Result<Trust, Failure> {
    let roots: Option<Vec<CertificateDer<'_>>> = match tls.file("sslrootcert", "root.crt") {
        _ if tls.trusts_system => Some(rustls_native_certs::load_native_certs().certs),
        Some(path) => Some(all_in(&path)?),
        None if tls.mode < SslMode::VerifyCa => None,
        None => {
            return Err(Failure::Refused(
                "this sslmode needs a root certificate: put it in ~/.postgresql/root.crt, \
                 or set sslrootcert to its file or to `system`"
                    .into(),
            ));
        }
    };
    let revoked = tls.file("sslcrl", "root.crl").map(|path| all_in(&path));
    let revoked = revoked.transpose()?.unwrap_or_default();
    Trust::new(provider, roots, revoked, tls.mode == SslMode::VerifyFull).map_err(untrusted)
}

fn all_in<T: PemObject>(path: &Path) -> Result<Vec<T>, Failure> {
    match T::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<T>, _>>) {
        Ok(all) if all.is_empty() => Err(unusable(path, "it has nothing of that kind in PEM form")),
        read => read.map_err(|why| unusable(path, why)),
    }
}

fn unusable(path: &Path, why: impl Display) -> Failure {
    Failure::Refused(format!("cannot use {} for TLS: {why}", path.display()))
}
