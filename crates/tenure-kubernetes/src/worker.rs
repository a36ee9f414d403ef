//! A runtime of our own, so that the caller may have another or none.
//!
//! tokio panics when it cannot start a thread. So it starts none, and nothing here may use `spawn_blocking`.

use std::sync::mpsc;

use std::time::Duration;

use tenure::Error;
use tenure::internals::spawn;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

#[derive(Debug)]
pub(crate) struct Worker {
    pub(crate) handle: Handle,
    /// Dropping it ends the runtime.
    _alive: oneshot::Sender<()>,
}

impl Worker {
    pub(crate) fn start() -> Result<Self, Error> {
        let ((_alive, ended), (sender, started)) = (oneshot::channel(), mpsc::channel());
        let run = move || match Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                let _ = sender.send(Ok(runtime.handle().clone()));
                let _ = runtime.block_on(ended);
            }
            Err(why) => drop(sender.send(Err(why))),
        };
        let handle = spawn("tenure-request", run)
            .and_then(|()| started.recv().map_err(std::io::Error::other)?)
            .map_err(|why| Error::unverified(format!("no thread for requests: {why}")))?;
        Ok(Self { handle, _alive })
    }

    /// Blocks until the work is done, or abandons it after `patience`.
    pub(crate) fn finish<T: Send + 'static>(
        &self,
        patience: Duration,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let (sender, result) = mpsc::channel();
        let task = self
            .handle
            .spawn(async move { drop(sender.send(work.await)) });
        let result = result.recv_timeout(patience).ok();
        task.abort();
        result
    }
}

/// Waits for work that may block for `patience` at most. A process that has run out of threads does it at once.
pub(crate) fn attend(patience: Duration, work: impl FnOnce() + Clone + Send + 'static) {
    let ((running, ended), apart) = (mpsc::channel::<()>(), work.clone());
    let run = move || {
        apart();
        drop(running);
    };
    match spawn("tenure-request", run) {
        Ok(()) => drop(ended.recv_timeout(patience)),
        Err(_) => work(),
    }
}
