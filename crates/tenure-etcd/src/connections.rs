//! The pool of connections, made anew when it may be dead or the certificates have been replaced.

use std::sync::Mutex;

use tenure::Error;
use ureq::Agent;
use ureq::tls::TlsConfig;
use ureq::unversioned::transport::DefaultConnector;

use crate::credentials::{Credentials, TlsFiles};
use crate::lock::locked;
use crate::resolver::CachingResolver;

#[derive(Debug)]
pub(crate) struct Connections {
    /// `None` without TLS.
    credentials: Option<Credentials>,
    resolver: CachingResolver,
    pool: Mutex<Pool>,
}

#[derive(Debug, Default)]
struct Pool {
    /// The last files that were usable.
    files: TlsFiles,
    tls: TlsConfig,
    agent: Option<Agent>,
}

impl Connections {
    pub(crate) fn new(credentials: Option<Credentials>) -> Result<Self, Error> {
        let mut pool = Pool::default();
        if let Some(credentials) = &credentials {
            pool.files = credentials.read_tls_files()?;
            pool.tls = pool.files.config()?;
        }
        Ok(Self {
            credentials,
            resolver: CachingResolver::default(),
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
            (pool.files, pool.tls, pool.agent) = (files, tls, None);
        }
        let Pool { tls, agent, .. } = &mut *pool;
        agent.get_or_insert_with(|| self.new_agent(tls)).clone()
    }

    /// Makes the next request use a new connection.
    pub(crate) fn discard(&self) {
        locked(&self.pool).agent = None;
    }

    fn new_agent(&self, tls: &TlsConfig) -> Agent {
        // Credentials go to the endpoints that were named, and nowhere else.
        let config = Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .tls_config(tls.clone())
            .input_buffer_size(16 << 10)
            .output_buffer_size(16 << 10)
            .http_status_as_error(false);
        let (connector, resolver) = (DefaultConnector::default(), self.resolver.clone());
        Agent::with_parts(config.build(), connector, resolver)
    }
}
