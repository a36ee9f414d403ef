//! What a request that failed means. No I/O.
//!
//! A server's own words are not passed on, except for its code: some repeat the request's credentials.

use serde::Deserialize;
use tenure::Error;
use ureq::http::Response;

use crate::address::Address;
use crate::endpoint::Endpoint;

/// A reply that is no success.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Rejection {
    #[serde(skip)]
    pub(crate) status: u16,
    /// Empty if the reply is not in S3's form.
    pub(crate) code: String,
    region: Option<String>,
}

impl Rejection {
    pub(crate) fn of(reply: &Response<Vec<u8>>) -> Self {
        let said: Self = quick_xml::de::from_reader(&reply.body()[..]).unwrap_or_default();
        let region = reply.headers().get("x-amz-bucket-region");
        let region = region.and_then(|it| Some(it.to_str().ok()?.to_owned()));
        let is_word = |it: &String| (1..64).contains(&it.len()) && !it.contains(' ');
        Self {
            status: reply.status().as_u16(),
            code: Some(said.code).filter(is_word).unwrap_or_default(),
            region: region.or(said.region).filter(is_word),
        }
    }

    pub(crate) fn is_about_credentials(&self) -> bool {
        matches!(
            &*self.code,
            "ExpiredToken"
                | "InvalidToken"
                | "InvalidTokenId"
                | "TokenRefreshRequired"
                | "InvalidAccessKeyId"
        )
    }

    pub(crate) fn explain(&self, address: &Address, endpoint: &Endpoint) -> Error {
        let Self { status, code, .. } = self;
        let (Address { url, bucket, .. }, server) = (address, &endpoint.server);
        let answer = format!("{status} {code}");
        let answer = answer.trim_end();
        let other_region = self.region.as_ref().filter(|it| **it != endpoint.region);
        let why = match (status, &**code) {
            (501, _) => format!(
                "{server} does not support a request that tenure needs, such as a conditional \
                 write ({answer}): upgrade the server, or use another store"
            ),
            (408 | 429 | 499.., _)
            | (_, "RequestTimeout" | "SlowDown" | "IncompleteBody" | "OperationAborted") => {
                return Error::unverified(format!(
                    "S3 is busy or failing ({server} answered {answer})"
                ));
            }
            (300..=400, _) if other_region.is_some() => format!(
                "the bucket {bucket} is not in {}: set AWS_REGION={}",
                endpoint.region,
                other_region.unwrap_or(&endpoint.region)
            ),
            (_, "") => return not_s3(server, &format!("HTTP status {status}")),
            (_, "NoSuchBucket") => {
                format!("{server} has no bucket {bucket}: make it, or check AWS_ENDPOINT_URL")
            }
            (_, "SignatureDoesNotMatch") => {
                format!("{server} refused the signature ({answer}): check AWS_SECRET_ACCESS_KEY")
            }
            _ if self.is_about_credentials() => format!(
                "{server} refused the credentials ({answer}): check AWS_ACCESS_KEY_ID, and that \
                 AWS_SESSION_TOKEN belongs to it and has not expired"
            ),
            (401 | 403, _) => format!(
                "{server} denied access to {url} ({answer}): it takes s3:GetObject and \
                 s3:PutObject there, and s3:ListBucket on the bucket"
            ),
            _ => format!(
                "{server} refused a request for {url} ({answer}): check AWS_ENDPOINT_URL, \
                 AWS_REGION and the bucket's settings"
            ),
        };
        Error::denied(why)
    }
}

pub(crate) fn not_s3(server: &str, sign: &str) -> Error {
    Error::denied(format!(
        "{server} does not answer as S3 does ({sign}): check the host and the port in \
         AWS_ENDPOINT_URL, and http:// against https://"
    ))
}

pub(crate) fn of_transport(server: &str, error: &ureq::Error) -> Error {
    let tls = match error {
        ureq::Error::Protocol(_) => return not_s3(server, "it does not speak HTTP"),
        ureq::Error::BodyExceedsLimit(_) => {
            return Error::denied(format!(
                "{server} sent an object that is too large to be tenure's: give the store a prefix of its own"
            ));
        }
        ureq::Error::Rustls(tls) => Some(tls),
        ureq::Error::Io(io) => io.get_ref().and_then(|inner| inner.downcast_ref()),
        _ => None,
    };
    match tls {
        Some(rustls::Error::InvalidCertificate(why)) => Error::denied(format!(
            "the certificate of {server} is not trusted ({why}): if its authority is your own, \
             name that authority's file in AWS_CA_BUNDLE"
        )),
        Some(rustls::Error::InvalidMessage(_)) => not_s3(server, "it does not speak TLS"),
        _ => Error::unverified(format!("S3 does not answer ({server}: {error})")),
    }
}
