//! Looks host names up in the background, so that a failing resolver does not hold up a request to
//! an address that is known.

use std::collections::HashMap;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tenure::internals::{locked, spawn};

/// A request starts a new lookup once the last one is this old.
const FRESH_FOR: Duration = Duration::from_secs(1);

/// Remembers the addresses of endpoints, each of which is written as `host:port`.
#[derive(Clone, Debug, Default)]
pub struct Resolver(Arc<(Mutex<HashMap<String, Name>>, Condvar)>);

#[derive(Debug, Default)]
struct Name {
    /// From the last lookup that succeeded.
    addresses: Vec<SocketAddr>,
    /// Why the last lookup failed, if it did.
    failure: String,
    looked_up: Option<Instant>,
    is_pending: bool,
}

impl Resolver {
    /// The last addresses that the endpoint had. If it has had none, this waits for up to `limit`,
    /// and then fails with [`io::ErrorKind::TimedOut`].
    pub fn addresses(&self, endpoint: &str, limit: Duration) -> io::Result<Vec<SocketAddr>> {
        if let Ok(address) = endpoint.parse() {
            return Ok(vec![address]);
        }
        self.refresh(endpoint);
        let is_awaited = |name: &Name| name.is_pending && name.addresses.is_empty();
        let (_, answered) = &*self.0;
        let (names, _) = answered
            .wait_timeout_while(self.names(), limit, |names| is_awaited(&names[endpoint]))
            .unwrap_or_else(PoisonError::into_inner);
        match &names[endpoint] {
            name if !name.addresses.is_empty() => Ok(name.addresses.clone()),
            name if name.is_pending => Err(io::Error::new(
                io::ErrorKind::TimedOut,
                "the resolver does not answer",
            )),
            name => Err(io::Error::other(name.failure.clone())),
        }
    }

    /// The same, but a lookup that is under way gets a quarter of the time, as is worth it before a new connection.
    pub fn newest_addresses(&self, endpoint: &str, limit: Duration) -> io::Result<Vec<SocketAddr>> {
        let began = Instant::now();
        self.refresh(endpoint);
        drop(
            self.0
                .1
                .wait_timeout_while(self.names(), limit / 4, |names| names[endpoint].is_pending),
        );
        self.addresses(endpoint, limit.saturating_sub(began.elapsed()))
    }

    /// Whether newer addresses may be on their way.
    pub fn is_pending(&self, endpoint: &str) -> bool {
        self.names().get(endpoint).is_some_and(|it| it.is_pending)
    }

    fn refresh(&self, endpoint: &str) {
        let mut names = self.names();
        let name = names.entry(endpoint.into()).or_default();
        // One lookup at a time, or a resolver that hangs would collect a thread for each request.
        if name.is_pending || name.looked_up.is_some_and(|it| it.elapsed() < FRESH_FOR) {
            return;
        }
        let (resolver, owned) = (self.clone(), endpoint.to_owned());
        name.is_pending = spawn("tenure-resolve", move || resolver.look_up(owned)).is_ok();
        // A process that has run out of threads goes on with what it knows, if it knows anything.
        if !name.is_pending && name.addresses.is_empty() {
            drop(names);
            self.look_up(endpoint.into());
        }
    }

    fn look_up(&self, endpoint: String) {
        let found = endpoint.to_socket_addrs();
        let mut names = self.names();
        let name = names.entry(endpoint).or_default();
        match found {
            Ok(addresses) => name.addresses = addresses.collect(),
            Err(why) => name.failure = why.to_string(),
        }
        (name.is_pending, name.looked_up) = (false, Some(Instant::now()));
        self.0.1.notify_all();
    }

    fn names(&self) -> MutexGuard<'_, HashMap<String, Name>> {
        locked(&self.0.0)
    }
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_name_is_found_when_no_thread_can_be_started() {
        if std::thread::Builder::new().spawn(|| ()).is_ok() {
            assert!(env::var_os("IS_CHILD").is_none());
            let mut again = Command::new(env::current_exe().unwrap());
            again.args(["when_no_thread_can_be_started", "--test-threads=1"]);
            again.envs([("IS_CHILD", "1"), ("RUST_MIN_STACK", "1000000000000000000")]);
            let said = String::from_utf8(again.output().unwrap().stdout).unwrap();
            return assert!(said.contains("1 passed"), "{said}");
        }
        let resolver = Resolver::default();
        let find = || {
            resolver
                .newest_addresses("localhost:1", Duration::from_secs(60))
                .unwrap()
        };
        assert_eq!(find(), find());
    }
}
