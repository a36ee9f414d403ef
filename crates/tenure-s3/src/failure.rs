//! What a request that failed means. No I/O.

use reqsign_aws_v4::Credential;
use serde::Deserialize;
use tenure::Error;
use tenure_network::tls::distrust;

use crate::address::Address;
use crate::endpoint::Endpoint;
use crate::http::{Reply, header};

const MAX_MESSAGE_CHARS: usize = 600;

/// A reply that is no success.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(crate) struct Rejection {
    #[serde(skip)]
    pub(crate) status: u16,
    /// Empty if the reply is not in S3's form.
    pub(crate) code: String,
    message: String,
    region: Option<String>,
}

impl Rejection {
    /// Some servers repeat the `keys` that the request was signed with, so those are taken out.
    pub(crate) fn of(reply: &Reply, keys: &Credential) -> Self {
        let said: Self = quick_xml::de::from_reader(&reply.body()[..]).unwrap_or_default();
        let region = header(reply, "x-amz-bucket-region").map(str::to_owned);
        let secrets = keys
            .session_token
            .iter()
            .chain([&keys.secret_access_key, &keys.access_key_id]);
        let hide = |message: String, secret: &String| message.replace(secret, "***");
        // A shorter one would match parts of words.
        let message = secrets.filter(|it| it.len() > 3).fold(said.message, hide);
        let words = Vec::from_iter(message.split_whitespace().take(MAX_MESSAGE_CHARS));
        Self {
            status: reply.status().as_u16(),
            code: Some(said.code).filter(|it| is_word(it)).unwrap_or_default(),
            message: words.join(" ").chars().take(MAX_MESSAGE_CHARS).collect(),
            region: region.or(said.region).filter(|it| is_word(it)),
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

    /// Whether the request was turned away because there are too many, and so did nothing.
    pub(crate) fn is_throttling(&self) -> bool {
        is_throttling(self.status, &self.code)
    }

    /// The bucket's region, if the request failed for going to another.
    pub(crate) fn other_region(&self, endpoint: &Endpoint) -> Option<&str> {
        let region = self.region.as_deref().filter(|it| *it != endpoint.region);
        region.filter(|_| (300..=400).contains(&self.status))
    }

    pub(crate) fn explain(&self, address: &Address, endpoint: &Endpoint) -> Error {
        let Self { status, code, .. } = self;
        let (Address { url, bucket, .. }, server) = (address, endpoint.server());
        let mut answer = format!("{status} {code}").trim_end().to_owned();
        if !self.message.is_empty() && self.message != *code {
            answer += &format!(": {}", self.message);
        }
        let why = match (status, &**code, self.other_region(endpoint)) {
            (501, ..) => format!(
                "{server} does not support a request that tenure needs, such as a conditional \
                 write ({answer}): upgrade the server, or use another store"
            ),
            _ if is_passing(*status, code) => {
                return Error::unverified(format!(
                    "S3 is busy or failing ({server} answered {answer})"
                ));
            }
            (.., Some(region)) => format!(
                "the bucket {bucket} is not in {}: set AWS_REGION={region}",
                endpoint.region,
            ),
            (_, "", _) => return not_s3(&server, &format!("HTTP status {status}")),
            (_, "NoSuchBucket", _) => {
                format!("{server} has no bucket {bucket}: make it, or check AWS_ENDPOINT_URL")
            }
            (_, "SignatureDoesNotMatch", _) => format!(
                "{server} refused the signature ({answer}): check AWS_SECRET_ACCESS_KEY, or the \
                 profile's secret key"
            ),
            _ if self.is_about_credentials() => format!(
                "{server} refused the credentials ({answer}): check AWS_ACCESS_KEY_ID or the \
                 profile's key, and that AWS_SESSION_TOKEN belongs to it and has not expired"
            ),
            (401 | 403, ..) => format!(
                "{server} denied access to {url} ({answer}): it takes s3:GetObject and \
                 s3:PutObject there, and s3:ListBucket on the bucket. If a policy demands \
                 encryption, set AWS_SERVER_SIDE_ENCRYPTION"
            ),
            _ => format!(
                "{server} refused a request for {url} ({answer}): check AWS_ENDPOINT_URL, \
                 AWS_REGION and the bucket's settings"
            ),
        };
        Error::denied(why)
    }
}

fn is_word(text: &str) -> bool {
    (1..64).contains(&text.len()) && !text.contains(' ')
}

fn is_throttling(status: u16, code: &str) -> bool {
    status == 429 || code.starts_with("SlowDown") || code.contains("Throttl")
}

fn is_passing(status: u16, code: &str) -> bool {
    is_throttling(status, code)
        || matches!(status, 408 | 499..)
        || matches!(
            code,
            "RequestTimeout"
                | "IncompleteBody"
                | "BadDigest"
                | "OperationAborted"
                | "IDPCommunicationError"
                | "RequestLimitExceeded"
        )
}

/// Only the code is passed on, since an issuer's message may repeat a token.
pub(crate) fn of_issuer(issuer: &str, reply: &Reply) -> Error {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct FromSts {
        error: Rejection,
    }
    let said = quick_xml::de::from_reader(&reply.body()[..]).ok();
    let code = said
        .map(|it: FromSts| it.error.code)
        .filter(|it| is_word(it));
    let (status, code) = (reply.status().as_u16(), code.unwrap_or_default());
    let why = format!("{issuer} answered {status} {code}");
    match is_passing(status, &code) {
        true => Error::unverified(why.trim_end()),
        false => Error::denied(why.trim_end()),
    }
}

pub(crate) fn not_s3(server: &str, sign: &str) -> Error {
    Error::denied(format!(
        "{server} does not answer as S3 does ({sign}): check the host and the port in \
         AWS_ENDPOINT_URL, and http:// against https://"
    ))
}

pub(crate) fn of_reaching_s3(server: &str, error: &ureq::Error) -> Error {
    match (error, tls_error(error)) {
        (ureq::Error::Protocol(_), _) => not_s3(server, "it does not speak HTTP"),
        (_, Some(rustls::Error::InvalidMessage(_))) => not_s3(server, "it does not speak TLS"),
        (ureq::Error::BodyExceedsLimit(_), _) => Error::denied(format!(
            "{server} sent more than 4 MiB, which is too large to be tenure's: give the store a prefix of its own"
        )),
        _ => lasting(server, error).unwrap_or_else(|| {
            Error::unverified(format!("S3 does not answer ({server}: {error})"))
        }),
    }
}

pub(crate) fn of_reaching_issuer(issuer: &str, error: &ureq::Error) -> Error {
    lasting(issuer, error).unwrap_or_else(|| Error::unverified(format!("{issuer}: {error}")))
}

/// The failures that no waiting mends, whichever kind of server it is.
fn lasting(server: &str, error: &ureq::Error) -> Option<Error> {
    Some(Error::denied(match (error, tls_error(error)) {
        (ureq::Error::BodyExceedsLimit(_), _) => format!("{server} sent more than 4 MiB"),
        (ureq::Error::LargeResponseHeader(..), _) => {
            format!("{server} sent more than 16 KiB of headers")
        }
        (ureq::Error::Other(ours), _) => ours.downcast_ref::<Error>()?.to_string(),
        (_, tls) => format!(
            "{server} {}",
            distrust(tls?, "AWS_CA_BUNDLE", "the endpoint")?
        ),
    }))
}

fn tls_error(error: &ureq::Error) -> Option<&rustls::Error> {
    match error {
        ureq::Error::Io(io) => io.get_ref()?.downcast_ref(),
        _ => None,
    }
}
