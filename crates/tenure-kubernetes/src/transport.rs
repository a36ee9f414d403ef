//! Gives kube the resolver, the TLS and the limit on an answer of `tenure_network`.

use std::net::SocketAddr;
use std::time::{Duration, Instant};
use std::{fmt, io, vec};

use http::{Response, StatusCode, Uri, header};
use http_body_util::Limited;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connect, HttpConnector, dns};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use jiff::Timestamp;
use kube::client::ConfigExt;
use kube::{Client, Config};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tenure_network::limits::MAX_ANSWER_BYTES;
use tenure_network::resolver::Resolver;
use tower::{BoxError, ServiceBuilder, service_fn};

/// How long a new connection waits for a lookup, when it has older addresses to fall back on.
const PATIENCE_WITH_NAMES: Duration = Duration::from_millis(100);

/// The answer 429, which says that the request was not carried out.
#[derive(Debug)]
pub(crate) struct Throttled {
    pub(crate) retry_after: Option<Duration>,
}

impl fmt::Display for Throttled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it has too many requests")
    }
}

impl std::error::Error for Throttled {}

/// Call it inside the runtime.
pub(crate) fn client(config: &Config, tls: ClientConfig, names: &Resolver) -> kube::Result<Client> {
    let names = names.clone();
    let resolver = service_fn(move |name| Box::pin(addresses(names.clone(), name)));
    let mut direct = HttpConnector::new_with_resolver(resolver);
    direct.enforce_http(false);
    let server_name = config.tls_server_name.clone();
    let server_name = server_name.and_then(|it| ServerName::try_from(it).ok());
    let Some(url) = &config.proxy_url else {
        return over(config, secured(direct, tls, server_name));
    };
    let unsupported = || kube::Error::ProxyProtocolUnsupported {
        proxy_url: Box::new(url.clone()),
    };
    let matcher = Matcher::builder().all(url.to_string()).build();
    let proxy = matcher
        .intercept(&config.cluster_url)
        .ok_or_else(unsupported)?;
    let address: Uri = proxy.uri().clone();
    match url.scheme_str() {
        Some("http" | "https") => {
            let mut tunnel = Tunnel::new(address, secured(direct, tls.clone(), None));
            if let Some(login) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(login.clone());
            }
            over(config, secured(tunnel, tls, server_name))
        }
        Some("socks5" | "socks5h") => {
            let mut socks = SocksV5::new(address, direct);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            over(config, secured(socks, tls, server_name))
        }
        _ => Err(unsupported()),
    }
}

async fn addresses(names: Resolver, name: dns::Name) -> io::Result<vec::IntoIter<SocketAddr>> {
    let (endpoint, began) = (format!("{name}:0"), Instant::now());
    loop {
        let found = names.addresses(&endpoint, Duration::ZERO);
        let is_awaited = match &found {
            Ok(_) => names.is_pending(&endpoint) && began.elapsed() < PATIENCE_WITH_NAMES,
            Err(why) => why.kind() == io::ErrorKind::TimedOut,
        };
        if !is_awaited {
            return found.map(Vec::into_iter);
        }
        tokio::time::sleep(began.elapsed().min(Duration::from_secs(1)) / 8).await;
    }
}

/// It adds TLS for a URL that asks for it.
fn secured<C>(plain: C, tls: ClientConfig, name: Option<ServerName<'static>>) -> HttpsConnector<C> {
    let mut builder = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http();
    if let Some(name) = name {
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    builder.enable_http1().wrap_connector(plain)
}

fn over(
    config: &Config,
    connector: impl Connect + Clone + Send + Sync + 'static,
) -> kube::Result<Client> {
    let http = hyper_util::client::legacy::Builder::new(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_result(checked)
        .service(http);
    Ok(Client::new(service, &config.default_namespace))
}

fn checked<B>(
    answer: Result<Response<B>, impl Into<BoxError>>,
) -> Result<Response<Limited<B>>, BoxError> {
    let answer = answer.map_err(Into::into)?;
    if answer.status() == StatusCode::TOO_MANY_REQUESTS {
        let asked = answer.headers().get(header::RETRY_AFTER);
        let retry_after = asked.and_then(|it| retry_after(it.to_str().ok()?, Timestamp::now()));
        return Err(Throttled { retry_after }.into());
    }
    Ok(answer.map(|body| Limited::new(body, MAX_ANSWER_BYTES)))
}

/// The header holds seconds or a date.
fn retry_after(header: &str, now: Timestamp) -> Option<Duration> {
    header.parse().ok().map(Duration::from_secs).or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header);
        date.ok()?.duration_since(now).try_into().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2026-01-05T10:00:00Z".parse().unwrap();
        let seconds = |header| retry_after(header, now).map(|it| it.as_secs());
        assert_eq!(seconds("2"), Some(2));
        assert_eq!(seconds("Mon, 05 Jan 2026 10:00:03 GMT"), Some(3));
        assert_eq!(seconds("Mon, 05 Jan 2026 09:00:00 GMT"), None);
        assert_eq!(seconds("-1"), None);
    }
}
