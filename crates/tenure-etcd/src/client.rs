//! Sends one request to one endpoint, logged in.

use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};
use tenure::Error;

use crate::address::Address;
use crate::connections::Connections;
use crate::credentials::{Credentials, Secret};
use crate::failure::Failure;
use crate::lock::locked;

const PROBE_PATIENCE: Duration = Duration::from_secs(1);
/// Hashing the password is slow on purpose. A token that comes too late for one call serves the next.
const LOGIN_PATIENCE: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: u64 = 64 << 20;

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

    /// The messages of a reply that goes on for up to `lifetime`.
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
        let lines = BufReader::new(reply).lines();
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
        let ((status, mut reply), mut body) = (posted.map_err(failed)?, Vec::new());
        let read = reply.read_to_end(&mut body);
        read.map_err(|error| failed(error.into()))?;
        // A method that streams wraps its reply, and reports errors under a status of 200.
        let mut reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        if let Some(wrapped) = reply.get_mut("result") {
            reply = wrapped.take();
        }
        if status == 200 && reply["header"].is_object() {
            return Ok(reply);
        }
        let (prefix, body) = (&self.address.prefix, String::from_utf8_lossy(&body));
        Err(Failure::of_reply(endpoint, prefix, status, &body))
    }

    /// A server that refuses our certificate says why and hangs up, which can break the writing of a
    /// request before its words are read. A request without a body is written at one go.
    fn cause_of(&self, endpoint: &str, error: ureq::Error) -> ureq::Error {
        let hung_up = [ErrorKind::BrokenPipe, ErrorKind::ConnectionReset];
        match &error {
            ureq::Error::Io(io) if self.address.is_secure && hung_up.contains(&io.kind()) => {
                let probe = self.connections.agent();
                let probe = probe.get(format!("https://{endpoint}/version"));
                let probe = probe.config().timeout_global(Some(PROBE_PATIENCE));
                probe.build().call().err().unwrap_or(error)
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
        let scheme = ["http", "https"][usize::from(self.address.is_secure)];
        let agent = self.connections.agent();
        let post = agent.post(format!("{scheme}://{endpoint}/v3/{method}"));
        // A member that is cut off from its leader then says so at once.
        let mut post = post.header("Grpc-Metadata-Hasleader", "true");
        if let Some(Secret(token)) = token.filter(|token| !token.0.is_empty()) {
            post = post.header("Authorization", token);
        }
        let post = post.config().timeout_global(Some(patience)).build();
        let reply = post.send(request.to_string())?;
        let status = reply.status().as_u16();
        Ok((
            status,
            reply.into_body().into_reader().take(MAX_REPLY_BYTES),
        ))
    }
}
