//! Which requests go through a proxy.

use std::env;

use tenure_network::no_proxy::{Dialect, exempts};
use ureq::Proxy;
use ureq::http::Uri;

/// ureq reads `NO_PROXY` too, but takes neither spaces nor subdomains nor networks.
pub(super) fn for_request_to(uri: &Uri) -> Option<Proxy> {
    let mut lists = ["no_proxy", "NO_PROXY"].into_iter().flat_map(env::var);
    Proxy::try_from_env().filter(|_| !lists.any(|list| is_exempt(uri, &list)))
}

fn is_exempt(uri: &Uri, list: &str) -> bool {
    let server = (
        uri.host().unwrap_or_default(),
        uri.port_u16().unwrap_or(443),
    );
    exempts(list, server, Dialect::Curl)
}

#[cfg(test)]
mod tests {
    use super::is_exempt;

    #[test]
    fn a_list_is_read_as_curl_and_the_aws_cli_read_it() {
        for (host, list, expected) in [
            ("s3.example.com", "localhost, example.com", true),
            ("s3.example.com", "localhost example.com", true),
            ("a.s3.example.com.", "localhost , .Example.COM. ,", true),
            ("example.com", ".example.com", true),
            ("s3.example.com", "localhost, *.example.com", true),
            ("s3.example.com", " * ", true),
            ("s3.example.com:9000", "example.com:9000", true),
            ("s3.example.com", "example.com:9000", false),
            ("badexample.com", "example.com", false),
            ("example.com", "s3.example.com, ,", false),
            ("10.1.2.3:9000", "localhost, 10.1.2.3", true),
            ("10.1.2.3", "10.0.0.0/8", true),
            ("10.1.2.3", "2.3, 11.0.0.0/8", false),
            ("[::1]:9000", "::1", true),
            ("[::1]:9000", "[::1]:9000", true),
        ] {
            let uri = format!("https://{host}/locks").parse().unwrap();
            assert_eq!(is_exempt(&uri, list), expected, "{host} in {list}");
        }
    }
}
