//! Connection URLs in libpq's form, which is not the web's: it has several hosts, and a host may be a path.
//!
//! No error quotes the URL, since any part of a mistyped one may be part of a password.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tenure::Error;

use super::parameters::{Parameters, is_known};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
const ESCAPED_IN_QUERY: &AsciiSet = &ESCAPED.remove(b'/').remove(b',');

fn wrong(what: &str) -> Error {
    Error::invalid(format!(
        "the PostgreSQL URL {what}. Its form is postgres://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, \
         and in a password / is written %2F, @ is %40, & is %26 and % is %25"
    ))
}

pub(super) fn parse(url: &str) -> Result<Parameters, Error> {
    let is_ours = |scheme: &str| matches!(&*scheme.to_lowercase(), "postgres" | "postgresql");
    let url = url.trim().split_once("://").filter(|it| is_ours(it.0));
    let (_, rest) = url.ok_or_else(|| wrong("has another scheme"))?;
    let (before, query) = split_query(rest);
    let (authority, database) = before.split_once('/').unwrap_or((before, ""));
    if database.contains('@') {
        return Err(wrong("has an @ after a /"));
    }
    // It would be shown as a part of another value.
    let refuse_password_in = |text: &str| match text.to_lowercase().contains("password=") {
        true => Err(wrong(
            "has password= where no parameter begins, after the ? or an &",
        )),
        false => Ok(()),
    };
    refuse_password_in(before)?;
    let (account, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (user, password) = account.split_once(':').unwrap_or((account, ""));
    let hosts: Result<(Vec<_>, Vec<_>), _> = hosts.split(',').map(split_port).collect();
    let (hosts, ports) = hosts?;

    let mut parameters = Parameters::new();
    for (name, value) in [
        ("user", user),
        ("password", password),
        ("host", &hosts.join(",")),
        ("port", &ports.join(",")),
        ("dbname", database),
    ] {
        if !value.is_empty() && (name != "port" || value.contains(|it| it != ',')) {
            parameters.insert(name.into(), decode(value)?);
        }
    }
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let pair = pair.split_once('=');
        let (name, value) = pair.ok_or_else(|| wrong("has a parameter without a value"))?;
        refuse_password_in(value)?;
        let (name, value) = match (&*decode(name)?.to_lowercase(), decode(value)?) {
            ("ssl", value) if value == "true" => ("sslmode".into(), "require".into()),
            (name, value) if is_known(name) => (name.into(), value),
            _ if query.contains("password=") || query.contains('@') => {
                return Err(wrong("has an unknown parameter"));
            }
            (name, _) => return Err(wrong(&format!("has the unknown parameter \"{name}\""))),
        };
        parameters.insert(name, value);
    }
    Ok(parameters)
}

/// A `?` before the `@` is the password's, unless a parameter follows it.
fn split_query(rest: &str) -> (&str, &str) {
    let authority = rest.split('/').next().unwrap_or_default();
    let account_end = authority.rfind('@').unwrap_or(0);
    let begins_query = |at: &usize| {
        let name = rest[at + 1..].split_once('=');
        *at >= account_end || name.is_some_and(|(name, _)| is_known(name))
    };
    let at = rest.match_indices('?').map(|it| it.0).find(begins_query);
    at.map_or((rest, ""), |at| (&rest[..at], &rest[at + 1..]))
}

fn split_port(host: &str) -> Result<(&str, &str), Error> {
    let Some(bracketed) = host.strip_prefix('[') else {
        return Ok(host.split_once(':').unwrap_or((host, "")));
    };
    let split = bracketed.split_once(']');
    let (address, port) = split.ok_or_else(|| wrong("has a [ without its ]"))?;
    Ok((address, port.strip_prefix(':').unwrap_or(port)))
}

fn decode(text: &str) -> Result<String, Error> {
    let is_escape = |after: &str| after.get(..2).is_some_and(|it| hex::decode(it).is_ok());
    let decoded = percent_decode_str(text).decode_utf8().ok();
    let decoded = decoded.filter(|it| text.split('%').skip(1).all(is_escape) && !it.contains('\0'));
    Ok(decoded.ok_or_else(|| wrong("has a wrong % escape"))?.into())
}

/// The reverse of [`parse`].
pub(super) fn format<'a>(
    (user, database): (&str, &str),
    hosts: impl Iterator<Item = (&'a str, u16)>,
    query: impl Iterator<Item = (&'a String, &'a String)>,
) -> String {
    let escaped = |text| utf8_percent_encode(text, ESCAPED);
    let host = |(name, port): (&str, u16)| match name.parse::<std::net::Ipv6Addr>() {
        Ok(_) => format!("[{name}]:{port}"),
        Err(_) => format!("{}:{port}", utf8_percent_encode(name, ESCAPED)),
    };
    let hosts = Vec::from_iter(hosts.map(host)).join(",");
    let mut url = format!("postgres://{}@{hosts}/{}", escaped(user), escaped(database));
    for (index, (name, value)) in query.enumerate() {
        let separator = if index == 0 { '?' } else { '&' };
        let value = utf8_percent_encode(value, ESCAPED_IN_QUERY);
        url += &format!("{separator}{name}={value}");
    }
    url
}
