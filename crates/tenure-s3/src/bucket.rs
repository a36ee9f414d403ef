//! The four requests of S3 that the store uses. Keys are given without the store's prefix.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use tenure::Error;
use tenure::conditional::Entry;
use ureq::http::header::{CACHE_CONTROL, IF_MATCH, IF_NONE_MATCH};
use ureq::http::{HeaderMap, HeaderValue, Method, Request, Response};

use crate::address::Address;
use crate::age;
use crate::credentials::Credentials;
use crate::deadline::Deadline;
use crate::endpoint::Endpoint;
use crate::failure::{self, Rejection};
use crate::signing::Signer;
use crate::transport::Transport;
use crate::variables::Variables;

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

pub(crate) struct Bucket {
    pub(crate) address: Address,
    pub(crate) endpoint: Endpoint,
    credentials: Credentials,
    signer: Signer,
    transport: Transport,
}

/// What a request assumes of its object.
#[derive(Clone, Copy)]
pub(crate) enum Condition<'a> {
    None,
    Missing,
    Tagged(&'a str),
}

/// Whether the signature covers the condition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cover {
    /// A proxy that drops the condition spoils the request.
    Signed,
    /// A proxy that drops the condition shows that it does.
    Unsigned,
}

const UNCONDITIONAL: (Condition<'static>, Cover) = (Condition::None, Cover::Signed);

/// How the server answered a change.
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

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Page {
    #[serde(default)]
    pub(crate) contents: Vec<Listed>,
    is_truncated: bool,
    /// `None` on the last page.
    pub(crate) next_continuation_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Listed {
    pub(crate) key: String,
    pub(crate) size: u64,
    #[serde(rename = "ETag")]
    pub(crate) tag: Option<String>,
}

type Reply = Response<Vec<u8>>;

impl Bucket {
    pub(crate) fn new(address: Address, variables: &Variables) -> Result<Self, Error> {
        let endpoint = Endpoint::of(&address.bucket, variables)?;
        let transport = Transport::new(variables.get("AWS_CA_BUNDLE").map(Path::new))?;
        Ok(Self {
            credentials: Credentials::new(variables, &endpoint.region, &transport)?,
            signer: Signer::default(),
            address,
            endpoint,
            transport,
        })
    }

    pub(crate) fn get(&self, key: &str, deadline: Deadline) -> Result<Option<Entry>, Error> {
        match self.send((Method::GET, &self.url(key)), UNCONDITIONAL, &[], deadline)? {
            Outcome::Done(reply) => {
                let tag = self.tag_of(&reply)?;
                Ok(Some(Entry::new(reply.into_body(), tag)))
            }
            Outcome::Missing => Ok(None),
            Outcome::Unmet | Outcome::Conflict => Err(self.busy()),
        }
    }

    /// For how long, at least, an object has been as it was `seen`.
    pub(crate) fn age(
        &self,
        key: &str,
        seen: &Entry,
        deadline: Deadline,
    ) -> Result<Option<Duration>, Error> {
        let read = self.send((Method::GET, &self.url(key)), UNCONDITIONAL, &[], deadline)?;
        Ok(match read {
            Outcome::Done(reply) if *reply.body() == seen.value => age::of(reply.headers()),
            _ => None,
        })
    }

    /// A success has the new ETag.
    pub(crate) fn put(
        &self,
        key: &str,
        value: &[u8],
        condition: (Condition<'_>, Cover),
        deadline: Deadline,
    ) -> Result<Outcome<String>, Error> {
        let outcome = self.send((Method::PUT, &self.url(key)), condition, value, deadline)?;
        outcome.try_map(|reply| self.tag_of(&reply))
    }

    pub(crate) fn delete(
        &self,
        key: &str,
        condition: (Condition<'_>, Cover),
        deadline: Deadline,
    ) -> Result<Outcome<()>, Error> {
        let outcome = self.send((Method::DELETE, &self.url(key)), condition, &[], deadline)?;
        outcome.try_map(|_| Ok(()))
    }

    /// The objects whose keys begin with `start`, without those in folders below the store.
    pub(crate) fn list(
        &self,
        start: &str,
        after: Option<&str>,
        deadline: Deadline,
    ) -> Result<Page, Error> {
        let prefix = &self.address.prefix;
        let mut url = format!(
            "{}/?list-type=2&delimiter=%2F&prefix={}{start}",
            self.endpoint.bucket_url,
            utf8_percent_encode(prefix, IN_QUERY)
        );
        if let Some(token) = after {
            url += &format!(
                "&continuation-token={}",
                utf8_percent_encode(token, IN_QUERY)
            );
        }
        let Outcome::Done(reply) = self.send((Method::GET, &url), UNCONDITIONAL, &[], deadline)?
        else {
            return Err(self.not_s3("it gave no listing: leave the bucket out of the endpoint"));
        };
        let page = quick_xml::de::from_reader::<_, Page>(&reply.body()[..]).ok();
        let mut page = page.ok_or_else(|| self.not_s3("its listing cannot be read"))?;
        page.next_continuation_token
            .take_if(|it| !page.is_truncated || it.is_empty());
        if page.is_truncated
            && page
                .next_continuation_token
                .as_deref()
                .is_none_or(|it| Some(it) == after)
        {
            return Err(self.not_s3("its listing cannot be continued"));
        }
        for listed in &mut page.contents {
            listed.key = listed.key.rsplit('/').next().unwrap_or_default().into();
        }
        Ok(page)
    }

    pub(crate) fn busy(&self) -> Error {
        let server = &self.endpoint.server;
        Error::unverified(format!(
            "S3 is busy ({server} keeps answering with a conflict)"
        ))
    }

    fn not_s3(&self, sign: &str) -> Error {
        failure::not_s3(&self.endpoint.server, sign)
    }

    fn url(&self, key: &str) -> String {
        let path = format!("/{}{key}", self.address.prefix);
        format!(
            "{}{}",
            self.endpoint.bucket_url,
            utf8_percent_encode(&path, IN_PATH)
        )
    }

    fn tag_of(&self, reply: &Reply) -> Result<String, Error> {
        header(reply, "etag")
            .map(Into::into)
            .ok_or_else(|| self.not_s3("it sent no ETag"))
    }

    /// It sends a request again only if that was turned away for its signature, and so did nothing.
    fn send(
        &self,
        (method, url): (Method, &str),
        condition: (Condition<'_>, Cover),
        body: &[u8],
        deadline: Deadline,
    ) -> Result<Outcome<Reply>, Error> {
        let mut may_mend = true;
        loop {
            let request = self.signed_request((&method, url), condition, body, deadline)?;
            let reply = self.transport.exchange(request, deadline);
            let reply = reply.map_err(|why| failure::of_transport(&self.endpoint.server, &why))?;
            if reply.status().is_success() {
                return Ok(Outcome::Done(reply));
            }
            let rejection = Rejection::of(&reply);
            match (rejection.status, &*rejection.code) {
                (412, _) => return Ok(Outcome::Unmet),
                (409, _) => return Ok(Outcome::Conflict),
                // Any other 404 may be a proxy's, and would make a held role look free.
                (404, "NoSuchKey") => return Ok(Outcome::Missing),
                _ if std::mem::take(&mut may_mend) && self.mend(&rejection, &reply) => {}
                _ => return Err(rejection.explain(&self.address, &self.endpoint)),
            }
        }
    }

    fn signed_request<'a>(
        &self,
        (method, url): (&Method, &str),
        (condition, cover): (Condition<'_>, Cover),
        body: &'a [u8],
        deadline: Deadline,
    ) -> Result<Request<&'a [u8]>, Error> {
        let request = Request::builder().method(method).uri(url);
        let request = match condition {
            Condition::None => request,
            Condition::Missing => request.header(IF_NONE_MATCH, "*"),
            Condition::Tagged(tag) => request.header(IF_MATCH, tag),
        };
        let mut request = request
            .body(body)
            .map_err(|why| self.not_s3(&why.to_string()))?;
        let mut unsigned = match cover {
            Cover::Signed => HeaderMap::new(),
            Cover::Unsigned => std::mem::take(request.headers_mut()),
        };
        unsigned.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        let credential = self.credentials.current(self.signer.now(), deadline)?;
        let signed = self.signer.sign(request, &self.endpoint.region, credential);
        let mut signed = signed.map_err(|_| {
            Error::denied(
                "the credentials for S3 cannot be sent: look for stray characters in \
                 AWS_ACCESS_KEY_ID and AWS_SESSION_TOKEN",
            )
        })?;
        signed.headers_mut().extend(unsigned);
        Ok(signed)
    }

    /// Whether a new signature may be accepted.
    fn mend(&self, rejection: &Rejection, reply: &Reply) -> bool {
        match &*rejection.code {
            "RequestTimeTooSkewed" => {
                header(reply, "date").is_some_and(|it| self.signer.set_clock(it))
            }
            _ => rejection.is_about_credentials() && self.credentials.discard(),
        }
    }
}

fn header<'a>(reply: &'a Reply, name: &str) -> Option<&'a str> {
    reply.headers().get(name)?.to_str().ok()
}

impl<T> Outcome<T> {
    fn try_map<U>(self, change: impl FnOnce(T) -> Result<U, Error>) -> Result<Outcome<U>, Error> {
        Ok(match self {
            Self::Done(done) => Outcome::Done(change(done)?),
            Self::Unmet => Outcome::Unmet,
            Self::Conflict => Outcome::Conflict,
            Self::Missing => Outcome::Missing,
        })
    }
}

/// Without the credentials.
impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.address.url, self.endpoint.server)
    }
}
