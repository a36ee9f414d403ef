//! Remembers the addresses of a name, so that a request depends neither on DNS nor on a new thread.

use std::collections::HashMap;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::NextTimeout;

use crate::lock::locked;

/// Addresses of this age are still used, and are looked up again in the background.
const FRESH_FOR: Duration = Duration::from_secs(5);
/// A lookup that hangs, or that a fork has left behind, holds off the next for this long.
const LONGEST_LOOKUP: Duration = Duration::from_secs(30);
/// As many as ureq has room for.
const MAX_ADDRESSES: usize = 16;

#[derive(Clone, Debug, Default)]
pub(super) struct CachingResolver(Arc<Mutex<HashMap<String, Name>>>);

#[derive(Debug)]
struct Name {
    /// From the last lookup that succeeded.
    addresses: Vec<SocketAddr>,
    next_lookup: Instant,
}

impl CachingResolver {
    fn addresses(&self, server: &str, limit: Duration) -> io::Result<Vec<SocketAddr>> {
        if let Ok(address) = server.parse() {
            return Ok(vec![address]);
        }
        let (sender, answer) = mpsc::channel();
        let (resolver, name) = (self.clone(), server.to_owned());
        let start = || {
            let thread = thread::Builder::new().name("tenure-resolve".into());
            thread.spawn(move || sender.send(resolver.look_up(&name)))
        };
        if let Some(known) = locked(&self.0).get_mut(server) {
            if known.next_lookup <= Instant::now() && start().is_ok() {
                known.next_lookup = Instant::now() + LONGEST_LOOKUP;
            }
            return Ok(known.addresses.clone());
        }
        start()?;
        let silent = |_| Err(io::Error::other("the resolver does not answer"));
        answer.recv_timeout(limit).unwrap_or_else(silent)
    }

    fn look_up(&self, server: &str) -> io::Result<Vec<SocketAddr>> {
        let found = server.to_socket_addrs();
        let found = found.map(|it| Vec::from_iter(it.take(MAX_ADDRESSES)));
        let mut names = locked(&self.0);
        let known = names.remove(server).map(|it| it.addresses);
        let found = match found {
            Ok(addresses) if !addresses.is_empty() => addresses,
            Ok(_) => known.ok_or(io::ErrorKind::NotFound)?,
            Err(why) => known.ok_or(why)?,
        };
        let name = Name {
            addresses: found.clone(),
            next_lookup: Instant::now() + FRESH_FOR,
        };
        names.insert(server.into(), name);
        Ok(found)
    }
}

impl Resolver for CachingResolver {
    fn resolve(
        &self,
        uri: &Uri,
        _: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let server = uri.scheme().zip(uri.authority());
        let server = server.and_then(|it| DefaultResolver::host_and_port(it.0, it.1));
        let mut resolved = self.empty();
        for address in self.addresses(&server.ok_or(ureq::Error::HostNotFound)?, *timeout.after)? {
            resolved.push(address);
        }
        Ok(resolved)
    }
}
