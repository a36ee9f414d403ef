//! Chooses a proxy from `HTTPS_PROXY` and `NO_PROXY` by Go's rules, and so as `kubectl` does.
//!
//! As for curl, spaces also separate the entries of `NO_PROXY`.

use std::env;

use http::Uri;
use tenure_network::no_proxy::{Dialect, exempts};

/// The proxy that the environment names for this server, if any.
pub(crate) fn from_env(server: &Uri) -> Option<String> {
    let set = |name: &str| env::var(name).ok().filter(|it| !it.trim().is_empty());
    let variable = |name: &str| set(name).or_else(|| set(&name.to_ascii_lowercase()));
    let (proxy, port) = match server.scheme_str() {
        Some("http") => (variable("HTTP_PROXY")?, 80),
        _ => (variable("HTTPS_PROXY")?, 443),
    };
    let (host, port) = (server.host()?, server.port_u16().unwrap_or(port));
    let exceptions = variable("NO_PROXY").unwrap_or_default();
    (!exempts(&exceptions, (host, port), Dialect::Go)).then(|| match proxy.contains("://") {
        true => proxy.trim().into(),
        false => format!("http://{}", proxy.trim()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (host, exceptions, expected) in [
            ("api.corp.test", "corp.test", true),
            ("API.corp.test", " x,, Corp.Test ,", true),
            ("api.corp.test", "localhost corp.test\t.local", true),
            ("api.corp.test", "*.corp.test", true),
            ("corp.test", ".corp.test", false),
            ("notcorp.test", "corp.test", false),
            ("api.corp.test", "corp.test:6443", true),
            ("api.corp.test", "corp.test:443", false),
            ("api.corp.test", "x,*", true),
            ("api.corp.test.", ",", false),
            ("192.0.2.7", "not an entry,192.0.2.0/24", true),
            ("192.0.2.7", "192.0.2.7:6443", true),
            ("192.0.2.7", "2.7", false),
            ("[2001:db8::1]", "2001:db8::/32", true),
            ("[2001:db8::1]", "[2001:db8::1]:6443", true),
            ("127.0.0.2", "", true),
        ] {
            let is = exempts(exceptions, (host, 6443), Dialect::Go);
            assert_eq!(is, expected, "{host} with {exceptions}");
        }
    }
}
