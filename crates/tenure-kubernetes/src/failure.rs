//! What a request that failed means. No I/O.

use std::error::Error as StdError;
use std::{fmt, io, iter};

use http_body_util::LengthLimitError;
use kube::config::AuthInfo;
use tenure::Error;
use tenure_network::limits::{MAX_ANSWER_BYTES, excerpt};
use tenure_network::tls::{Tls, distrust};

use crate::transport::Throttled;

/// What an error says of an account that lacks a permission.
pub(crate) const FORBIDDEN: &str = "denied permission";

const AUTHORITY: &str = "the kubeconfig's certificate-authority";
const NAME: &str = "the kubeconfig's server or tls-server-name";

/// Whether the Lease is not as the request assumed: changed, deleted, or made meanwhile.
pub(crate) fn is_conflict(error: &kube::Error) -> bool {
    let kube::Error::Api(status) = error else {
        return false;
    };
    let is_about_lease = status
        .details
        .as_ref()
        .is_some_and(|it| it.kind == "leases");
    status.code == 409 || (status.code == 404 && is_about_lease)
}

pub(crate) fn is_unauthorized(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 401)
}

/// Whether the server has forgotten the state that is being listed.
pub(crate) fn is_gone(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 410)
}

pub(crate) fn is_too_large(error: &kube::Error) -> bool {
    cause::<LengthLimitError>(error).is_some()
}

/// The first in the chain of causes that is of this type.
pub(crate) fn cause<T: StdError + 'static>(error: &kube::Error) -> Option<&T> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

fn causes(error: &kube::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    iter::successors(Some(error as &dyn StdError), cause_of)
}

/// The server that was asked, and how we named ourselves to it.
#[derive(Clone)]
pub(crate) struct Peer {
    pub(crate) host: String,
    pub(crate) presented: Presented,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Presented {
    Nothing,
    Certificate,
    Token,
}

impl Presented {
    pub(crate) fn by(user: &AuthInfo, tls: &Tls) -> Self {
        if user.token.is_some() || user.auth_provider.is_some() || user.username.is_some() {
            Self::Token
        } else if tls.identity.is_some() {
            Self::Certificate
        } else {
            Self::Nothing
        }
    }

    /// The API server checks a client certificate after the handshake, and gives no reason.
    fn refusal(self) -> &'static str {
        match self {
            Self::Nothing => {
                "requires a token or a client certificate, and none is given: \
                 check the kubeconfig's user"
            }
            Self::Certificate => {
                "refused our client certificate: check that it is still valid, \
                 and that the cluster trusts its issuer"
            }
            Self::Token => "refused the credentials: check that the token is still valid",
        }
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the API server at {}", self.host)
    }
}

impl Peer {
    pub(crate) fn explain(&self, error: &kube::Error) -> Error {
        if let Some(throttled) = cause::<Throttled>(error) {
            return Error::unverified(format!("{self}: {throttled}"));
        }
        let why = match error {
            kube::Error::Api(status) => match (status.code, excerpt(&status.message)) {
                (408 | 410 | 500.., why) => return Error::unverified(format!("{self}: {why}")),
                (401, _) => self.presented.refusal().into(),
                (403, why) if why.contains("system:anonymous") => self.presented.refusal().into(),
                (403, why) => format!(
                    "{FORBIDDEN} ({why}): grant get, list, watch, create and patch on leases, \
                     and for pruning also delete"
                ),
                (_, why) => {
                    format!("refused the request ({why}): check the namespace and the server")
                }
            },
            // An auth-provider's output may hold a secret.
            _ if cause::<kube::client::AuthError>(error).is_some() => {
                "cannot be logged in to: check the kubeconfig's user".into()
            }
            // So may a proxy's URL.
            kube::Error::ProxyProtocolUnsupported { .. } => {
                "cannot be reached through that kind of proxy: check HTTPS_PROXY and the kubeconfig"
                    .into()
            }
            kube::Error::SerdeError(_) | kube::Error::FromUtf8(_) => {
                "does not answer as Kubernetes: check the server".into()
            }
            kube::Error::HttpError(why) => {
                format!("cannot be logged in to ({why}): check the kubeconfig's user")
            }
            _ if is_too_large(error) => format!(
                "sent an answer of more than {} MiB: check that it is Kubernetes",
                MAX_ANSWER_BYTES >> 20
            ),
            _ => match cause::<rustls::Error>(error) {
                Some(why) => distrust(why, AUTHORITY, NAME).unwrap_or_else(|| {
                    format!("failed TLS ({why}): check its address and our certificate")
                }),
                None => {
                    let why = causes(error).last().unwrap_or(error);
                    return Error::unverified(format!("{self} does not answer ({why})"));
                }
            },
        };
        Error::denied(format!("{self} {why}"))
    }
}

/// An `io::Error` leaves the error that it wraps out of the chain of sources.
fn cause_of<'a>(error: &&'a (dyn StdError + 'static)) -> Option<&'a (dyn StdError + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
        None => (*error).source(),
    }
}
