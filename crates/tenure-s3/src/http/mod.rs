//! One HTTP exchange, with S3 or with an issuer of credentials.

mod authorities;
mod pauses;
mod proxy;

use std::sync::{Arc, Mutex, OnceLock};

use rustls::ClientConfig;
use tenure::Error;
use tenure::internals::locked;
use tenure_network::http;
use tenure_network::resolver::Resolver;
use ureq::Agent;
use ureq::config::Config;
use ureq::http::{Method, Request, Response};

use self::pauses::Pauses;
use crate::deadline::Deadline;

/// Well above a page of a listing, and above any value.
const MAX_BODY_BYTES: u64 = 4 << 20;

pub(crate) type Reply = Response<Vec<u8>>;

#[derive(Debug)]
pub(crate) struct Transport {
    /// The system's are read only when a request needs them.
    authorities: OnceLock<Arc<ClientConfig>>,
    /// For plain requests, and for those over TLS.
    agents: [Mutex<Option<Agent>>; 2],
    resolver: Resolver,
    pauses: Pauses,
}

impl Transport {
    /// `bundle` is the name of a setting, and the file of authorities that it names.
    pub(crate) fn new(bundle: Option<(&str, &str)>) -> Result<Arc<Self>, Error> {
        let named = bundle.map(authorities::named).transpose()?;
        Ok(Arc::new(Self {
            authorities: named.map_or_else(OnceLock::new, OnceLock::from),
            agents: Default::default(),
            resolver: Resolver::default(),
            pauses: Pauses::default(),
        }))
    }

    fn new_agent(&self, is_encrypted: bool) -> Result<Agent, ureq::Error> {
        // Credentials go to the endpoint that was named, and nowhere else.
        let config = Config::builder()
            .proxy(None)
            .max_redirects(0)
            .user_agent(concat!("tenure/", env!("CARGO_PKG_VERSION")))
            // Headers that filled the buffer would look like a lost connection.
            .max_response_header_size(16 << 10)
            .input_buffer_size(20 << 10)
            .output_buffer_size(16 << 10)
            .http_status_as_error(false);
        let mut tls = None;
        if is_encrypted {
            let known = self.authorities.get().cloned();
            let found = known.map_or_else(authorities::of_system, Ok);
            let found = found.map_err(|why| ureq::Error::Other(why.into()))?;
            tls = Some(self.authorities.get_or_init(|| found).clone());
        }
        Ok(http::agent(config.build(), &self.resolver, tls))
    }

    pub(crate) fn exchange(
        &self,
        request: Request<&[u8]>,
        deadline: Deadline,
    ) -> Result<Reply, ureq::Error> {
        let (method, uri) = (request.method().clone(), request.uri().clone());
        self.pauses.wait_for((&method, &uri), deadline)?;
        let is_encrypted = uri.scheme_str() == Some("https");
        let place = &self.agents[usize::from(is_encrypted)];
        let known = locked(place).clone();
        let agent = known.map_or_else(|| self.new_agent(is_encrypted), Ok)?;
        locked(place).get_or_insert_with(|| agent.clone());

        let left = Some(deadline.left()).filter(|it| !it.is_zero());
        let left = left.ok_or(ureq::Error::Timeout(ureq::Timeout::Global))?;
        let config = agent.configure_request(request).timeout_global(Some(left));
        // A proxy must not see what is not encrypted, such as a role's credentials.
        let proxy = is_encrypted.then(|| proxy::for_request_to(&uri));
        let request = config.proxy(proxy.flatten()).build();
        let response = match method {
            Method::GET | Method::DELETE => agent.run(request.map(drop)),
            _ => agent.run(request),
        };
        let (head, mut body) = response?.into_parts();
        if !head.status.is_success() {
            self.pauses.note((&method, &uri), &head.headers);
            if method == Method::PUT {
                // MinIO closes this connection without saying so, and the next request would be reset.
                *locked(place) = None;
            }
        }
        let body = body.with_config().limit(MAX_BODY_BYTES).read_to_vec()?;
        Ok(Response::from_parts(head, body))
    }
}

pub(crate) fn header<'a>(reply: &'a Reply, name: &str) -> Option<&'a str> {
    reply.headers().get(name)?.to_str().ok()
}
