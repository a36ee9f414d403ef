//! The encryption that a write asks the server for. No I/O.

use tenure::Error;
use ureq::http::{HeaderMap, HeaderValue};

use crate::variables::Variables;

const KIND: &str = "AWS_SERVER_SIDE_ENCRYPTION";
const KEY: &str = "AWS_SSE_KMS_KEY_ID";

/// The headers of every write. Without any, the bucket's own default applies.
pub(crate) fn headers(variables: &Variables) -> Result<HeaderMap, Error> {
    let wrong = |why: String| Error::invalid(why);
    let kind = variables.get(KIND).map(str::to_ascii_lowercase);
    let (kind, key) = match (kind.as_deref(), variables.get(KEY)) {
        (None, None) => return Ok(HeaderMap::new()),
        (Some("aes256"), None) => ("AES256", None),
        (Some("aes256"), Some(_)) => {
            return Err(wrong(format!("{KEY} is set, so {KIND} must be aws:kms")));
        }
        (None | Some("aws:kms"), key) => ("aws:kms", key),
        (Some("aws:kms:dsse"), key) => ("aws:kms:dsse", key),
        _ => {
            return Err(wrong(format!(
                "{KIND} must be AES256, aws:kms or aws:kms:dsse"
            )));
        }
    };
    let mut headers = HeaderMap::new();
    headers.insert(
        "x-amz-server-side-encryption",
        HeaderValue::from_static(kind),
    );
    if let Some(key) = key {
        let key = key.parse().ok().filter(|_| key.is_ascii());
        let key = key.ok_or_else(|| wrong(format!("{KEY} must be a key's id, alias or ARN")))?;
        headers.insert("x-amz-server-side-encryption-aws-kms-key-id", key);
    }
    Ok(headers)
}
