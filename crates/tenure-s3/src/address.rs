//! The bucket and the prefix that a URL names. No I/O.

use tenure::Error;
use tenure::internals::Prefix;

/// S3 allows a key 1,024 bytes, and a role's keys need some of them.
const MAX_PREFIX_BYTES: usize = 900;

#[derive(Debug)]
pub(crate) struct Address {
    pub(crate) bucket: String,
    /// Empty, or with a `/` at its end.
    pub(crate) prefix: String,
    /// The one spelling of the URL.
    pub(crate) url: String,
}

impl Address {
    /// No message repeats the URL, since a wrong one may hold a secret.
    pub(crate) fn parse(url: &str) -> Result<Self, Error> {
        let wrong = |why| Err(Error::invalid(format!("write s3://BUCKET/PREFIX: {why}")));
        let rest = match url.trim().split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("s3") => rest,
            _ => return wrong("this URL does not begin with s3://"),
        };
        let (bucket, path) = rest.split_once('/').unwrap_or((rest, ""));
        let is_allowed = |it: char| it.is_ascii_alphanumeric() || "-._".contains(it);
        if bucket.is_empty() {
            return wrong("the bucket's name is missing");
        } else if bucket.contains([':', '@']) {
            return wrong(
                "the URL takes no server, ARN or keys. Put a server in AWS_ENDPOINT_URL, \
                 and keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            );
        } else if Prefix::without_option(rest).contains('?') {
            return wrong("the URL takes no options. Set AWS_REGION or AWS_ENDPOINT_URL instead");
        } else if !(3..=63).contains(&bucket.len())
            || !bucket.chars().all(is_allowed)
            || !bucket.starts_with(char::is_alphanumeric)
        {
            return wrong("a bucket's name is 3 to 63 letters, digits, dots or hyphens");
        } else if Prefix::without_option(path)
            .split('/')
            .any(|it| matches!(it, "." | ".."))
        {
            return wrong("the prefix cannot have . or .. between its slashes");
        } else if path.contains(char::is_control) || path.len() > MAX_PREFIX_BYTES {
            return wrong("the prefix is at most 900 bytes, with no control characters");
        }
        let Prefix { folders, option } = Prefix::parse(path)?;
        let bucket = bucket.to_ascii_lowercase();
        let prefix = String::from_iter(folders.iter().flat_map(|it| [it, "/"]));
        let url = format!("s3://{bucket}/{prefix}");
        Ok(Self {
            url: format!("{}{option}", url.trim_end_matches('/')),
            bucket,
            prefix,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    #[test]
    fn spellings_of_one_place_are_one_store() {
        for url in ["s3://locks/a/B", " S3://Locks/a/B/\r\n", "s3://locks//a//B"] {
            let address = Address::parse(url).unwrap();
            assert_eq!(
                (&*address.url, &*address.prefix),
                ("s3://locks/a/B", "a/B/")
            );
        }
        for url in ["s3://locks", "s3://locks/"] {
            let address = Address::parse(url).unwrap();
            assert_eq!((&*address.url, &*address.prefix), ("s3://locks", ""));
        }
    }

    #[test]
    fn a_wrong_url_is_explained_and_not_repeated() {
        for (url, advice) in [
            ("s3:///hunter2", "name is missing"),
            ("s3://key:hunter2@locks/a", "AWS_SECRET_ACCESS_KEY"),
            ("s3://key:hunter2/more@locks/a", "AWS_SECRET_ACCESS_KEY"),
            ("s3://hunter2:9000/locks", "AWS_ENDPOINT_URL"),
            ("s3://locks/a?secret=hunter2", "no options"),
            ("s3://my hunter2/a", "3 to 63"),
            ("s3://.../hunter2", "3 to 63"),
            ("s3://locks/../hunter2", "between its slashes"),
            ("s3://locks/hunter2\x1b[0m", "control characters"),
            ("s3://locks/hunter2 # prod", "stray `#`"),
            ("https://hunter2", "does not begin"),
        ] {
            let said = Address::parse(url).unwrap_err().to_string();
            assert!(said.contains(advice) && !said.contains("hunter2"), "{said}");
        }
    }
}
