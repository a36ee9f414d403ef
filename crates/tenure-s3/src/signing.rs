//! Signs requests, by the server's clock where ours is too far from it.

use std::sync::atomic::{AtomicI64, Ordering};

use reqsign_aws_core::signing::{SigV4SigningOptions, sign_request_parts};
use reqsign_aws_core::{Credential, PercentEncodingMode};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::hash::hex_sha256;
use reqsign_core::time::Timestamp;
use reqsign_core::{Error, Result};
use ring::{digest, hmac};
use ureq::http::Request;

#[derive(Debug, Default)]
pub(crate) struct Signer {
    /// By how many seconds the server's clock is ahead.
    skew: AtomicI64,
}

impl Signer {
    pub(crate) fn now(&self) -> Timestamp {
        let (ours, skew) = (Timestamp::now(), self.skew.load(Ordering::Relaxed));
        Timestamp::from_second(ours.as_second() + skew).unwrap_or(ours)
    }

    /// Takes the time from a reply's `Date`, and says whether that was one.
    pub(crate) fn set_clock(&self, date: &str) -> bool {
        let skew = |theirs: Timestamp| theirs.as_second() - Timestamp::now().as_second();
        let theirs = Timestamp::parse_rfc2822(date);
        theirs
            .map(|it| self.skew.store(skew(it), Ordering::Relaxed))
            .is_ok()
    }

    pub(crate) fn sign<'a>(
        &self,
        request: Request<&'a [u8]>,
        region: &str,
        mut credential: Credential,
    ) -> Result<Request<&'a [u8]>> {
        // The server judges whether they have expired, since our clock may be wrong.
        credential.expires_in = None;
        let (mut head, body) = request.into_parts();
        let hash = hex_sha256(&Ring, body)?.try_into()?;
        head.headers.insert("x-amz-content-sha256", hash);
        let options = SigV4SigningOptions {
            service: "s3",
            region,
            percent_encoding_mode: PercentEncodingMode::Single,
            uses_s3_express_session_token: false,
        };
        sign_request_parts(&Ring, &mut head, &credential, None, self.now(), options)?;
        Ok(Request::from_parts(head, body))
    }
}

/// The hashes of the library that TLS brings anyway.
#[derive(Debug)]
struct Ring;

fn sized<const N: usize>(hash: impl AsRef<[u8]>) -> Result<[u8; N]> {
    let sized = hash.as_ref().try_into();
    sized.map_err(|_| Error::unexpected("a hash has the wrong length"))
}

impl CryptoProvider for Ring {
    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }

    fn sha1(&self, _: &[u8]) -> Result<[u8; 20]> {
        Err(Error::unexpected("S3's signatures do not use SHA-1"))
    }

    fn hmac_sha1(&self, _: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        self.sha1(input)
    }
}
