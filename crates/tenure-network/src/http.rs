//! Gives ureq the resolver and the TLS of this crate.

use std::io::{Read, Write};
use std::sync::Arc;
use std::{fmt, io};

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use tenure::internals::WatchThread;
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{self, DefaultResolver, ResolvedSocketAddrs};
use ureq::unversioned::transport::{
    Buffers, ConnectProxyConnector, ConnectionDetails, Connector, Either, LazyBuffers, NextTimeout,
    TcpConnector, Transport, TransportAdapter,
};
use ureq::{Agent, Error};

use crate::resolver::Resolver;

/// As many as ureq has room for.
const MAX_ADDRESSES: usize = 16;

/// An agent that speaks TLS where a URL says so, if it has the settings for that.
pub fn agent(config: Config, names: &Resolver, tls: Option<Arc<ClientConfig>>) -> Agent {
    let plain =
        ().chain(ConnectProxyConnector::default())
            .chain(TcpConnector::default())
            .chain(Abandoning(()));
    match tls {
        Some(tls) => Agent::with_parts(config, plain.chain(TlsConnector(tls)), names.clone()),
        None => Agent::with_parts(config, plain, names.clone()),
    }
}

impl resolver::Resolver for Resolver {
    fn resolve(
        &self,
        uri: &Uri,
        _: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, Error> {
        let server = uri.scheme().zip(uri.authority());
        let endpoint = server
            .and_then(|it| DefaultResolver::host_and_port(it.0, it.1))
            .ok_or(Error::HostNotFound)?;
        // Half the time, so that the call that waits for this request can name the cause.
        let found = self.addresses(&endpoint, *timeout.after / 2)?;
        let mut resolved = self.empty();
        for address in found.into_iter().take(MAX_ADDRESSES) {
            resolved.push(address);
        }
        Ok(resolved)
    }
}

/// Ends the wait for an answer once the watch that waits for it has no owner.
#[derive(Debug)]
struct Abandoning<T>(T);

impl<Plain: Transport> Connector<Plain> for Abandoning<()> {
    type Out = Abandoning<Plain>;

    fn connect(
        &self,
        _: &ConnectionDetails<'_>,
        plain: Option<Plain>,
    ) -> Result<Option<Self::Out>, Error> {
        Ok(plain.map(Abandoning))
    }
}

impl<Plain: Transport> Transport for Abandoning<Plain> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.0.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.0.transmit_output(amount, timeout)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        let mut left = *timeout.after;
        loop {
            let part = WatchThread::may_block(left).ok_or(Error::Timeout(timeout.reason))?;
            let after = if part < left {
                part.into()
            } else {
                timeout.after
            };
            match self.0.await_input(NextTimeout { after, ..timeout }) {
                Err(Error::Timeout(_)) if part < left => left -= part,
                answer => return answer,
            }
        }
    }

    fn is_open(&mut self) -> bool {
        self.0.is_open()
    }

    fn is_tls(&self) -> bool {
        self.0.is_tls()
    }
}

#[derive(Debug)]
struct TlsConnector(Arc<ClientConfig>);

impl<Plain: Transport> Connector<Plain> for TlsConnector {
    type Out = Either<Plain, TlsTransport<Plain>>;

    fn connect(
        &self,
        details: &ConnectionDetails<'_>,
        plain: Option<Plain>,
    ) -> Result<Option<Self::Out>, Error> {
        let plain = plain.ok_or(Error::ConnectionFailed)?;
        // A proxy may be spoken to without.
        if !details.needs_tls() {
            return Ok(Some(Either::A(plain)));
        }
        let host = details.uri.host().unwrap_or_default();
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned());
        let name = name.map_err(|_| Error::HostNotFound)?;
        let mut session = ClientConnection::new(self.0.clone(), name).map_err(io::Error::other)?;
        let mut socket = TransportAdapter::new(plain, details.current_time.clone());
        socket.set_timeout(details.timeout);
        session.complete_io(&mut socket)?;
        let config = details.config;
        Ok(Some(Either::B(TlsTransport {
            buffers: LazyBuffers::new(config.input_buffer_size(), config.output_buffer_size()),
            stream: StreamOwned::new(session, socket),
        })))
    }
}

struct TlsTransport<Plain: Transport> {
    buffers: LazyBuffers,
    stream: StreamOwned<ClientConnection, TransportAdapter<Plain>>,
}

impl<Plain: Transport> fmt::Debug for TlsTransport<Plain> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TLS over {:?}", self.stream.sock.get_ref())
    }
}

impl<Plain: Transport> Transport for TlsTransport<Plain> {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        self.stream.sock.set_timeout(timeout);
        Ok(self.stream.write_all(&self.buffers.output()[..amount])?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.stream.sock.set_timeout(timeout);
        let amount = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    fn is_open(&mut self) -> bool {
        self.stream.sock.get_mut().is_open()
    }

    fn is_tls(&self) -> bool {
        true
    }
}
