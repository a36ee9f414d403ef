use std::sync::{Arc, Mutex};

use crate::error::Error;
use crate::sys::termination;
use crate::sys::wakeup::{Wakeup, locked};

/// Asks a waiting claim to give up, or a daemon to stop. Clones share one request, which cannot be taken back.
///
/// ```
/// # use tenure::{Error, Role, Stop, Store};
/// # let directory = tempfile::tempdir()?;
/// # let (store, role) = (Store::directory(&directory)?, Role::new("backup")?);
/// let _holder = store.claim(&role).acquire()?;
/// let stop = Stop::new();
/// let claim = store.claim(&role).wait().stop_on(&stop);
/// let standby = std::thread::spawn(move || claim.acquire());
/// stop.request();
/// assert!(matches!(standby.join().unwrap(), Err(Error::Stopped)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Stop(Arc<Mutex<Request>>);

#[derive(Debug, Default)]
struct Request {
    made: bool,
    is_signalled: bool,
    waiters: Vec<Wakeup>,
}

impl Stop {
    /// A stop that has not been requested.
    pub fn new() -> Self {
        Self::default()
    }

    /// A stop that SIGTERM and SIGINT request, instead of ending the process.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the process is out of threads or descriptors.
    pub fn on_termination() -> Result<Self, Error> {
        let stop = Self::new();
        let own = stop.clone();
        termination::listen(move || own.request_by_signal())
            .map_err(|why| Error::unsupported(format!("cannot listen for signals: {why}")))?;
        Ok(stop)
    }

    /// Wakes and ends everything that waits under this stop. It takes a lock, so call it from a
    /// thread and not from a signal handler.
    pub fn request(&self) {
        let mut request = locked(&self.0);
        request.made = true;
        request.waiters.drain(..).for_each(|wakeup| wakeup.wake());
    }

    /// The same, for which the history names a signal as the cause.
    #[doc(hidden)]
    pub fn request_by_signal(&self) {
        locked(&self.0).is_signalled = true;
        self.request();
    }

    pub(crate) fn is_signalled(&self) -> bool {
        locked(&self.0).is_signalled
    }

    /// Whether [`Stop::request`] was called.
    pub fn is_requested(&self) -> bool {
        locked(&self.0).made
    }

    /// A wakeup that is triggered on request. Look at [`Stop::is_requested`] before each wait on it.
    pub(crate) fn wakeup(&self) -> Wakeup {
        let wakeup = Wakeup::default();
        let mut request = locked(&self.0);
        if request.waiters.len() == request.waiters.capacity() {
            request.waiters.retain(|wakeup| !wakeup.is_abandoned());
        }
        request.waiters.push(wakeup.clone());
        wakeup
    }
}
