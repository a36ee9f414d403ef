//! The API server's calls on Leases, each blocking and with a deadline.

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use futures_util::TryStreamExt;
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{Api, ListParams, Patch, WatchEvent, WatchParams};
use serde_json::Value;
use tenure::Error;
use tenure::internals::{Span, WatchThread};
use tokio::runtime::{Builder, Runtime};

use crate::{connection, failure};

/// How long a call gets, where no TTL asks for less.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
/// A credential plugin may have a login of its own to do.
const PATIENCE_TO_CONNECT: Duration = Duration::from_secs(30);
const PAGE: u32 = 500;

#[derive(Debug)]
pub(crate) struct Client {
    pub(crate) url: String,
    server: String,
    leases: Api<Lease>,
    worker: Worker,
}

/// A runtime of our own, so that the caller may have another or none.
#[derive(Debug)]
struct Worker(Option<Runtime>);

impl Worker {
    /// The wait is timed here as well, since a credential plugin blocks the runtime's thread.
    fn finish<T: Send + 'static>(
        &self,
        patience: Duration,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let (sender, result) = mpsc::channel();
        let work = async move { drop(sender.send(work.await)) };
        let task = self.0.as_ref()?.spawn(work);
        let result = result.recv_timeout(patience).ok();
        task.abort();
        result
    }
}

/// Dropping a runtime plainly panics inside another.
impl Drop for Worker {
    fn drop(&mut self) {
        self.0
            .take()
            .into_iter()
            .for_each(Runtime::shutdown_background);
    }
}

impl Client {
    pub(crate) fn connect(namespace: Option<String>, file: Option<&Path>) -> Result<Self, Error> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build();
        let runtime = runtime.map_err(|why| Error::unverified(format!("no runtime: {why}")))?;
        let (worker, file) = (Worker(Some(runtime)), file.map(Path::to_owned));
        let connected = worker.finish(PATIENCE_TO_CONNECT, async {
            let config = connection::configure(file).await?;
            let host = config.cluster_url.host().unwrap_or_default();
            let server = format!("the API server at {host}");
            let namespace = namespace.unwrap_or_else(|| config.default_namespace.clone());
            let client = config.try_into();
            let client = client.map_err(|error| failure::explain(&error, &server))?;
            Ok::<_, Error>((Api::namespaced(client, &namespace), namespace, server))
        });
        let stuck = || Error::unverified("the kubeconfig's credential plugin does not answer");
        let (leases, namespace, server) = connected.ok_or_else(stuck)??;
        Ok(Self {
            url: format!("k8s://{namespace}"),
            server,
            leases,
            worker,
        })
    }

    /// `None` if the Lease is not as the request assumed.
    fn call<T: Send + 'static>(
        &self,
        patience: Duration,
        request: impl Future<Output = kube::Result<T>> + Send + 'static,
    ) -> Result<Option<T>, Error> {
        let server = &self.server;
        match self.worker.finish(patience, request) {
            Some(Ok(reply)) => Ok(Some(reply)),
            Some(Err(error)) if failure::is_conflict(&error) => Ok(None),
            Some(Err(error)) => Err(failure::explain(&error, server)),
            None => Err(Error::unverified(format!(
                "{server} did not answer within {}",
                Span(patience)
            ))),
        }
    }

    pub(crate) fn get(&self, name: &str, patience: Duration) -> Result<Option<Lease>, Error> {
        let (leases, name) = (self.leases.clone(), name.to_owned());
        self.call(patience, async move { leases.get(&name).await })
    }

    pub(crate) fn create(&self, lease: Value) -> Result<Option<Lease>, Error> {
        let leases = self.leases.clone();
        self.call(PATIENCE, async move {
            let lease = serde_json::from_value(lease).map_err(kube::Error::SerdeError)?;
            leases.create(&Default::default(), &lease).await
        })
    }

    /// Changes only the fields in `changes`, and only if the Lease still has `version`.
    pub(crate) fn patch(
        &self,
        (name, version): (&str, &str),
        mut changes: Value,
        patience: Duration,
    ) -> Result<Option<Lease>, Error> {
        changes["metadata"]["resourceVersion"] = version.into();
        let (leases, name) = (self.leases.clone(), name.to_owned());
        self.call(patience, async move {
            leases
                .patch(&name, &Default::default(), &Patch::Merge(changes))
                .await
        })
    }

    pub(crate) fn list(&self) -> Result<Vec<Lease>, Error> {
        let (mut all, mut next) = (Vec::new(), ListParams::default().limit(PAGE));
        loop {
            let (leases, page) = (self.leases.clone(), next.clone());
            let page = self.call(PATIENCE, async move { leases.list(&page).await })?;
            let page = page.ok_or_else(|| Error::unverified("the Leases could not be listed"))?;
            all.extend(page.items);
            next.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if next.continue_token.is_none() {
                return Ok(all);
            }
        }
    }

    /// Blocks until the Lease is seen as `is_news`, or deleted, which is `true`, or the watch ends.
    pub(crate) fn await_change(
        &self,
        (name, version): (&str, String),
        is_news: impl Fn(&Lease) -> bool + Send + 'static,
    ) -> bool {
        let leases = self.leases.clone();
        let only = WatchParams::default().fields(&format!("metadata.name={name}"));
        let watch = async move {
            let mut events = Box::pin(leases.watch(&only, &version).await?);
            while let Some(event) = events.try_next().await? {
                match event {
                    WatchEvent::Added(it) | WatchEvent::Modified(it) if !is_news(&it) => {}
                    WatchEvent::Bookmark(_) => {}
                    WatchEvent::Error(_) => break,
                    _ => return Ok(true),
                }
            }
            Ok(false)
        };
        matches!(self.call(WatchThread::LONGEST, watch), Ok(Some(true)))
    }
}
