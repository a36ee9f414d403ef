//! Chooses a proxy from `HTTPS_PROXY` and `NO_PROXY` by Go's rules, and so as `kubectl` does.
//!
//! As for curl, spaces also separate the entries of `NO_PROXY`.

use std::env;
use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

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
    (!is_direct(host, port, &exceptions)).then(|| match proxy.contains("://") {
        true => proxy.trim().into(),
        false => format!("http://{}", proxy.trim()),
    })
}

fn is_direct(host: &str, port: u16, exceptions: &str) -> bool {
    let (host, exceptions) = (host.to_ascii_lowercase(), exceptions.to_ascii_lowercase());
    let mut entries = exceptions.split(|it: char| it == ',' || it.is_whitespace());
    host == "localhost"
        || address(&host).is_some_and(|it| it.is_loopback())
        || entries.any(|entry| covers(entry, &host, port))
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

fn covers(entry: &str, host: &str, port: u16) -> bool {
    let name = match entry.rsplit_once(':') {
        _ if entry == "*" => return true,
        Some((name, only)) if only.parse() == Ok(port) && address(entry).is_none() => name,
        _ => entry,
    };
    if let Some(host) = address(host) {
        let network = name.parse::<IpNet>();
        return address(name) == Some(host) || network.is_ok_and(|it| it.contains(&host));
    }
    // With a leading dot it stands for the subdomains only.
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(domain) => host.ends_with(&format!(".{domain}")),
        None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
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
            let is = is_direct(host, 6443, exceptions);
            assert_eq!(is, expected, "{host} with {exceptions}");
        }
    }
}
