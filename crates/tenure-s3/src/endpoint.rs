//! Where the requests for a bucket go. No I/O.

use tenure::Error;
use ureq::http::Uri;

use crate::variables::Variables;

#[derive(Debug)]
pub(crate) struct Endpoint {
    /// The scheme and the host, for messages.
    pub(crate) server: String,
    /// The bucket's URL, with no `/` at its end.
    pub(crate) bucket_url: String,
    pub(crate) region: String,
}

impl Endpoint {
    pub(crate) fn of(bucket: &str, variables: &Variables) -> Result<Self, Error> {
        let region = region(variables)?;
        let named = variables.first(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"]);
        let (server, path) = match named {
            Some((name, url)) => {
                let (server, path) = split(url).ok_or_else(|| {
                    Error::invalid(format!(
                        "{name} must be a URL such as https://s3.example.com or \
                         http://127.0.0.1:9000, with no keys or options in it"
                    ))
                })?;
                // Its objects would be others than those of a contender that has it right.
                if path.strip_prefix('/') == Some(bucket) {
                    let why = format!("{name} names the server only: leave the bucket out of it");
                    return Err(Error::invalid(why));
                }
                (server, format!("{path}/{bucket}"))
            }
            None => on_aws(bucket, &region.to_ascii_lowercase()),
        };
        Ok(Self {
            bucket_url: format!("{server}{path}"),
            server,
            // Other servers may have capitals in a region's name.
            region: match named {
                Some(_) => region.into(),
                None => region.to_ascii_lowercase(),
            },
        })
    }
}

fn region(variables: &Variables) -> Result<&str, Error> {
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || "-_".contains(it);
    match variables.first(&["AWS_REGION", "AWS_DEFAULT_REGION"]) {
        None => Ok("us-east-1"),
        Some((_, region)) if region.chars().all(is_allowed) => Ok(region),
        Some((name, _)) => Err(Error::invalid(format!(
            "{name} must be the name of a region, such as eu-west-1"
        ))),
    }
}

fn on_aws(bucket: &str, region: &str) -> (String, String) {
    let country = if region.starts_with("cn-") { ".cn" } else { "" };
    let host = format!("s3.{region}.amazonaws.com{country}");
    // The certificate covers no such name as a part of the host.
    match bucket.contains(['.', '_']) {
        true => (format!("https://{host}"), format!("/{bucket}")),
        false => (format!("https://{bucket}.{host}"), String::new()),
    }
}

/// The server and the path of an endpoint's URL.
fn split(url: &str) -> Option<(String, String)> {
    let uri: Uri = url
        .parse()
        .ok()
        .filter(|_| !url.contains(['@', '?', '#']))?;
    let scheme = uri
        .scheme_str()
        .filter(|it| matches!(*it, "http" | "https"))?;
    let authority = uri.authority().filter(|it| !it.host().is_empty())?;
    let has_sound_port = authority.port().is_some() || authority.as_str() == authority.host();
    let path = uri.path().trim_end_matches('/');
    has_sound_port.then(|| (format!("{scheme}://{authority}"), path.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nothing is opened, so no request can follow.
    fn url(bucket: &str, variables: &[(&str, &str)]) -> Result<String, Error> {
        Endpoint::of(bucket, &Variables::new(variables.iter().copied())).map(|it| it.bucket_url)
    }

    #[test]
    fn the_region_and_the_name_choose_the_host_on_aws() {
        let in_region = |bucket, name, region| url(bucket, &[(name, region)]).unwrap();
        assert_eq!(
            in_region("locks", "AWS_REGION", ""),
            "https://locks.s3.us-east-1.amazonaws.com"
        );
        assert_eq!(
            in_region("a.locks", "AWS_DEFAULT_REGION", "EU-West-1\r"),
            "https://s3.eu-west-1.amazonaws.com/a.locks"
        );
        assert_eq!(
            in_region("locks", "AWS_REGION", "cn-north-1"),
            "https://locks.s3.cn-north-1.amazonaws.com.cn"
        );
        assert!(url("locks", &[("AWS_REGION", "example.com/")]).is_err());
    }

    #[test]
    fn the_most_specific_endpoint_wins() {
        let variables = [
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:1"),
            ("AWS_ENDPOINT_URL_S3", " HTTP://[::1]:2/s3/ "),
        ];
        assert_eq!(url("locks", &variables).unwrap(), "http://[::1]:2/s3/locks");
    }

    #[test]
    fn a_wrong_endpoint_is_named_and_not_repeated() {
        for wrong in [
            "hunter2:9000",
            "s3://hunter2",
            "http://key:hunter2@127.0.0.1",
            "http://hunter2:90000",
            "http://",
        ] {
            let said = url("locks", &[("AWS_ENDPOINT_URL", wrong)]).unwrap_err();
            let said = said.to_string();
            assert!(said.starts_with("AWS_ENDPOINT_URL ") && !said.contains("hunter2"));
        }
    }
}
