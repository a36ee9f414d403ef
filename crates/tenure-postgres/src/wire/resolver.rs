//! Looks a host up in the background, since the system's resolver takes no deadline.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Instant;

use socket2::SockAddr;

use crate::config::Host;
use crate::locked;

/// For one host.
#[derive(Clone, Default)]
pub(super) struct Resolver(Arc<(Mutex<Lookup>, Condvar)>);

#[derive(Default)]
struct Lookup {
    /// From the last lookup that succeeded, to be used while the resolver fails.
    addresses: Vec<SocketAddr>,
    failure: String,
    is_pending: bool,
}

impl Resolver {
    pub(super) fn addresses(&self, host: &Host, deadline: Instant) -> io::Result<Vec<SockAddr>> {
        if let Some(path) = host.socket_path() {
            return Ok(vec![SockAddr::unix(path)?]);
        }
        if let Some(address) = host.address.or(host.name.parse().ok()) {
            return Ok(vec![SocketAddr::new(address, host.port).into()]);
        }
        let (lookup, answered) = &*self.0;
        let mut lookup = locked(lookup);
        // One at a time, or a resolver that hangs would collect a thread for each attempt.
        if !lookup.is_pending {
            let (resolver, endpoint) = (self.clone(), (host.name.clone(), host.port));
            let thread = thread::Builder::new().name("tenure-resolve".into());
            thread.spawn(move || resolver.look_up(endpoint))?;
            lookup.is_pending = true;
        }
        let left = deadline.saturating_duration_since(Instant::now());
        let patience = if lookup.addresses.is_empty() {
            left
        } else {
            left / 4
        };
        let (lookup, _) = answered
            .wait_timeout_while(lookup, patience, |it| it.is_pending)
            .unwrap_or_else(PoisonError::into_inner);
        match &*lookup.addresses {
            [] if lookup.is_pending => Err(io::Error::other("the resolver does not answer")),
            [] => Err(io::Error::other(lookup.failure.clone())),
            addresses => Ok(addresses.iter().map(|it| SockAddr::from(*it)).collect()),
        }
    }

    fn look_up(&self, endpoint: (String, u16)) {
        let found = endpoint.to_socket_addrs();
        let (lookup, answered) = &*self.0;
        let mut lookup = locked(lookup);
        match found {
            Ok(addresses) => lookup.addresses = addresses.collect(),
            Err(why) => lookup.failure = why.to_string(),
        }
        lookup.is_pending = false;
        answered.notify_all();
    }
}
