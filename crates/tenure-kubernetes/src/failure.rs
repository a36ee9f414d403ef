//! What a request that failed means. No I/O.

use std::error::Error as StdError;
use std::{fmt, io, iter};

use kube::config::AuthInfo;
use rustls::CertificateError;
use tenure::Error;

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
    pub(crate) fn by(user: &AuthInfo) -> Self {
        if user.token.is_some() || user.auth_provider.is_some() || user.username.is_some() {
            Self::Token
        } else if user.client_certificate.is_some() || user.client_certificate_data.is_some() {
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
        let causes = || iter::successors(Some(error as &dyn StdError), cause_of);
        let why = match error {
            kube::Error::Api(status) => match (status.code, &status.message) {
                (408 | 429 | 500.., why) => return Error::unverified(format!("{self}: {why}")),
                (401, _) => self.presented.refusal().into(),
                (403, why) if why.contains("system:anonymous") => self.presented.refusal().into(),
                (403, why) => format!(
                    "denied permission ({why}): grant get, list, watch, create and patch on leases, \
                     and for pruning also delete"
                ),
                (_, why) => {
                    format!("refused the request ({why}): check the namespace and the server")
                }
            },
            // An auth-provider's output may hold a secret.
            _ if causes().any(|cause| cause.is::<kube::client::AuthError>()) => {
                "cannot be logged in to: check the kubeconfig's user".into()
            }
            // So may a proxy's URL.
            kube::Error::ProxyProtocolUnsupported { .. }
            | kube::Error::ProxyProtocolDisabled { .. } => {
                "cannot be reached through that kind of proxy: check HTTPS_PROXY and the kubeconfig"
                    .into()
            }
            kube::Error::SerdeError(_) => "does not answer as Kubernetes: check the server".into(),
            kube::Error::RustlsTls(why) => format!("cannot be used with these certificates: {why}"),
            kube::Error::InferKubeconfig(why) => {
                format!("cannot be logged in to ({why}): check the kubeconfig's user")
            }
            _ => match causes().find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
                Some(rustls::Error::InvalidCertificate(why)) => distrust(why),
                Some(why) => format!("failed TLS ({why}): check its address and our certificate"),
                None => {
                    let why = causes().last().unwrap_or(error);
                    return Error::unverified(format!("{self} does not answer ({why})"));
                }
            },
        };
        Error::denied(format!("{self} {why}"))
    }
}

fn distrust(why: &CertificateError) -> String {
    use CertificateError::*;
    match why {
        UnknownIssuer | BadSignature => "has a certificate from an unknown authority: \
             check the kubeconfig's certificate-authority"
            .into(),
        NotValidForName | NotValidForNameContext { .. } => format!(
            "has a certificate for another name ({why}): \
             put one of its names in the kubeconfig's server or tls-server-name"
        ),
        Expired | ExpiredContext { .. } => {
            "has a certificate that has expired: renew it, or correct this machine's clock".into()
        }
        NotValidYet | NotValidYetContext { .. } => {
            "has a certificate that is not valid yet: correct this machine's clock".into()
        }
        _ => format!("has a certificate that is not trusted ({why}): check the kubeconfig"),
    }
}

/// An `io::Error` leaves the error that it wraps out of the chain of sources.
fn cause_of<'a>(error: &&'a (dyn StdError + 'static)) -> Option<&'a (dyn StdError + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
        None => (*error).source(),
    }
}
