//! The four requests of S3 that the store uses. Keys are given without the store's prefix.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use tenure::Error;
use tenure::conditional::Entry;
use ureq::http::header::{IF_MATCH, IF_NONE_MATCH};
use ureq::http::{HeaderMap, HeaderValue, Method};

use crate::address::Address;
use crate::client::{Answer, Call, Client, Outcome};
use crate::deadline::Deadline;
use crate::endpoint::Style;
use crate::http::{Reply, header};
use crate::page::Page;
use crate::settings::Settings;
use crate::variables::Variables;
use crate::{age, encryption, style};

#[derive(Debug)]
pub(crate) struct Bucket {
    pub(crate) client: Client,
    style: OnceLock<Style>,
    encryption: HeaderMap,
    is_expiring: AtomicBool,
}

/// What a change assumes of its object. Each has one, since a bucket's policy may demand that.
#[derive(Clone, Copy)]
pub(crate) enum Condition<'a> {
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

impl Bucket {
    pub(crate) fn new(address: Address, variables: &Variables) -> Result<Self, Error> {
        let settings = Settings::read(&address.bucket, variables)?;
        Ok(Self {
            client: Client::new(address, settings),
            style: OnceLock::new(),
            encryption: encryption::headers(variables)?,
            is_expiring: AtomicBool::new(false),
        })
    }

    pub(crate) fn get(&self, key: &str, deadline: Deadline) -> Result<Option<Entry>, Error> {
        match self.send(&self.call(Method::GET, key), deadline)? {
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
        Ok(match self.send(&self.call(Method::GET, key), deadline)? {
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
        let mut call = self.change(Method::PUT, key, condition)?;
        // Object Lock needs a checksum, and this is the one that every server knows.
        let checksum = BASE64_STANDARD.encode(Md5::digest(value));
        call.headers
            .insert("content-md5", self.header_value(&checksum)?);
        call.headers.extend(self.encryption.clone());
        call.body = value;
        self.send(&call, deadline)?
            .try_map(|reply| self.tag_of(&reply))
    }

    pub(crate) fn delete(
        &self,
        key: &str,
        condition: (Condition<'_>, Cover),
        deadline: Deadline,
    ) -> Result<Outcome<()>, Error> {
        let call = self.change(Method::DELETE, key, condition)?;
        self.send(&call, deadline)?.try_map(|_| Ok(()))
    }

    /// The objects whose keys begin with `start`, without those in folders below the store.
    pub(crate) fn list(
        &self,
        start: &str,
        after: Option<&str>,
        deadline: Deadline,
    ) -> Result<Page, Error> {
        let call = Page::call(&format!("{}{start}", self.client.address.prefix), after);
        Page::of(self.send(&call, deadline)?, after).map_err(|sign| self.client.not_s3(sign))
    }

    /// Whether the server has said that a lifecycle rule will delete the last object that it showed.
    pub(crate) fn is_expiring(&self) -> bool {
        self.is_expiring.load(Relaxed)
    }

    pub(crate) fn busy(&self) -> Error {
        let server = self.client.server();
        Error::unverified(format!(
            "S3 is busy ({server} keeps answering with a conflict)"
        ))
    }

    fn call<'a>(&self, method: Method, key: &str) -> Call<'a> {
        Call::on(method, &format!("{}{key}", self.client.address.prefix))
    }

    fn change<'a>(
        &self,
        method: Method,
        key: &str,
        (condition, cover): (Condition<'_>, Cover),
    ) -> Result<Call<'a>, Error> {
        let mut call = self.call(method, key);
        let (name, value) = match condition {
            Condition::Missing => (IF_NONE_MATCH, "*"),
            Condition::Tagged(tag) => (IF_MATCH, tag),
        };
        let headers = match cover {
            Cover::Signed => &mut call.headers,
            Cover::Unsigned => &mut call.unsigned,
        };
        headers.insert(name, self.header_value(value)?);
        Ok(call)
    }

    fn header_value(&self, text: &str) -> Result<HeaderValue, Error> {
        text.parse()
            .map_err(|_| self.client.not_s3("its ETag cannot be sent back"))
    }

    /// An empty one could be taken for no condition at all.
    fn tag_of(&self, reply: &Reply) -> Result<String, Error> {
        let tag = header(reply, "etag").filter(|it| !it.trim_matches('"').is_empty());
        tag.map(Into::into)
            .ok_or_else(|| self.client.not_s3("it sent no ETag"))
    }

    fn send(&self, call: &Call<'_>, deadline: Deadline) -> Answer {
        let known = self.style.get().copied();
        let style = known.map_or_else(|| style::learn(&self.client, deadline), Ok)?;
        let outcome = self
            .client
            .send(*self.style.get_or_init(|| style), call, deadline)??;
        if let Outcome::Done(reply) = &outcome {
            let expiry = header(reply, "x-amz-expiration");
            self.is_expiring
                .store(expiry.is_some_and(|it| it.contains("expiry-date")), Relaxed);
        }
        Ok(outcome)
    }
}
