//! A runtime of our own, so that the caller may have another or none.

use std::sync::mpsc;
use std::time::Duration;

use tenure::Error;
use tokio::runtime::{Builder, Handle, Runtime};

#[derive(Debug)]
pub(crate) struct Worker {
    pub(crate) handle: Handle,
    runtime: Option<Runtime>,
}

impl Worker {
    pub(crate) fn start() -> Result<Self, Error> {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(|why| Error::unverified(format!("no runtime: {why}")))?;
        Ok(Self {
            handle: runtime.handle().clone(),
            runtime: Some(runtime),
        })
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

/// Dropping a runtime plainly panics inside another.
impl Drop for Worker {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
