//! The API server's calls on Leases, each blocking and with a deadline.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{Api, ListParams, Patch, WatchEvent, WatchParams};
use serde_json::Value;
use tenure::Error;
use tenure::internals::{Span, WatchThread};

use crate::connection::{Connection, Session};
use crate::failure;
use crate::worker::Worker;

/// How long a call gets, where no TTL asks for less.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
/// A file system that does not answer must not hold up a pulse.
const PATIENCE_WITH_FILES: Duration = Duration::from_millis(200);
const PAGE: u32 = 500;

#[derive(Debug)]
pub(crate) struct Client {
    pub(crate) url: String,
    connection: Arc<Connection>,
    worker: Worker,
}

impl Client {
    pub(crate) fn connect(namespace: Option<String>, file: Option<&Path>) -> Result<Self, Error> {
        let worker = Worker::start()?;
        let connection = Connection::new(namespace, file, worker.handle.clone())?;
        Ok(Self {
            url: format!("k8s://{}", connection.namespace),
            connection: Arc::new(connection),
            worker,
        })
    }

    /// `None` if the Lease is not as the request assumed.
    fn call<T: Send + 'static, F: Future<Output = kube::Result<T>> + Send + 'static>(
        &self,
        patience: Duration,
        request: impl Fn(Api<Lease>) -> F,
    ) -> Result<Option<T>, Error> {
        let connection = self.connection.clone();
        let reload = async { tokio::task::spawn_blocking(move || connection.reload()).await };
        self.worker.finish(PATIENCE_WITH_FILES, reload);
        let mut may_log_in_again = true;
        loop {
            let session = self.connection.session(patience)?;
            let error = match self
                .worker
                .finish(patience, request(session.leases.clone()))
            {
                Some(Ok(reply)) => return Ok(Some(reply)),
                Some(Err(error)) if failure::is_conflict(&error) => return Ok(None),
                Some(Err(error)) => error,
                None => {
                    self.connection.discard();
                    let (peer, patience) = (&session.peer, Span(patience));
                    let why = format!("{peer} did not answer within {patience}");
                    return Err(Error::unverified(why));
                }
            };
            let has_another = failure::is_unauthorized(&error) && session.forget_credential();
            if !(has_another && std::mem::take(&mut may_log_in_again)) {
                self.connection.discard();
                return Err(session.peer.explain(&error));
            }
        }
    }

    pub(crate) fn get(&self, name: &str, patience: Duration) -> Result<Option<Lease>, Error> {
        self.call(patience, |leases| {
            let name = name.to_owned();
            async move { leases.get(&name).await }
        })
    }

    pub(crate) fn create(&self, lease: Value) -> Result<Option<Lease>, Error> {
        self.call(PATIENCE, |leases| {
            let lease = serde_json::from_value(lease.clone()).map_err(kube::Error::SerdeError);
            async move { leases.create(&Default::default(), &lease?).await }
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
        self.call(patience, |leases| {
            let (name, patch) = (name.to_owned(), Patch::Merge(changes.clone()));
            async move { leases.patch(&name, &Default::default(), &patch).await }
        })
    }

    pub(crate) fn list(&self) -> Result<Vec<Lease>, Error> {
        let (mut all, mut next) = (Vec::new(), ListParams::default().limit(PAGE));
        loop {
            let page = self.call(PATIENCE, |leases| {
                let page = next.clone();
                async move { leases.list(&page).await }
            })?;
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
        let Ok(Session { leases, .. }) = self.connection.session(PATIENCE) else {
            return false;
        };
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
            Ok::<_, kube::Error>(false)
        };
        matches!(
            self.worker.finish(WatchThread::LONGEST, watch),
            Some(Ok(true))
        )
    }
}
