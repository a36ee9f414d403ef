//! A MinIO of one test's own. Its clients get their credentials as a container does.

use std::sync::{Arc, Mutex};

use rustix::process::Signal;
use tenure_system_tests::http_server::HttpServer;
use tenure_system_tests::minio::{BUCKET, Minio};

use super::credentials::issue;
use super::{Variables, variables_for};
use crate::fixture::Deployment;

struct OwnServer {
    minio: Minio,
    agent: HttpServer,
    issued: Arc<Mutex<[String; 3]>>,
}

impl Deployment for OwnServer {
    fn start() -> Self {
        let minio = Minio::start(None);
        let issued = Arc::new(Mutex::new(minio.temporary_credentials()));
        let current = issued.clone();
        let agent = HttpServer::start(move |_| issue(&current.lock().unwrap(), None));
        Self {
            minio,
            agent,
            issued,
        }
    }

    fn variables(&self) -> Variables {
        let mut variables = variables_for(&self.minio.url());
        let agent = format!("http://{}", self.agent.address());
        variables.push(("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.into()));
        variables.push(("TENURE_STORE", format!("s3://{BUCKET}/own").into()));
        variables
    }

    fn restart(&mut self) {
        self.minio.restart();
    }

    fn signal(&self, signal: Signal) {
        self.minio.server.signal(signal);
    }

    /// A session token is signed with the root's secret key, and ends with it.
    fn rotate_credentials(&mut self) {
        let mut issued = self.issued.lock().unwrap();
        self.minio.keys.1.push('x');
        self.minio.restart();
        *issued = self.minio.temporary_credentials();
    }
}

outage_conformance!(OwnServer);
