//! Looks a host up in the background, since the system's resolver takes no deadline.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::Instant;

use tenure::internals::locked;

use socket2::SockAddr;

use crate::config::Host;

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
            match thread.spawn(move || resolver.look_up(endpoint)) {
                Ok(_) => lookup.is_pending = true,
                // The command may have used up the limit on processes, which must not cost its role.
                Err(_) if !lookup.addresses.is_empty() => {}
                Err(_) => {
                    drop(lookup);
                    self.look_up((host.name.clone(), host.port));
                    lookup = locked(&self.0.0);
                }
            }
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

#[cfg(test)]
mod tests {
    use std::env;
    use std::process::Command;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_name_is_found_when_no_thread_can_be_started() {
        if thread::Builder::new().spawn(|| ()).is_ok() {
            assert!(env::var_os("IS_CHILD").is_none());
            let mut again = Command::new(env::current_exe().unwrap());
            again.args(["when_no_thread_can_be_started", "--test-threads=1"]);
            again.envs([("IS_CHILD", "1"), ("RUST_MIN_STACK", "1000000000000000000")]);
            let said = String::from_utf8(again.output().unwrap().stdout).unwrap();
            return assert!(said.contains("1 passed"), "{said}");
        }
        let host = Host {
            name: "localhost".into(),
            address: None,
            port: 1,
        };
        let (resolver, deadline) = (
            Resolver::default(),
            Instant::now() + Duration::from_secs(60),
        );
        let first = resolver.addresses(&host, deadline).unwrap();
        assert_eq!(resolver.addresses(&host, deadline).unwrap(), first);
    }
}
