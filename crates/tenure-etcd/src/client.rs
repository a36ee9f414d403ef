//! Sends one request to one endpoint, logged in.

use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};
use tenure::Error;
use tenure::internals::locked;
use tenure_network::limits::{MAX_ANSWER_BYTES, read_up_to};

use crate::address::Address;
use crate::connections::Connections;
use crate::credentials::{Credentials, Secret};
use crate::failure::{self, Failure};

const PROBE_PATIENCE: Duration = Duration::from_secs(1);
/// Hashing the password is slow on purpose. A token that comes too late for one call serves the next.
const LOGIN_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(crate) struct Client {
    pub(crate) address: Address,
    pub(crate) connections: Connections,
    credentials: Credentials,
    /// Empty where the cluster turned out to need none.
    token: Mutex<Option<Secret>>,
}

impl Client {
    pub(crate) fn new(address: Address, credentials: &Credentials) -> Result<Self, Error> {
        let credentials = credentials.with_absolute_paths();
        Ok(Self {
            connections: Connections::new(address.is_secure.then(|| credentials.clone()))?,
            address,
            credentials,
            token: Mutex::default(),
        })
    }

    pub(crate) fn ask(
        &self,
        endpoint: usize,
        method: &str,
        request: &Value,
        patience: Duration,
    ) -> Result<Value, Failure> {
        let endpoint = &self.address.endpoints[endpoint];
        let ask = |token| self.exchange(endpoint, method, request, token, patience);
        let token = self.log_in(endpoint)?;
        match ask(token.clone()) {
            Err(Failure::TokenRefused) if token.is_some() => {
                locked(&self.token).take_if(|current| Some(&*current) == token.as_ref());
                ask(self.log_in(endpoint)?)
            }
            answer => answer,
        }
    }

    /// The messages of a reply that goes on for up to `lifetime`, or until it has reached the limit.
    pub(crate) fn stream(
        &self,
        endpoint: usize,
        method: &str,
        request: &Value,
        lifetime: Duration,
    ) -> Option<impl Iterator<Item = Value> + use<>> {
        let endpoint = &self.address.endpoints[endpoint];
        let token = locked(&self.token).clone();
        let (_, reply) = self.post(endpoint, method, request, token, lifetime).ok()?;
        let lines = BufReader::new(reply.take(MAX_ANSWER_BYTES as u64)).lines();
        Some(lines.map_while(|line| serde_json::from_str(&line.ok()?).ok()))
    }

    /// The token to send, if a user was named.
    fn log_in(&self, endpoint: &str) -> Result<Option<Secret>, Failure> {
        if let Some(token) = locked(&self.token).clone() {
            return Ok(Some(token));
        }
        let Some((name, Secret(password))) = self.credentials.login() else {
            return Ok(None);
        };
        let login = json!({"name": name, "password": password});
        let reply = self.exchange(endpoint, "auth/authenticate", &login, None, LOGIN_PATIENCE);
        let token = Some(Secret(match reply {
            Err(Failure::NoLoginNeeded) => String::new(),
            reply => reply?["token"].as_str().unwrap_or_default().into(),
        }));
        locked(&self.token).clone_from(&token);
        Ok(token)
    }

    fn exchange(
        &self,
        endpoint: &str,
        method: &str,
        request: &Value,
        token: Option<Secret>,
        patience: Duration,
    ) -> Result<Value, Failure> {
        let failed = |error| {
            let cause = self.cause_of(endpoint, error);
            Failure::of_transport(endpoint, &cause, self.credentials.has_certificate())
        };
        let posted = self.post(endpoint, method, request, token, patience);
        let (status, reply) = posted.map_err(failed)?;
        let body = read_up_to(reply, MAX_ANSWER_BYTES).map_err(|error| failed(error.into()))?;
        // A method that streams wraps its reply, and reports errors under a status of 200.
        let mut reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        if let Some(wrapped) = reply.get_mut("result") {
            reply = wrapped.take();
        }
        if status == 200 && reply["header"].is_object() {
            return Ok(reply);
        }
        let (prefix, body) = (&self.address.prefix, String::from_utf8_lossy(&body));
        Err(match status {
            404 if !reply.is_object() => match self.probe(endpoint, "version") {
                Ok(version) => failure::no_gateway(endpoint, version.contains("etcdserver")),
                Err(error) => failed(error),
            },
            _ if failure::is_gateway_cut_off(status, &body) && self.shuts_gateway_out(endpoint) => {
                failure::gateway_shut_out(endpoint)
            }
            _ => Failure::of_reply(endpoint, prefix, status, &body),
        })
    }

    /// A member that starts or ends is cut off from its gateway too, but not before and after it is healthy.
    fn shuts_gateway_out(&self, endpoint: &str) -> bool {
        let is_healthy = || {
            let health = self.probe(endpoint, "health");
            health.is_ok_and(|it| it.contains(r#""health":"true""#))
        };
        let is_still_cut_off = || {
            let asked = self.post(
                endpoint,
                "maintenance/status",
                &json!({}),
                None,
                PROBE_PATIENCE,
            );
            asked.is_ok_and(|(status, reply)| failure::is_gateway_cut_off(status, &text_of(reply)))
        };
        self.address.is_secure && is_healthy() && is_still_cut_off()
    }

    /// One of the pages that etcd serves without its gateway.
    fn probe(&self, endpoint: &str, page: &str) -> Result<String, ureq::Error> {
        let probe = self.connections.agent().get(self.url(endpoint, page));
        let probe = probe.config().timeout_global(Some(PROBE_PATIENCE));
        Ok(text_of(probe.build().call()?.into_body().into_reader()))
    }

    fn url(&self, endpoint: &str, path: &str) -> String {
        let scheme = ["http", "https"][usize::from(self.address.is_secure)];
        format!("{scheme}://{endpoint}/{path}")
    }

    /// A server that refuses our certificate says why and hangs up, which can break the writing of a
    /// request before its words are read. A request without a body is written at one go.
    fn cause_of(&self, endpoint: &str, error: ureq::Error) -> ureq::Error {
        let hung_up = [ErrorKind::BrokenPipe, ErrorKind::ConnectionReset];
        match &error {
            ureq::Error::Io(io) if self.address.is_secure && hung_up.contains(&io.kind()) => {
                self.probe(endpoint, "version").err().unwrap_or(error)
            }
            _ => error,
        }
    }

    fn post(
        &self,
        endpoint: &str,
        method: &str,
        request: &Value,
        token: Option<Secret>,
        patience: Duration,
    ) -> Result<(u16, impl Read + use<>), ureq::Error> {
        let agent = self.connections.agent();
        let post = agent.post(self.url(endpoint, &format!("v3/{method}")));
        // A member that is cut off from its leader then says so at once.
        let mut post = post.header("Grpc-Metadata-Hasleader", "true");
        if let Some(Secret(token)) = token.filter(|token| !token.0.is_empty()) {
            post = post.header("Authorization", token);
        }
        let post = post.config().timeout_global(Some(patience)).build();
        let reply = post.send(request.to_string())?;
        Ok((reply.status().as_u16(), reply.into_body().into_reader()))
    }
}

fn text_of(reply: impl Read) -> String {
    let body = read_up_to(reply, MAX_ANSWER_BYTES).unwrap_or_default();
    String::from_utf8_lossy(&body).into_owned()
}
