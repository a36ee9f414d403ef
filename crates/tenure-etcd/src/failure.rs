//! What a request that failed means. No I/O.

use serde_json::Value;
use tenure::Error;

#[derive(Debug)]
pub(crate) enum Failure {
    /// Another endpoint, or a later attempt, may work.
    Away(String),
    /// Logging in again may help.
    TokenRefused,
    /// A user was named to a cluster that has none.
    NoLoginNeeded,
    LeaseGone,
    /// Only a person can mend it.
    Final(Error),
}

fn denied(why: String) -> Failure {
    Failure::Final(Error::denied(why))
}

pub(crate) fn not_etcd(endpoint: &str) -> Failure {
    denied(format!(
        "{endpoint} does not answer as etcd's v3 JSON gateway: check the port, \
         etcd:// against etcds://, and that etcd runs with --enable-grpc-gateway"
    ))
}

impl Failure {
    pub(crate) fn of_transport(endpoint: &str, error: &ureq::Error) -> Self {
        use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage};
        let tls = match error {
            ureq::Error::Protocol(_) => return not_etcd(endpoint),
            ureq::Error::Rustls(tls) => Some(tls),
            ureq::Error::Io(io) => io.get_ref().and_then(|inner| inner.downcast_ref()),
            _ => None,
        };
        match tls {
            Some(why @ InvalidCertificate(_)) => denied(format!(
                "the certificate of {endpoint} is not trusted ({why}): \
                 check ETCDCTL_CACERT and the host name"
            )),
            Some(why @ AlertReceived(_)) => denied(format!(
                "{endpoint} refused our client certificate, or its absence ({why}): \
                 check ETCDCTL_CERT and ETCDCTL_KEY"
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
            _ if says("database space exceeded") => denied(format!(
                "the database of {endpoint} is full: compact and defragment it, and disarm the alarm"
            )),
            Some(message) => Self::Away(format!("{endpoint}: {message}")),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Away(why) => Self::unverified(format!("etcd does not answer ({why})")),
            Failure::LeaseGone => Self::unverified("etcd's lease ran out before it was used"),
            Failure::TokenRefused | Failure::NoLoginNeeded => {
                Self::denied("etcd wants a login: check ETCDCTL_USER and ETCDCTL_PASSWORD")
            }
            Failure::Final(error) => error,
        }
    }
}
