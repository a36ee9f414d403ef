//! TLS on a socket.

use std::fmt::Display;
use std::io::{Read, Write};
use std::sync::Arc;

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use rustls::pki_types::ServerName;
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, ClientConnection, version};
use tenure_network::tls::provider;
use tenure_network::trust::{Names, Trust, is_authority};

use super::certificates::{self, Certificates};
use super::socket::Socket;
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
        session
            .complete_io(socket)
            .map_err(|it| explain(it.into()))?;
    }
    Ok(Some(session))
}

/// Tells a failure of TLS from one of the connection beneath it.
pub(super) fn explain(failure: Failure) -> Failure {
    let Failure::Broken(cause) = &failure else {
        return failure;
    };
    match cause.get_ref().and_then(|it| it.downcast_ref()) {
        Some(why @ rustls::Error::InvalidCertificate(_)) => untrusted(why),
        Some(why @ rustls::Error::AlertReceived(_)) => Failure::Unsupported(format!(
            "TLS failed: {why}. Check sslcert, and that the server has TLS 1.2 or 1.3 \
             with a key of RSA, P-256, P-384 or Ed25519"
        )),
        Some(why @ rustls::Error::PeerIncompatible(_)) => {
            Failure::Unsupported(format!("TLS failed: {why}. tenure needs TLS 1.2 or 1.3"))
        }
        _ => failure,
    }
}

fn untrusted(why: impl Display) -> Failure {
    Failure::Refused(format!(
        "TLS failed: {why}. Check the host's name, sslmode and sslrootcert"
    ))
}

fn config(tls: &Tls) -> Result<ClientConfig, Failure> {
    let versions = [
        tls.allows_version_1_3.then_some(&version::TLS13),
        tls.allows_version_1_2.then_some(&version::TLS12),
    ];
    let path = tls
        .file("sslcert", "postgresql.crt")
        .filter(|_| tls.sends_certificate);
    let mut chain = path.map(|it| certificates::chain(&it)).transpose()?;
    let key = tls.file("sslkey", "postgresql.key");
    // Prisma names the server's authority in sslcert.
    let authority = chain.take_if(|it| key.is_none() && it.iter().all(|it| is_authority(it)));
    let trust = trust(tls, authority)?;
    let identity = match (chain, key) {
        (None, _) => None,
        (Some(_), None) => {
            let why = "the key of the client certificate is missing: name it in sslkey";
            return Err(Failure::Refused(why.into()));
        }
        (Some(chain), Some(path)) => {
            let key = provider()
                .key_provider
                .load_private_key(certificates::key(&path)?);
            let key = key
                .map_err(|_| certificates::unsupported_key(&path, "its key is of another kind"))?;
            Some(CertifiedKey::new(chain, key))
        }
    };
    let versions = Vec::from_iter(versions.into_iter().flatten());
    let mut config = tenure_network::tls::config(trust, &versions, identity).map_err(untrusted)?;
    config.enable_sni = tls.sends_name;
    Ok(config)
}

/// As in libpq, a root certificate is used whenever there is one.
fn trust(tls: &Tls, authority: Option<Certificates>) -> Result<Trust, Failure> {
    let roots = match tls.file("sslrootcert", "root.crt") {
        _ if tls.trusts_system => Some(certificates::system_roots()?),
        Some(path) => Some(certificates::roots(&path)?),
        None if authority.is_some() || tls.mode < SslMode::VerifyCa => authority,
        None => {
            let path = tls
                .named("sslrootcert")
                .unwrap_or("~/.postgresql/root.crt".as_ref());
            return Err(Failure::Refused(format!(
                "this sslmode needs a root certificate, and there is no {}: put it there, \
                 or set sslrootcert to its file or to `system`",
                path.display()
            )));
        }
    };
    let revoked = roots.as_ref().map(|_| certificates::revocations(tls));
    let revoked = revoked.transpose()?.unwrap_or_default();
    let names = match tls.mode {
        SslMode::VerifyFull => Names::ListedOrSubject,
        _ => Names::Unchecked,
    };
    Trust::new(roots, revoked, names).map_err(|why| {
        Failure::Unsupported(format!("TLS failed: {why}. Check sslrootcert and sslcrl"))
    })
}
