//! Which hosts a list in `NO_PROXY` exempts. There is no I/O here.

use std::net::IpAddr;

use ipnet::IpNet;

/// Programs differ in whether `.example.com` covers that very domain.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// It does not, and loopback is always exempt.
    Go,
    /// It does, as for the AWS CLI too.
    Curl,
}

/// Commas or spaces separate the entries.
pub fn exempts(list: &str, (host, port): (&str, u16), dialect: Dialect) -> bool {
    let bare = |name: &str| name.trim_matches(['.', '[', ']']).to_ascii_lowercase();
    let (host, port, is_go) = (bare(host), format!(":{port}"), dialect == Dialect::Go);
    let address = host.parse::<IpAddr>().ok();
    let covers = |entry: &str| match (address, bare(entry.trim_start_matches('*'))) {
        (Some(own), name) => {
            name.parse() == Ok(own) || name.parse().is_ok_and(|it: IpNet| it.contains(&own))
        }
        (None, name) if name == host => !(is_go && entry.starts_with(['.', '*'])),
        (None, name) => host.ends_with(&format!(".{name}")),
    };
    let mut entries = list.split(|it: char| it == ',' || it.is_whitespace());
    (is_go && (host == "localhost" || address.is_some_and(|it| it.is_loopback())))
        || entries.any(|it| it == "*" || covers(it) || it.strip_suffix(&port).is_some_and(covers))
}
