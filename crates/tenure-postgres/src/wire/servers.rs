//! Finds the primary among the hosts, and connects to it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use nix::unistd::User;
use socket2::SockAddr;
use tenure_network::resolver::Resolver;

use super::connection::Connection;
use super::login::log_in;
use super::socket::Socket;
use super::tls;
use crate::config::{Host, Settings, SslMode};
use crate::failure::{Failure, code};

const WHO_ANSWERS: &str = "SELECT pg_catalog.pg_is_in_recovery(), \
    pg_catalog.current_setting('transaction_read_only'), pg_catalog.pg_backend_pid(), \
    pg_catalog.getdatabaseencoding() IN ('UTF8', 'SQL_ASCII')";

pub(crate) struct Servers {
    pub(crate) settings: Settings,
    names: Resolver,
    /// The host to try first, and which of a host's addresses.
    first: AtomicUsize,
    first_address: AtomicUsize,
    holds_any_text: AtomicBool,
}

impl Servers {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            names: Resolver::default(),
            first: AtomicUsize::new(0),
            first_address: AtomicUsize::new(0),
            holds_any_text: AtomicBool::new(false),
            settings,
        }
    }

    /// Whether the database is known to have an encoding with room for every character.
    pub(crate) fn holds_any_text(&self) -> bool {
        self.holds_any_text.load(Relaxed)
    }

    pub(crate) fn connect(&self, deadline: Instant) -> Result<Connection, Failure> {
        let (hosts, first) = (&self.settings.hosts, self.first.load(Relaxed));
        let mut failures = Vec::new();
        for tried in 0..hosts.len() {
            let index = (first + tried) % hosts.len();
            match self.connect_to_host(index, self.share(deadline, hosts.len() - tried)) {
                Ok(connection) => {
                    self.first.store(index, Relaxed);
                    return Ok(connection);
                }
                Err(failure) if hosts.len() == 1 => return Err(failure),
                Err(failure) => failures.push((&hosts[index], failure)),
            }
        }
        let each = failures.iter().map(|(host, why)| format!("{host}: {why}"));
        let why = Vec::from_iter(each).join("; ");
        Err(match failures.iter().any(|it| it.1.needs_a_person()) {
            true => Failure::Refused(why),
            false => Failure::Outage(why),
        })
    }

    /// Has the next connection begin with another host and address, after this one has failed.
    pub(crate) fn move_on(&self) {
        self.first_address.fetch_add(1, Relaxed);
        self.first.fetch_add(1, Relaxed);
    }

    /// The deadline for one of so many candidates, so that a silent one leaves time for the others.
    fn share(&self, deadline: Instant, candidates: usize) -> Instant {
        let now = Instant::now();
        let share = deadline
            .saturating_duration_since(now)
            .div_f64(candidates as f64);
        now + share.min(self.settings.connect_timeout)
    }

    fn connect_to_host(&self, index: usize, deadline: Instant) -> Result<Connection, Failure> {
        let host = &self.settings.hosts[index];
        let addresses = match (host.socket_path(), host.address.or(host.name.parse().ok())) {
            (Some(path), _) => vec![SockAddr::unix(path)?],
            (None, Some(address)) => vec![std::net::SocketAddr::new(address, host.port).into()],
            (None, None) => {
                let (endpoint, left) = (
                    format!("{}:{}", host.name, host.port),
                    deadline.saturating_duration_since(Instant::now()),
                );
                let found = self
                    .names
                    .newest_addresses(&endpoint, left)
                    .map_err(std::io::Error::other)?;
                Vec::from_iter(found.into_iter().map(SockAddr::from))
            }
        };
        self.connect_to_any(host, &addresses, deadline)
    }

    fn connect_to_any(
        &self,
        host: &Host,
        addresses: &[SockAddr],
        deadline: Instant,
    ) -> Result<Connection, Failure> {
        let mut worst: Option<Failure> = None;
        let first = self.first_address.load(Relaxed);
        for tried in 0..addresses.len() {
            let index = (first + tried) % addresses.len();
            match self.connect_to_address(
                host,
                &addresses[index],
                self.share(deadline, addresses.len() - tried),
            ) {
                Ok(connection) => {
                    self.first_address.store(index, Relaxed);
                    return Ok(connection);
                }
                Err(failure) if failure.needs_a_person() => return Err(failure),
                // What a server said is worth more than that `localhost` has a second address.
                Err(failure) => {
                    worst = worst
                        .filter(|it| !matches!(it, Failure::Broken(_)))
                        .or(Some(failure))
                }
            }
        }
        Err(worst.unwrap_or_else(|| Failure::Outage("it has no address".into())))
    }

    fn connect_to_address(
        &self,
        host: &Host,
        address: &SockAddr,
        deadline: Instant,
    ) -> Result<Connection, Failure> {
        let mode = match address.is_unix() {
            true => SslMode::Disable,
            false => self.settings.tls.mode,
        };
        let attempt = |asks_for_tls: bool| {
            let mut socket = Socket::connect(address, deadline)?;
            if let Some(wanted) = self.settings.peer.as_ref().filter(|_| address.is_unix()) {
                let found = User::from_uid(socket.peer()?).ok().flatten();
                if found.is_none_or(|it| it.name != *wanted) {
                    let why = format!("it does not run as {wanted}, whom requirepeer names");
                    return Err(Failure::Refused(why));
                }
            }
            let session = match asks_for_tls {
                true => tls::start(&mut socket, &self.settings.tls, host)?,
                false => None,
            };
            let mut connection = Connection::new(socket, session);
            let pid = log_in(&mut connection, &self.settings, host)?;
            Ok::<_, Failure>((connection, pid))
        };
        let asks_for_tls = mode >= SslMode::Prefer;
        let (mut connection, pid) = attempt(asks_for_tls).or_else(|failure| {
            let other_way_may_work = matches!(mode, SslMode::Allow | SslMode::Prefer)
                && (failure.has_code(code::NOT_AUTHORIZED)
                    || matches!(failure, Failure::Refused(_)));
            if !other_way_may_work {
                return Err(failure);
            }
            attempt(!asks_for_tls).map_err(|next| match next.has_code(code::NOT_AUTHORIZED) {
                true => failure,
                false => next,
            })
        })?;
        let rows = connection.query(WHO_ANSWERS, deadline)?;
        let Some(
            [
                Some(in_recovery),
                Some(read_only),
                backend,
                Some(holds_any_text),
            ],
        ) = rows.first().map(Vec::as_slice)
        else {
            return Err(Failure::not_understood());
        };
        // A user who may only read can look at a lone server. Among several, it may be a demoted primary.
        if in_recovery != "f" || (read_only != "off" && self.settings.hosts.len() > 1) {
            return Err(Failure::read_only());
        }
        self.holds_any_text.store(holds_any_text == "t", Relaxed);
        connection.is_pooled = *backend != pid.map(|it| it.to_string());
        Ok(connection)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpListener;
    use std::thread;
    use std::time::Duration;

    use super::*;

    /// A server that refuses one login, in these words.
    fn refusing(words: &str) -> SockAddr {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, fields) = (
            listener.local_addr().unwrap(),
            format!("C28P01\0M{words}\0\0"),
        );
        thread::spawn(move || {
            let mut client = listener.accept().unwrap().0;
            let length = u32::try_from(fields.len() + 4).unwrap().to_be_bytes();
            client
                .write_all(&[b"E", &length[..], fields.as_bytes()].concat())
                .unwrap();
            _ = client.read_to_end(&mut Vec::new());
        });
        address.into()
    }

    #[test]
    fn after_a_failure_the_next_address_of_a_name_comes_first() {
        let url = "postgres://app@db/app?sslmode=disable";
        let servers = Servers::new(Settings::new(url, &Default::default()).unwrap());
        for expected in ["first", "second"] {
            let addresses = [refusing("first"), refusing("second")];
            let deadline = Instant::now() + Duration::from_secs(60);
            let host = &servers.settings.hosts[0];
            let failure = servers
                .connect_to_any(host, &addresses, deadline)
                .err()
                .unwrap();
            assert!(failure.to_string().contains(expected), "{failure}");
            servers.move_on();
        }
    }
}
