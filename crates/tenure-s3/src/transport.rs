//! One HTTP exchange.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tenure::Error;
use ureq::http::{Method, Request, Response};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use crate::deadline::Deadline;

/// Well above a page of a listing, and above any value.
const MAX_BODY_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Transport(Arc<Mutex<Agent>>);

impl Transport {
    pub(crate) fn new(authorities: Option<&Path>) -> Result<Self, Error> {
        #[allow(
            deprecated,
            reason = "the other provider needs more than a C compiler on some targets"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(provider)
            .root_certs(authorities.map_or(Ok(RootCerts::PlatformVerifier), read_roots)?);
        // Credentials go to the endpoint that was named, and nowhere else.
        let config = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .tls_config(tls.build())
            .user_agent(concat!("tenure/", env!("CARGO_PKG_VERSION")))
            .input_buffer_size(16 << 10)
            .output_buffer_size(16 << 10)
            .http_status_as_error(false);
        Ok(Self(Arc::new(Mutex::new(config.build().new_agent()))))
    }

    fn agent(&self) -> MutexGuard<'_, Agent> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn exchange(
        &self,
        request: Request<&[u8]>,
        deadline: Deadline,
    ) -> Result<Response<Vec<u8>>, ureq::Error> {
        let left = Some(deadline.left()).filter(|it| !it.is_zero());
        let left = left.ok_or(ureq::Error::Timeout(ureq::Timeout::Global))?;
        // A proxy must not see what is not encrypted, such as a role's credentials.
        let is_encrypted = request.uri().scheme_str() == Some("https");
        let (agent, is_put) = (self.agent().clone(), request.method() == Method::PUT);
        let config = agent.configure_request(request).timeout_global(Some(left));
        let request = config
            .proxy(is_encrypted.then(Proxy::try_from_env).flatten())
            .build();
        let response = match *request.method() {
            Method::GET | Method::DELETE => agent.run(request.map(drop)),
            _ => agent.run(request),
        };
        let (head, mut body) = response?.into_parts();
        if is_put && !head.status.is_success() {
            // MinIO closes this connection without saying so, and the next request would be reset.
            *self.agent() = agent.config().clone().new_agent();
        }
        let body = body.with_config().limit(MAX_BODY_BYTES).read_to_vec()?;
        Ok(Response::from_parts(head, body))
    }
}

fn read_roots(file: &Path) -> Result<RootCerts, Error> {
    let pem = fs::read(file).map_err(|cause| Error::io("read AWS_CA_BUNDLE at", file, cause))?;
    let found = CertificateDer::pem_slice_iter(&pem).flatten();
    let roots = Vec::from_iter(found.map(|it| Certificate::from_der(&it).to_owned()));
    match roots.is_empty() {
        true => Err(Error::invalid(format!(
            "AWS_CA_BUNDLE names {}, which holds no PEM certificate",
            file.display()
        ))),
        false => Ok(RootCerts::new_with_certs(&roots)),
    }
}
