//! Looks host names up in the background, so that a failing resolver does not hold up a request to
//! an address that is known.

use std::collections::HashMap;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::NextTimeout;

use crate::lock::locked;

/// A request starts a new lookup once the last one is this old.
const FRESH_FOR: Duration = Duration::from_secs(1);
/// As many as ureq has room for.
const MAX_ADDRESSES: usize = 16;

#[derive(Clone, Debug, Default)]
pub(crate) struct CachingResolver(Arc<(Mutex<HashMap<String, Name>>, Condvar)>);

#[derive(Debug, Default)]
struct Name {
    /// From the last lookup that succeeded.
    addresses: Vec<SocketAddr>,
    /// Why the last lookup failed, if it did.
    failure: String,
    looked_up: Option<Instant>,
    is_pending: bool,
}

impl CachingResolver {
    fn addresses(&self, endpoint: &str, limit: Duration) -> io::Result<Vec<SocketAddr>> {
        if let Ok(address) = endpoint.parse() {
            return Ok(vec![address]);
        }
        let (names, answered) = &*self.0;
        let mut names = locked(names);
        let name = names.entry(endpoint.into()).or_default();
        let is_fresh = name.looked_up.is_some_and(|it| it.elapsed() < FRESH_FOR);
        // One lookup at a time, or a resolver that hangs would collect a thread for each request.
        if !name.is_pending && !is_fresh {
            let (resolver, endpoint) = (self.clone(), endpoint.to_owned());
            let thread = thread::Builder::new().name("tenure-resolve".into());
            name.is_pending = thread.spawn(move || resolver.look_up(endpoint)).is_ok();
        }
        let is_awaited = |name: &Name| name.is_pending && name.addresses.is_empty();
        let (names, _) = answered
            .wait_timeout_while(names, limit, |names| is_awaited(&names[endpoint]))
            .unwrap_or_else(PoisonError::into_inner);
        match &names[endpoint] {
            name if !name.addresses.is_empty() => Ok(name.addresses.clone()),
            name if name.is_pending => Err(io::Error::other("the resolver does not answer")),
            name => Err(io::Error::other(name.failure.clone())),
        }
    }

    fn look_up(&self, endpoint: String) {
        let found = endpoint.to_socket_addrs();
        let (names, answered) = &*self.0;
        let mut names = locked(names);
        let name = names.entry(endpoint).or_default();
        match found {
            Ok(addresses) => name.addresses = addresses.take(MAX_ADDRESSES).collect(),
            Err(why) => name.failure = why.to_string(),
        }
        (name.is_pending, name.looked_up) = (false, Some(Instant::now()));
        answered.notify_all();
    }
}

impl Resolver for CachingResolver {
    fn resolve(
        &self,
        uri: &Uri,
        _: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let endpoint = uri.authority().ok_or(ureq::Error::HostNotFound)?;
        let mut resolved = self.empty();
        // Half the time, so that the call that waits for this request can name the cause.
        for address in self.addresses(endpoint.as_str(), *timeout.after / 2)? {
            resolved.push(address);
        }
        Ok(resolved)
    }
}
