//! The API server's calls on Leases, each blocking and with a deadline.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{
    Api, DeleteParams, ListParams, Patch, PatchParams, Preconditions, WatchEvent, WatchParams,
};
use serde_json::Value;
use tenure::Error;
use tenure::internals::Span;

use crate::connection::{Connection, Session};
use crate::failure;
use crate::worker::Worker;

/// How long a call gets, where no TTL asks for less.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
/// A file system that does not answer must not hold up a pulse.
const PATIENCE_WITH_FILES: Duration = Duration::from_millis(200);
const PAGE: u32 = 500;

/// What a watch reports.
pub(crate) enum Change {
    Listening,
    Written(Lease),
    Deleted(Lease),
}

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

    pub(crate) fn create(
        &self,
        name: &str,
        mut lease: Value,
        patience: Duration,
    ) -> Result<Option<Lease>, Error> {
        lease["metadata"]["name"] = name.into();
        self.call(patience, |leases| {
            let lease = serde_json::from_value(lease.clone()).map_err(kube::Error::SerdeError);
            async move { leases.create(&Default::default(), &lease?).await }
        })
    }

    /// Changes only the fields in `changes`. A `resourceVersion` among them is a condition.
    pub(crate) fn patch(
        &self,
        name: &str,
        changes: &Value,
        patience: Duration,
    ) -> Result<Option<Lease>, Error> {
        self.call(patience, |leases| {
            let (name, patch) = (name.to_owned(), Patch::Merge(changes.clone()));
            async move { leases.patch(&name, &Default::default(), &patch).await }
        })
    }

    /// The Lease as it would be if the writer `manager` made these changes.
    pub(crate) fn rehearse(
        &self,
        name: &str,
        changes: &Value,
        manager: &str,
    ) -> Result<Option<Lease>, Error> {
        self.call(PATIENCE, |leases| {
            let (name, patch) = (name.to_owned(), Patch::Merge(changes.clone()));
            let how = PatchParams::apply(manager).dry_run();
            async move { leases.patch(&name, &how, &patch).await }
        })
    }

    /// Deletes the Lease if it still has `version`, and says whether it had.
    pub(crate) fn delete(&self, name: &str, version: &str) -> Result<bool, Error> {
        let deleted = self.call(PATIENCE, |leases| {
            let only = DeleteParams::default().preconditions(Preconditions {
                resource_version: Some(version.into()),
                uid: None,
            });
            let name = name.to_owned();
            async move { leases.delete(&name, &only).await }
        });
        Ok(deleted?.is_some())
    }

    pub(crate) fn list(&self, labels: Option<&str>) -> Result<Vec<Lease>, Error> {
        let (mut all, mut next) = (Vec::new(), ListParams::default().limit(PAGE));
        next.label_selector = labels.map(Into::into);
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

    /// Tells of one Lease, or of all, first as they are and then as they change. It ends after
    /// `limit`, when `tell` answers `false`, or when the watch breaks.
    pub(crate) fn watch(
        &self,
        name: Option<&str>,
        limit: Duration,
        mut tell: impl FnMut(Change) -> bool,
    ) {
        let (began, (sender, changes)) = (Instant::now(), mpsc::channel());
        let Ok(Session { leases, .. }) = self.connection.session(PATIENCE) else {
            return;
        };
        let only = WatchParams {
            field_selector: name.map(|name| format!("metadata.name={name}")),
            ..WatchParams::default()
        };
        let task = self.worker.handle.spawn(async move {
            // Over an older etcd, the server refuses a watch that does not begin at a version.
            let selection = ListParams {
                field_selector: only.field_selector.clone(),
                ..ListParams::default()
            };
            let listed = leases.list(&selection).await.ok()?;
            let since = listed.metadata.resource_version?;
            let mut events = Box::pin(leases.watch(&only, &since).await.ok()?);
            sender.send(Change::Listening).ok()?;
            for lease in listed.items {
                sender.send(Change::Written(lease)).ok()?;
            }
            loop {
                let change = match events.try_next().await.ok()?? {
                    WatchEvent::Added(it) | WatchEvent::Modified(it) => Change::Written(it),
                    WatchEvent::Deleted(it) => Change::Deleted(it),
                    WatchEvent::Bookmark(_) => continue,
                    WatchEvent::Error(_) => return Some(()),
                };
                sender.send(change).ok()?;
            }
        });
        while let Some(left) = limit.checked_sub(began.elapsed())
            && changes.recv_timeout(left).is_ok_and(&mut tell)
        {}
        task.abort();
    }
}
