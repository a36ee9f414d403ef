//! What a request that failed means. No I/O.

use std::error::Error as StdError;
use std::{io, iter};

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

pub(crate) fn explain(error: &kube::Error, server: &str) -> Error {
    let causes = || iter::successors(Some(error as &dyn StdError), cause_of);
    let why = match error {
        kube::Error::Api(status) => match (status.code, &status.message) {
            (408 | 429 | 500.., why) => return Error::unverified(format!("{server}: {why}")),
            (401, _) => "refused the credentials: check the token or the client certificate".into(),
            (403, why) => format!(
                "denied permission ({why}): grant get, list, watch, create and patch on leases"
            ),
            (_, why) => format!("refused the request ({why}): check the namespace and the server"),
        },
        // A plugin's output may hold a secret.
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
        _ => match causes().find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
            Some(why) => format!("failed TLS ({why}): check the certificates and the host name"),
            None => {
                let why = causes().last().unwrap_or(error);
                return Error::unverified(format!("{server} does not answer ({why})"));
            }
        },
    };
    Error::denied(format!("{server} {why}"))
}

/// An `io::Error` leaves the error that it wraps out of the chain of sources.
fn cause_of<'a>(error: &&'a (dyn StdError + 'static)) -> Option<&'a (dyn StdError + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
        None => (*error).source(),
    }
}
