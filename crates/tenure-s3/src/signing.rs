//! Signs requests, by the server's clock where ours is too far from it.

use std::error::Error;
use std::sync::atomic::{AtomicI64, Ordering};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
    UriPathNormalizationMode, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use reqsign_aws_v4::Credential;
use reqsign_core::time::Timestamp;
use ureq::http::Request;
use ureq::http::header::HOST;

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
        let theirs = Timestamp::parse_rfc2822(date).ok();
        let theirs = theirs.filter(|it| it.as_second() > 0);
        theirs
            .map(|it| self.skew.store(skew(it), Ordering::Relaxed))
            .is_some()
    }

    /// The signature covers the body, and every header that the request has.
    pub(crate) fn sign(
        &self,
        request: &mut Request<&[u8]>,
        region: &str,
        keys: &Credential,
    ) -> Result<(), Box<dyn Error>> {
        let host = request
            .uri()
            .authority()
            .ok_or("no host")?
            .as_str()
            .parse()?;
        request.headers_mut().insert(HOST, host);
        let mut settings = SigningSettings::default();
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
        let (id, secret) = (&keys.access_key_id, &keys.secret_access_key);
        let token = keys.session_token.clone();
        // The signer would panic at what a header cannot hold.
        if !token
            .iter()
            .chain([id])
            .all(|it| it.bytes().all(|it| matches!(it, b' '..=b'~')))
        {
            return Err("stray characters".into());
        }
        let identity = Credentials::new(id, secret, token, None, "tenure").into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(region)
            .name("s3")
            .time(self.now().as_system_time())
            .settings(settings)
            .build()?;
        let headers = request.headers().iter();
        let signable = SignableRequest::new(
            request.method().as_str(),
            request.uri().to_string(),
            headers.filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?))),
            SignableBody::Bytes(request.body()),
        )?;
        let (instructions, _) = sign(signable, &parameters.into())?.into_parts();
        for header in instructions.into_parts().0 {
            let value = header.value().parse()?;
            request.headers_mut().insert(header.name(), value);
        }
        Ok(())
    }
}
