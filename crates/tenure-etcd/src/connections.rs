//! The pool of connections, made anew when it may be dead or the certificates have been replaced.

use std::sync::{Arc, Mutex};

use rustls::ClientConfig;
use tenure::Error;
use tenure::internals::locked;
use tenure_network::http;
use tenure_network::resolver::Resolver;
use tenure_network::tls::Tls;
use ureq::Agent;

use crate::credentials::Credentials;

#[derive(Debug)]
pub(crate) struct Connections {
    /// `None` without TLS.
    credentials: Option<Credentials>,
    names: Resolver,
    pool: Mutex<Pool>,
}

#[derive(Debug, Default)]
struct Pool {
    /// The last files that were usable.
    files: Tls,
    tls: Option<Arc<ClientConfig>>,
    agent: Option<Agent>,
}

impl Connections {
    pub(crate) fn new(credentials: Option<Credentials>) -> Result<Self, Error> {
        let mut pool = Pool::default();
        if let Some(credentials) = &credentials {
            pool.files = credentials.read_tls_files()?;
            pool.tls = Some(pool.files.config().map_err(Error::denied)?.into());
        }
        Ok(Self {
            credentials,
            names: Resolver::default(),
            pool: Mutex::new(pool),
        })
    }

    /// Files that are missing or do not fit, as halfway through their replacement, change nothing.
    pub(crate) fn agent(&self) -> Agent {
        let files = self.credentials.as_ref().map(Credentials::read_tls_files);
        let mut pool = locked(&self.pool);
        if let Some(Ok(files)) = files
            && files != pool.files
            && let Ok(tls) = files.config()
        {
            (pool.files, pool.tls, pool.agent) = (files, Some(tls.into()), None);
        }
        let Pool { tls, agent, .. } = &mut *pool;
        let make = || self.new_agent(tls.clone());
        agent.get_or_insert_with(make).clone()
    }

    /// Makes the next request use a new connection.
    pub(crate) fn discard(&self) {
        locked(&self.pool).agent = None;
    }

    fn new_agent(&self, tls: Option<Arc<ClientConfig>>) -> Agent {
        // Credentials go to the endpoints that were named, and nowhere else.
        let config = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            // Enough for all of a store's workers.
            .max_idle_connections(16)
            .max_idle_connections_per_host(16)
            .input_buffer_size(16 << 10)
            .output_buffer_size(16 << 10)
            .http_status_as_error(false)
            .build();
        http::agent(config, &self.names, tls)
    }
}
