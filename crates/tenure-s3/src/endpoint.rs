//! Where the requests for a bucket go. No I/O.

use std::net::IpAddr;

use tenure::Error;
use ureq::http::Uri;

/// How a URL says which bucket is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    /// `https://HOST/BUCKET/KEY`
    Path,
    /// `https://BUCKET.HOST/KEY`
    Subdomain,
    /// `https://HOST/KEY`, where the endpoint stands for the bucket already.
    Bound,
}

/// The name of a setting, and its value.
pub(crate) type Setting<'a> = (&'a str, &'a str);

#[derive(Clone, Debug)]
pub(crate) struct Endpoint {
    bucket: String,
    /// The server and the path, unless it is AWS.
    named: Option<(String, String)>,
    pub(crate) region: String,
    /// Whether a variable names the region, which a server then cannot correct.
    is_region_fixed: bool,
}

impl Endpoint {
    pub(crate) fn new(
        bucket: &str,
        url: Option<Setting<'_>>,
        region: Option<Setting<'_>>,
    ) -> Result<Self, Error> {
        let named = url.map(|(name, url)| match split(url) {
            None => Err(Error::invalid(format!(
                "{name} must be a URL such as https://s3.example.com or \
                 http://127.0.0.1:9000, with no keys or options in it"
            ))),
            // Its objects would be others than those of a contender that has it right.
            Some((_, path)) if path.strip_prefix('/') == Some(bucket) => Err(Error::invalid(
                format!("{name} names the server only: leave the bucket out of its path"),
            )),
            Some(named) => Ok(named),
        });
        let (name, region) = region.unwrap_or(("", "us-east-1"));
        if !is_region(region) {
            let why = format!("{name} must be the name of a region, such as eu-west-1");
            return Err(Error::invalid(why));
        }
        Ok(Self {
            bucket: bucket.into(),
            // Other servers may have capitals in a region's name.
            region: match named {
                Some(_) => region.into(),
                None => region.to_ascii_lowercase(),
            },
            named: named.transpose()?,
            is_region_fixed: name.starts_with("AWS_"),
        })
    }

    /// Takes the region that the server names, and says whether it did.
    pub(crate) fn move_to(&mut self, region: &str) -> bool {
        let may_move = !self.is_region_fixed && is_region(region);
        if may_move {
            self.region = region.into();
        }
        may_move
    }

    /// The scheme and the host.
    pub(crate) fn server(&self) -> String {
        let region = &self.region;
        match &self.named {
            Some((server, _)) => server.clone(),
            None if region.starts_with("cn-") => format!("https://s3.{region}.amazonaws.com.cn"),
            None => format!("https://s3.{region}.amazonaws.com"),
        }
    }

    /// The styles that the server may want, with the likeliest first.
    pub(crate) fn styles(&self) -> &'static [Style] {
        let Some((server, path)) = &self.named else {
            // The certificate covers no such name as a part of the host.
            return match self.bucket.contains(['.', '_']) {
                true => &[Style::Path],
                false => &[Style::Subdomain],
            };
        };
        let host = server.split_once("://").map_or("", |it| it.1);
        let before_port = host.split(':').next().unwrap_or_default();
        let is_address = host.starts_with('[') || before_port.parse::<IpAddr>().is_ok();
        let has_bucket = host
            .to_ascii_lowercase()
            .starts_with(&format!("{}.", self.bucket));
        match (is_address, has_bucket) {
            (true, _) if path.is_empty() => &[Style::Path],
            (true, _) => &[Style::Path, Style::Bound],
            (false, true) => &[Style::Bound, Style::Path, Style::Subdomain],
            (false, false) => &[Style::Path, Style::Bound, Style::Subdomain],
        }
    }

    /// With no `/` at its end.
    pub(crate) fn bucket_url(&self, style: Style) -> String {
        let (server, bucket) = (self.server(), &self.bucket);
        let url = server + self.named.as_ref().map_or("", |it| &it.1);
        match style {
            Style::Path => format!("{url}/{bucket}"),
            Style::Subdomain => url.replacen("://", &format!("://{bucket}."), 1),
            Style::Bound => url,
        }
    }
}

fn is_region(name: &str) -> bool {
    name.chars()
        .all(|it| it.is_ascii_alphanumeric() || "-_".contains(it))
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

    fn first_url(endpoint: &Endpoint) -> String {
        endpoint.bucket_url(endpoint.styles()[0])
    }

    #[test]
    fn the_region_and_the_name_choose_the_host_on_aws() {
        let in_region = |bucket, region| Endpoint::new(bucket, None, Some(("AWS_REGION", region)));
        assert_eq!(
            first_url(&in_region("a.locks", "EU-West-1").unwrap()),
            "https://s3.eu-west-1.amazonaws.com/a.locks"
        );
        assert_eq!(
            first_url(&in_region("locks", "cn-north-1").unwrap()),
            "https://locks.s3.cn-north-1.amazonaws.com.cn"
        );
        assert!(in_region("locks", "example.com/").is_err());
        assert!(
            !in_region("locks", "eu-west-1")
                .unwrap()
                .move_to("eu-west-2")
        );
    }

    #[test]
    fn a_server_may_name_the_region_but_no_other_host() {
        let mut endpoint = Endpoint::new("locks", None, None).unwrap();
        assert!(!endpoint.move_to("example.com/"));
        assert_eq!(
            first_url(&endpoint),
            "https://locks.s3.us-east-1.amazonaws.com"
        );
        assert!(endpoint.move_to("eu-west-1"));
        assert_eq!(
            first_url(&endpoint),
            "https://locks.s3.eu-west-1.amazonaws.com"
        );
    }

    #[test]
    fn an_endpoint_keeps_its_path() {
        let url = Some(("AWS_ENDPOINT_URL", "HTTP://[::1]:2/s3/"));
        let endpoint = Endpoint::new("locks", url, None).unwrap();
        assert_eq!(first_url(&endpoint), "http://[::1]:2/s3/locks");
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
            let said = Endpoint::new("locks", Some(("AWS_ENDPOINT_URL", wrong)), None);
            let said = said.unwrap_err().to_string();
            assert!(said.starts_with("AWS_ENDPOINT_URL ") && !said.contains("hunter2"));
        }
    }
}
