//! Sends a request to whichever endpoint answers, logged in, and within a deadline.

use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tenure::Error;
use ureq::Agent;

use crate::address::Address;
use crate::credentials::{Credentials, Secret};
use crate::failure::{Failure, not_etcd};

/// How long one endpoint gets, where no TTL asks for less.
pub(crate) const PATIENCE: Duration = Duration::from_secs(3);

const PROBE_PATIENCE: Duration = Duration::from_secs(1);
const MAX_REPLY_BYTES: u64 = 64 << 20;

#[derive(Debug)]
pub(crate) struct Client {
    pub(crate) address: Address,
    agent: Agent,
    user: Option<(String, Secret)>,
    /// Empty where the cluster turned out to need none.
    token: Mutex<Option<Secret>>,
    /// The endpoint that answered last.
    pub(crate) favourite: AtomicUsize,
}

impl Client {
    pub(crate) fn new(address: Address, credentials: &Credentials) -> Result<Self, Error> {
        // Credentials go to the endpoints that were named, and nowhere else.
        let mut config = Agent::config_builder().proxy(None).max_redirects(0);
        if address.is_secure {
            config = config.tls_config(credentials.tls()?);
        }
        let config = config
            .input_buffer_size(16 << 10)
            .output_buffer_size(16 << 10);
        Ok(Self {
            address,
            agent: config.http_status_as_error(false).build().into(),
            user: credentials.user.clone(),
            token: Mutex::default(),
            favourite: AtomicUsize::new(0),
        })
    }

    /// A request that timed out may have landed, so each must be safe to repeat.
    pub(crate) fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        request: &Value,
        patience: Duration,
    ) -> Result<T, Failure> {
        let endpoints = &self.address.endpoints;
        let (first, mut silences, mut refusal) = (self.favourite.load(Relaxed), Vec::new(), None);
        for index in (first..first + endpoints.len()).map(|it| it % endpoints.len()) {
            let ask = || self.ask(&endpoints[index], method, request, patience);
            let answer = match ask() {
                Err(Failure::TokenRefused) if self.token().take().is_some() => ask(),
                answer => answer,
            };
            match answer {
                Err(Failure::Away(why)) => silences.push(why),
                // One member that is set up wrongly must not hide the others.
                Err(failure @ Failure::Final(_)) => refusal = Some(failure),
                answer => {
                    self.favourite.store(index, Relaxed);
                    return answer;
                }
            }
        }
        Err(refusal.unwrap_or_else(|| Failure::Away(silences.join("; "))))
    }

    /// The messages of a reply that goes on for up to `lifetime`.
    pub(crate) fn stream(
        &self,
        method: &str,
        request: &Value,
        lifetime: Duration,
    ) -> Option<impl Iterator<Item = Value> + use<>> {
        let endpoint = &self.address.endpoints[self.favourite.load(Relaxed)];
        let token = self.token().clone();
        let (_, reply) = self.post(endpoint, method, request, token, lifetime).ok()?;
        let lines = BufReader::new(reply).lines();
        Some(lines.map_while(|line| serde_json::from_str(&line.ok()?).ok()))
    }

    fn token(&self) -> MutexGuard<'_, Option<Secret>> {
        self.token.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn ask<T: DeserializeOwned>(
        &self,
        endpoint: &str,
        method: &str,
        request: &Value,
        patience: Duration,
    ) -> Result<T, Failure> {
        let mut token = self.token().clone();
        if let (None, Some((name, Secret(password)))) = (&token, &self.user) {
            let login = json!({"name": name, "password": password});
            // Hashing the password is slow on purpose.
            let patience = patience.max(Duration::from_secs(1));
            let reply = self.exchange(endpoint, "auth/authenticate", &login, None, patience);
            token = Some(Secret(match reply {
                Err(Failure::NoLoginNeeded) => String::new(),
                reply => reply?["token"].as_str().unwrap_or_default().into(),
            }));
            self.token().clone_from(&token);
        }
        let reply = self.exchange(endpoint, method, request, token, patience)?;
        serde_json::from_value(reply).map_err(|_| not_etcd(endpoint))
    }

    fn exchange(
        &self,
        endpoint: &str,
        method: &str,
        request: &Value,
        token: Option<Secret>,
        patience: Duration,
    ) -> Result<Value, Failure> {
        let failed = |error| Failure::of_transport(endpoint, &self.cause_of(endpoint, error));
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
                let probe = self.agent.get(format!("https://{endpoint}/version"));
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
        let post = self
            .agent
            .post(format!("{scheme}://{endpoint}/v3/{method}"));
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
