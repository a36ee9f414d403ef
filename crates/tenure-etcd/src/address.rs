//! The URL of a store.

use std::str::FromStr;

use tenure::Error;
use tenure::internals::Prefix;
use ureq::http::uri::Authority;

const FORM: &str = "write etcd://HOST:PORT[,HOST:PORT...][/PREFIX], or etcds://... for TLS";

#[derive(Debug, PartialEq)]
pub(crate) struct Address {
    pub(crate) is_secure: bool,
    /// Each as `host:port`.
    pub(crate) endpoints: Vec<String>,
    /// It begins with a slash, and does not end in one.
    pub(crate) prefix: String,
    pub(crate) url: String,
}

impl FromStr for Address {
    type Err = Error;

    /// No message quotes the URL, in case it holds a password.
    fn from_str(url: &str) -> Result<Self, Error> {
        let wrong = |why| Error::invalid(format!("the store's URL {why}: {FORM}"));
        if Prefix::without_option(url.trim()).contains(['@', '?']) {
            return Err(Error::invalid(
                "the store's URL takes no credentials or options: \
                 set ETCDCTL_USER and ETCDCTL_PASSWORD, or ETCDCTL_CERT and ETCDCTL_KEY",
            ));
        }
        let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        if !["etcd", "etcds"].contains(&&*scheme) || rest.contains("://") {
            return Err(wrong("must have one scheme, at its start"));
        }
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let endpoints = hosts.split(',').map(endpoint).collect::<Option<Vec<_>>>();
        let endpoints = endpoints.ok_or_else(|| wrong("has no host, or a wrong host or port"))?;
        let Prefix { folders, option } = Prefix::parse(path)?;
        let prefix = match folders.is_empty() {
            true => "/tenure".into(),
            false => format!("/{}", folders.join("/")),
        };
        Ok(Self {
            is_secure: scheme == "etcds",
            url: format!("{scheme}://{}{prefix}{option}", endpoints.join(",")),
            endpoints,
            prefix,
        })
    }
}

fn endpoint(text: &str) -> Option<String> {
    let authority: Authority = text.trim().to_ascii_lowercase().parse().ok()?;
    let host = Some(authority.host()).filter(|host| !host.is_empty())?;
    let has_port = authority.as_str() != host;
    let port = if has_port {
        authority.port_u16()?
    } else {
        2379
    };
    Some(format!("{host}:{port}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_store_agree() {
        for url in [
            "etcd://a,[::1]:1",
            " ETCD://A:2379, [::1]:1/\n",
            "etcd://a,[::1]:1//tenure/",
        ] {
            let address: Address = url.parse().unwrap();
            assert_eq!(address.url, "etcd://a:2379,[::1]:1/tenure");
            assert_eq!(address.url.parse::<Address>().unwrap(), address);
        }
    }

    #[test]
    fn an_odd_prefix_that_is_meant_is_passed_on_as_meant() {
        let address: Address = "etcd://a/app;1?verbatim".parse().unwrap();
        assert_eq!(address.prefix, "/app;1");
        assert_eq!(address.url.parse::<Address>().unwrap(), address);
    }

    #[test]
    fn a_wrong_url_is_named_and_never_quoted() {
        for (url, expected) in [
            ("etcd://", "no host"),
            ("etcd://a:secret", "wrong host or port"),
            ("etcd://a:70000", "wrong host or port"),
            ("etcd://a,,b", "no host"),
            ("etcd://http://a", "one scheme"),
            ("etcd://a,etcd://b", "one scheme"),
            ("etcd://a/app # secret", "stray `#`"),
            ("etcd://me:se/cret@a", "ETCDCTL_PASSWORD"),
            ("etcd://a?password=secret", "ETCDCTL_PASSWORD"),
        ] {
            let why = url.parse::<Address>().unwrap_err().to_string();
            assert!(why.contains(expected) && !why.contains("cret"), "{why}");
        }
    }
}
