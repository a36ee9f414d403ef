//! Connection URLs in libpq's form, which is not the web's: it has several hosts, and a host may be a path.
//!
//! No error quotes the URL, since any part of a mistyped one may be part of a password.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tenure::Error;
use tenure::internals::Prefix;

use super::dialects;
use super::parameters::{self, Parameters};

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

fn is_known(name: &str) -> bool {
    parameters::is_known(name) || dialects::is_known(name)
}

/// What an env file or a paste leaves behind would name another database, or hide a setting.
fn refuse_stray_text(name: &str, value: &str) -> Result<(), Error> {
    let has_stray_text = match name {
        "password" | "sslpassword" => false,
        "user" => value.contains(" #"),
        _ if value.contains('?') || value.contains("${") => true,
        "application_name" | "options" => false,
        // These have a meaning in a path, in a name and in a list.
        _ => Prefix::parse(&value.replace(['/', '$', ','], "_")).is_err(),
    };
    match has_stray_text {
        true => Err(Error::invalid(format!(
            "the {name} in the PostgreSQL URL has stray text: a comment, a quote, a semicolon, a second ? \
             or an invisible character. Take that out, or write it as a % escape if it is meant"
        ))),
        false => Ok(()),
    }
}

pub(super) fn parse(url: &str) -> Result<Parameters, Error> {
    let is_ours = |scheme: &str| dialects::is_scheme(&scheme.to_lowercase());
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
            refuse_stray_text(name, value)?;
            parameters.insert(name.into(), decode(value)?);
        }
    }
    let mut hosts = Vec::new();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let pair = pair.split_once('=');
        let (name, value) = pair.ok_or_else(|| wrong("has a parameter without a value"))?;
        refuse_password_in(value)?;
        let name = decode(name)?.to_lowercase();
        if !is_known(&name) {
            return Err(match query.contains("password=") || query.contains('@') {
                true => wrong("has an unknown parameter"),
                false => wrong(&format!("has the unknown parameter \"{name}\"")),
            });
        }
        refuse_stray_text(&name, value)?;
        let value = decode(value)?;
        if name == "host" {
            hosts.push(value.clone());
        }
        parameters.insert(name, value);
    }
    if let Some((hosts, ports)) = dialects::listed_hosts(&hosts) {
        parameters.extend([("host".into(), hosts), ("port".into(), ports)]);
    }
    dialects::translate(&mut parameters)?;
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
