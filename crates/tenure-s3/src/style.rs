//! Learns from the server how a URL must name the bucket.
//!
//! With a wrong guess, a server may take the bucket's name for a folder, which is then a second store.

use tenure::Error;
use ureq::http::Method;

use crate::client::{Call, Client, Outcome};
use crate::deadline::Deadline;
use crate::endpoint::Style;
use crate::page::Page;
use crate::proof::PRESENT;

/// It only reads, and where the first style is right it mostly takes one request.
pub(crate) fn learn(client: &Client, deadline: Deadline) -> Result<Style, Error> {
    let styles = client.styles();
    if let [only] = styles {
        return Ok(*only);
    }
    let probe = format!("{}{PRESENT}", client.address.prefix);
    let mut first_refusal = None;
    for &style in styles {
        let answer = match client.send(style, &Page::call(&probe, None), deadline) {
            // Most servers have no such name.
            Err(_) if style == Style::Subdomain => break,
            answer => answer?,
        };
        let page = answer.and_then(|it| Page::of(it, None).map_err(|sign| client.not_s3(sign)));
        let page = match page {
            Ok(page) => page,
            Err(outage @ Error::Unverified { .. }) => return Err(outage),
            Err(refusal) => {
                first_refusal.get_or_insert(refusal);
                continue;
            }
        };
        // A server that does not name the bucket may list it at any path. What it lists must be there.
        let is_in_doubt = page.name.is_none() && page.contents.iter().any(|it| it.key == PRESENT);
        if is_in_doubt && !exists(client, style, &probe, deadline)? {
            continue;
        }
        if style == Style::Bound {
            refuse_a_second_store(client, page.name, deadline)?;
        }
        return Ok(style);
    }
    Err(first_refusal.unwrap_or_else(|| client.not_s3("what it lists cannot be read")))
}

/// A client that sends the bucket's name in the path has its objects in a folder of that name.
fn refuse_a_second_store(
    client: &Client,
    listed: Option<String>,
    deadline: Deadline,
) -> Result<(), Error> {
    let (address, server) = (&client.address, client.server());
    let bucket = &address.bucket;
    let store_in = |real: &str| {
        let url = address.url.replacen("://", &format!("://{real}/"), 1);
        shlex::try_quote(&url).map_or_else(|_| url.clone(), Into::into)
    };
    if let Some(other) = listed.filter(|it| !it.is_empty() && !it.eq_ignore_ascii_case(bucket)) {
        return Err(Error::invalid(format!(
            "the endpoint {server} is that of the bucket {other}, not of {bucket}: leave the bucket \
             out of the endpoint. What was stored through it is reached with --store {}",
            store_in(&other)
        )));
    }
    let probe = format!("{bucket}/{}{PRESENT}", address.prefix);
    match exists(client, Style::Bound, &probe, deadline)? {
        true => Err(Error::invalid(format!(
            "the endpoint {server} names the bucket already, so roles that were claimed through it \
             are in the folder {bucket}/{}. Delete that folder while nobody uses it, or reach \
             them with --store {}",
            address.prefix,
            store_in(bucket)
        ))),
        false => Ok(()),
    }
}

/// What the credentials may not read counts as absent.
fn exists(client: &Client, style: Style, key: &str, deadline: Deadline) -> Result<bool, Error> {
    match client.send(style, &Call::on(Method::GET, key), deadline)? {
        Err(Error::Denied { .. }) => Ok(false),
        answer => Ok(matches!(answer?, Outcome::Done(_))),
    }
}
