//! The API server's calls on Leases, each blocking and with a deadline.

use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{
    Api, DeleteParams, ListParams, Patch, PatchParams, Preconditions, WatchEvent, WatchParams,
};
use serde_json::Value;
use tenure::Error;
use tenure::internals::Span;
use tenure_network::limits::Paging;

use crate::connection::{Connection, Session};
use crate::failure::{self, Peer};
use crate::transport::Throttled;
use crate::worker::{self, Worker};

/// How long a call gets, where no TTL asks for less.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
/// A file system that does not answer must not hold up a pulse.
const PATIENCE_WITH_FILES: Duration = Duration::from_millis(200);
/// After a 429 that names no time. It doubles with each.
const FIRST_PAUSE: Duration = Duration::from_millis(100);

/// What a Lease in a listing counts for, beside its record.
const LISTED_BYTES: usize = 300;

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
            url: format!("k8s://{}", connection.namespace()),
            connection: Arc::new(connection),
            worker,
        })
    }

    /// The server's answer, whatever that is, and who gave it.
    fn ask<T: Send + 'static, F: Future<Output = kube::Result<T>> + Send + 'static>(
        &self,
        patience: Duration,
        request: impl Fn(Api<Lease>) -> F,
    ) -> Result<(kube::Result<T>, Peer), Error> {
        let connection = self.connection.clone();
        worker::attend(PATIENCE_WITH_FILES, move || _ = connection.reload());
        let mut session = self.connection.session(patience)?;
        let (mut deadline, mut pause) = (Instant::now() + patience, FIRST_PAUSE);
        let mut may_log_in_again = true;
        loop {
            let left = || deadline.saturating_duration_since(Instant::now());
            let Some(answer) = self.worker.finish(left(), request(session.leases.clone())) else {
                self.connection.discard();
                let (peer, patience) = (&session.peer, Span(patience));
                let why = format!("{peer} did not answer within {patience}");
                return Err(Error::unverified(why));
            };
            let error = answer.as_ref().err();
            if let Some(throttled) = error.and_then(failure::cause::<Throttled>) {
                let wait = throttled.retry_after.unwrap_or_default().max(pause);
                // Giving up early would only bring the caller's next request sooner.
                thread::sleep(wait.min(left()));
                pause = (pause * 2).min(Duration::from_secs(1));
                if !left().is_zero() {
                    continue;
                }
            } else if error.is_some_and(failure::is_unauthorized)
                && session.forget_credential()
                && std::mem::take(&mut may_log_in_again)
            {
                session = self.connection.session(patience)?;
                deadline = Instant::now() + patience;
                continue;
            }
            return Ok((answer, session.peer));
        }
    }

    fn failed(&self, error: &kube::Error, peer: &Peer) -> Error {
        self.connection.discard();
        peer.explain(error)
    }

    /// `None` if the Lease is not as the request assumed.
    fn call<T: Send + 'static, F: Future<Output = kube::Result<T>> + Send + 'static>(
        &self,
        patience: Duration,
        request: impl Fn(Api<Lease>) -> F,
    ) -> Result<Option<T>, Error> {
        match self.ask(patience, request)? {
            (Ok(reply), _) => Ok(Some(reply)),
            (Err(error), _) if failure::is_conflict(&error) => Ok(None),
            (Err(error), peer) => Err(self.failed(&error, &peer)),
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
        // In a patch, null takes an annotation away.
        if let Some(annotations) = lease["metadata"]["annotations"].as_object_mut() {
            annotations.retain(|_, value| !value.is_null());
        }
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

    /// What `keep` makes of each Lease. It also says how many bytes that has.
    pub(crate) fn list<T>(
        &self,
        labels: Option<&str>,
        keep: impl Fn(&Lease) -> Option<(T, usize)>,
    ) -> Result<Vec<T>, Error> {
        let (mut all, mut next, mut paging) =
            (Vec::new(), ListParams::default(), Paging::default());
        next.label_selector = labels.map(Into::into);
        loop {
            next.limit = Some(paging.size());
            let (answer, peer) = self.ask(PATIENCE, |leases| {
                let page = next.clone();
                async move { leases.list(&page).await }
            })?;
            let page = match answer {
                Ok(page) => page,
                Err(error) if failure::is_too_large(&error) && paging.shrink() => continue,
                Err(error) if failure::is_gone(&error) && paging.restart() => {
                    (all, next.continue_token) = (Vec::new(), None);
                    continue;
                }
                Err(error) => return Err(self.failed(&error, &peer)),
            };
            let (kept, sizes): (Vec<T>, Vec<usize>) = page.items.iter().filter_map(&keep).unzip();
            let bytes = sizes.iter().sum::<usize>() + page.items.len() * LISTED_BYTES;
            paging.count(bytes).map_err(|why| {
                Error::denied(format!(
                    "{peer} {why}: name one role, or spread the roles over several namespaces"
                ))
            })?;
            all.extend(kept);
            match page.metadata.continue_.filter(|token| !token.is_empty()) {
                None => return Ok(all),
                token if token == next.continue_token => {
                    let why =
                        format!("{peer} lists one page for ever: check that it is Kubernetes");
                    return Err(Error::denied(why));
                }
                token => next.continue_token = token,
            }
        }
    }

    /// Tells of the changes of all Leases, or of one as it is and then as it changes. It ends after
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
                limit: only.field_selector.is_none().then_some(1),
                ..ListParams::default()
            };
            let listed = leases.list(&selection).await.ok()?;
            let since = listed.metadata.resource_version?;
            let mut events = Box::pin(leases.watch(&only, &since).await.ok()?);
            sender.send(Change::Listening).ok()?;
            for lease in listed
                .items
                .into_iter()
                .filter(|_| only.field_selector.is_some())
            {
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
        while let Some(left) = limit
            .checked_sub(began.elapsed())
            .and_then(tenure::internals::WatchThread::may_block)
            && changes
                .recv_timeout(left)
                .map_or_else(|it| it == mpsc::RecvTimeoutError::Timeout, &mut tell)
        {}
        task.abort();
    }
}
