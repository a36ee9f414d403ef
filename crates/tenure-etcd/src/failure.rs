//! What a request that failed means. No I/O.

use std::io::ErrorKind;

use rustls::AlertDescription;
use serde_json::Value;
use tenure::Error;
use tenure_network::limits::{MAX_ANSWER_BYTES, excerpt};
use tenure_network::tls::distrust;

#[derive(Debug)]
pub(crate) enum Failure {
    /// Another endpoint, or a later attempt, may work.
    Away(String),
    /// Logging in again may help.
    TokenRefused,
    /// A user was named to a cluster that has none.
    NoLoginNeeded,
    LeaseGone,
    /// The database is out of space. The write that raised the alarm may have landed.
    Full,
    /// The revision that was asked for is no longer kept.
    Compacted,
    /// The answer of this endpoint went past the limit.
    TooLarge(String),
    /// Only a person can mend it.
    Final(Error),
}

pub(crate) fn denied(why: String) -> Failure {
    Failure::Final(Error::denied(why))
}

pub(crate) fn not_etcd(endpoint: &str) -> Failure {
    denied(format!(
        "{endpoint} does not answer as etcd's v3 JSON gateway: check the port, \
         etcd:// against etcds://, and that etcd runs with --enable-grpc-gateway"
    ))
}

impl Failure {
    pub(crate) fn of_transport(endpoint: &str, error: &ureq::Error, has_certificate: bool) -> Self {
        use rustls::Error::{AlertReceived, InvalidMessage};
        let tls = match error {
            ureq::Error::Protocol(_) => return not_etcd(endpoint),
            ureq::Error::Io(io) if io.kind() == ErrorKind::FileTooLarge => {
                return Self::TooLarge(endpoint.into());
            }
            ureq::Error::Io(io) => io.get_ref().and_then(|inner| inner.downcast_ref()),
            _ => None,
        };
        if let Some(why) = tls.and_then(|it| distrust(it, "ETCDCTL_CACERT", "the store's URL")) {
            return denied(format!("{endpoint} {why}"));
        }
        match tls {
            Some(AlertReceived(AlertDescription::InternalError)) => {
                Self::Away(format!("{endpoint}: it failed to set up TLS"))
            }
            Some(AlertReceived(_)) if !has_certificate => denied(format!(
                "{endpoint} requires a client certificate, and none is given: \
                 set ETCDCTL_CERT and ETCDCTL_KEY"
            )),
            Some(AlertReceived(AlertDescription::CertificateExpired)) => denied(format!(
                "{endpoint} refused our client certificate, which has expired: renew ETCDCTL_CERT"
            )),
            Some(AlertReceived(alert)) => denied(format!(
                "{endpoint} refused our client certificate ({alert:?}): check that ETCDCTL_CERT \
                 is still valid, and that etcd's --trusted-ca-file has its issuer"
            )),
            Some(InvalidMessage(_)) => not_etcd(endpoint),
            _ => Self::Away(format!("{endpoint}: {error}")),
        }
    }

    /// For a reply that is an error. Its words differ less between versions of etcd than its codes.
    pub(crate) fn of_reply(endpoint: &str, prefix: &str, status: u16, body: &str) -> Self {
        let reply: Value = serde_json::from_str(body).unwrap_or_default();
        let message = reply["message"].as_str();
        let message = message.or(reply["error"]["message"].as_str());
        let says = |words| message.is_some_and(|message| message.contains(words));
        match message {
            None if body.contains("CommonName") => denied(format!(
                "with authentication on, the gateway of {endpoint} takes no client certificate \
                 that has a common name: use one without, and ETCDCTL_USER"
            )),
            None if status >= 500 => Self::Away(format!("{endpoint}: HTTP status {status}")),
            None => not_etcd(endpoint),
            _ if says("invalid auth token") || says("auth store is old") => Self::TokenRefused,
            _ if says("user name is empty") => Self::TokenRefused,
            _ if says("authentication is not enabled") => Self::NoLoginNeeded,
            _ if says("lease not found") => Self::LeaseGone,
            _ if says("authentication failed") => denied(format!(
                "{endpoint} refused the user name or the password: \
                 check ETCDCTL_USER and ETCDCTL_PASSWORD"
            )),
            _ if says("permission denied") => denied(format!(
                "{endpoint} denied permission: the user needs readwrite on the prefix {prefix}/"
            )),
            _ if says("database space exceeded") => Self::Full,
            _ if says("has been compacted") => Self::Compacted,
            Some(message) => Self::Away(format!("{endpoint}: {}", excerpt(message))),
        }
    }
}

/// For an endpoint that knows none of the gateway's paths. Of etcd's programs, only a member tells its version.
pub(crate) fn no_gateway(endpoint: &str, tells_version: bool) -> Failure {
    denied(match tells_version {
        true => format!(
            "{endpoint} has its v3 JSON gateway off, or is etcd's port for peers: name the port for \
             clients, and start etcd with --enable-grpc-gateway=true, which a configuration file must state"
        ),
        false => format!(
            "{endpoint} is not a member of etcd. If it is etcd's gRPC proxy, that has no JSON \
             gateway: name the members themselves, or a TCP proxy such as `etcd gateway`"
        ),
    })
}

/// Whether a reply says that the gateway, which is a client of its own member, cannot reach it.
pub(crate) fn is_gateway_cut_off(status: u16, body: &str) -> bool {
    status == 503 && body.contains("\"code\"") && !body.contains("etcdserver:")
}

pub(crate) fn gateway_shut_out(endpoint: &str) -> Failure {
    denied(format!(
        "{endpoint} is healthy, but turns its own JSON gateway away. That gateway presents etcd's \
         --cert-file as a client certificate: reissue it with the usage clientAuth as well as \
         serverAuth, from an authority in --trusted-ca-file"
    ))
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Away(why) => Self::unverified(format!("etcd does not answer ({why})")),
            Failure::Full => Self::unverified(
                "etcd is out of space: compact and defragment it, and run `etcdctl alarm disarm`",
            ),
            Failure::LeaseGone => Self::unverified("etcd's lease ran out before it was used"),
            Failure::Compacted => Self::unverified("etcd keeps compacting what is being read"),
            Failure::TooLarge(endpoint) => Self::denied(format!(
                "{endpoint} sent an answer of more than {} MiB: check that it is etcd",
                MAX_ANSWER_BYTES >> 20
            )),
            Failure::TokenRefused | Failure::NoLoginNeeded => {
                Self::denied("etcd wants a login: check ETCDCTL_USER and ETCDCTL_PASSWORD")
            }
            Failure::Final(error) => error,
        }
    }
}
