//! Signs a request to the bucket, sends it, and reads the status of its answer.

use std::fmt;
use std::sync::{Arc, Mutex};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqsign_aws_v4::Credential;
use tenure::Error;
use tenure::internals::locked;
use ureq::http::header::CACHE_CONTROL;
use ureq::http::{HeaderMap, HeaderValue, Method, Request};

use crate::address::Address;
use crate::credentials::Credentials;
use crate::deadline::Deadline;
use crate::endpoint::{Endpoint, Style};
use crate::failure::{self, Rejection};
use crate::http::{Reply, Transport, header};
use crate::settings::Settings;
use crate::signing::Signer;

pub(crate) const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');
/// One each for the clock, the region and the credentials.
const MAX_CORRECTIONS: u32 = 3;

pub(crate) struct Client {
    pub(crate) address: Address,
    endpoint: Mutex<Endpoint>,
    credentials: Credentials,
    signer: Signer,
    transport: Arc<Transport>,
}

/// A request that is yet to be signed.
#[derive(Default)]
pub(crate) struct Call<'a> {
    pub(crate) method: Method,
    /// What follows the bucket's URL.
    pub(crate) target: String,
    pub(crate) headers: HeaderMap,
    /// Headers that the signature does not cover.
    pub(crate) unsigned: HeaderMap,
    pub(crate) body: &'a [u8],
}

/// How the server answered.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Outcome<T> {
    Done(T),
    /// 412: the condition does not hold.
    Unmet,
    /// 409: another change was under way.
    Conflict,
    /// 404: there is no such object.
    Missing,
}

/// What the server made of a request that reached it.
pub(crate) type Answer = Result<Outcome<Reply>, Error>;

impl Call<'_> {
    /// About the object with this whole key.
    pub(crate) fn on(method: Method, key: &str) -> Self {
        Self {
            method,
            target: format!("/{}", utf8_percent_encode(key, IN_PATH)),
            ..Self::default()
        }
    }
}

impl Client {
    pub(crate) fn new(address: Address, settings: Settings) -> Self {
        Self {
            address,
            endpoint: Mutex::new(settings.endpoint),
            credentials: settings.credentials,
            signer: Signer::default(),
            transport: settings.transport,
        }
    }

    pub(crate) fn server(&self) -> String {
        locked(&self.endpoint).server()
    }

    pub(crate) fn styles(&self) -> &'static [Style] {
        locked(&self.endpoint).styles()
    }

    pub(crate) fn not_s3(&self, sign: &str) -> Error {
        failure::not_s3(&self.server(), sign)
    }

    /// It sends a request again only if that was turned away, and so did nothing.
    pub(crate) fn send(
        &self,
        style: Style,
        call: &Call<'_>,
        deadline: Deadline,
    ) -> Result<Answer, Error> {
        let (mut corrections, mut backoff, mut throttled) =
            (0..MAX_CORRECTIONS, deadline.backoff(), None);
        loop {
            let endpoint = locked(&self.endpoint).clone();
            let keys = self.credentials.current(self.signer.now(), deadline)?;
            let request = self.signed((&endpoint, style), call, &keys)?;
            let reply = match self.transport.exchange(request, deadline) {
                Ok(reply) if reply.status().is_success() => return Ok(Ok(Outcome::Done(reply))),
                Ok(reply) => reply,
                Err(why) => {
                    return Err(throttled
                        .unwrap_or_else(|| failure::of_reaching_s3(&endpoint.server(), &why)));
                }
            };
            let rejection = Rejection::of(&reply, &keys);
            let error = rejection.explain(&self.address, &endpoint);
            match (rejection.status, &*rejection.code) {
                (412, _) => return Ok(Ok(Outcome::Unmet)),
                (409, _) => return Ok(Ok(Outcome::Conflict)),
                // Any other 404 may be a proxy's, and would make a held role look free.
                (404, "NoSuchKey") => return Ok(Ok(Outcome::Missing)),
                _ if rejection.is_throttling() && backoff.next().is_some() => {
                    throttled = Some(error)
                }
                _ if corrections.next().is_some()
                    && self.correct(&rejection, &reply, &endpoint) => {}
                _ => return Ok(Err(error)),
            }
        }
    }

    fn signed<'a>(
        &self,
        (endpoint, style): (&Endpoint, Style),
        call: &Call<'a>,
        keys: &Credential,
    ) -> Result<Request<&'a [u8]>, Error> {
        let url = endpoint.bucket_url(style) + &call.target;
        let request = Request::builder()
            .method(&call.method)
            .uri(url)
            .body(call.body);
        let mut request = request.map_err(|why| self.not_s3(&why.to_string()))?;
        *request.headers_mut() = call.headers.clone();
        self.signer.sign(&mut request, &endpoint.region, keys).map_err(|_| {
            Error::denied(
                "the credentials for S3 cannot be sent: look for stray characters in the access key \
                 and the session token",
            )
        })?;
        let headers = request.headers_mut();
        headers.extend(call.unsigned.clone());
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        Ok(request)
    }

    /// Whether a new signature may be accepted.
    fn correct(&self, rejection: &Rejection, reply: &Reply, endpoint: &Endpoint) -> bool {
        if rejection.code == "RequestTimeTooSkewed" {
            header(reply, "date").is_some_and(|it| self.signer.set_clock(it))
        } else if let Some(region) = rejection.other_region(endpoint) {
            locked(&self.endpoint).move_to(region)
        } else {
            rejection.is_about_credentials() && self.credentials.discard()
        }
    }
}

impl<T> Outcome<T> {
    pub(crate) fn try_map<U>(
        self,
        change: impl FnOnce(T) -> Result<U, Error>,
    ) -> Result<Outcome<U>, Error> {
        Ok(match self {
            Self::Done(done) => Outcome::Done(change(done)?),
            Self::Unmet => Outcome::Unmet,
            Self::Conflict => Outcome::Conflict,
            Self::Missing => Outcome::Missing,
        })
    }
}

/// Without the credentials.
impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.address.url, self.server())
    }
}
