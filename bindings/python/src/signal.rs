//! Lets Python wait for news: on its own thread, with `poll`, or with an event loop.

use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Wake, Waker};
use std::time::Duration;

use pyo3::prelude::*;
use tenure::internals::locked;

use crate::process_bound::ProcessBound;

/// Says that something is worth asking again. It stays raised until it is reset.
#[pyclass(frozen, module = "tenure._native")]
pub struct Signal(ProcessBound<Arc<Flag>>);

/// A bell, and the number with which to ring it.
type Ringing = (Arc<Sockets>, u64);

#[derive(Default)]
pub struct Flag {
    /// Whether it is raised, and whom to tell when it is.
    state: Mutex<(bool, Option<Ringing>)>,
    raised: Condvar,
}

impl Flag {
    pub fn raise(&self) {
        let mut state = locked(&self.state);
        state.0 = true;
        let bell = state.1.take();
        drop(state);
        bell.map_or_else(
            || self.raised.notify_all(),
            |(bell, number)| bell.ring(number),
        );
    }

    /// Call it before looking for news.
    pub fn reset(self: &Arc<Self>) -> Waker {
        locked(&self.state).0 = false;
        self.clone().into()
    }
}

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.raise();
    }
}

impl Signal {
    pub fn of(flag: &Arc<Flag>) -> Self {
        Self(ProcessBound::new(flag.clone()))
    }
}

#[pymethods]
impl Signal {
    /// Blocks this thread for so many seconds at most, and says whether it is raised.
    fn wait(&self, py: Python<'_>, seconds: f64) -> bool {
        let limit = Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let wait = |flag: &Arc<Flag>| {
            let waited = flag
                .raised
                .wait_timeout_while(locked(&flag.state), limit, |it| !it.0);
            waited.is_ok_and(|(state, _)| state.0)
        };
        py.detach(|| self.0.get().is_none_or(wait))
    }

    fn reset(&self) {
        self.0.get().map(Flag::reset);
    }

    /// Has the bell ring with this number, once, when it is raised.
    fn ring(&self, bell: &Bell, number: u64) {
        let Some(flag) = self.0.get() else {
            return bell.0.ring(number);
        };
        let mut state = locked(&flag.state);
        match state.0 {
            true => bell.0.ring(number),
            false => state.1 = Some((bell.0.clone(), number)),
        }
    }
}

/// One descriptor for any number of signals. It is readable while numbers have rung.
#[pyclass(frozen, module = "tenure._native")]
pub struct Bell(Arc<Sockets>);

struct Sockets {
    reader: UnixStream,
    writer: UnixStream,
    rung: Mutex<Vec<u64>>,
}

impl Sockets {
    fn ring(&self, number: u64) {
        let mut rung = locked(&self.rung);
        rung.push(number);
        if rung.len() == 1 {
            let _ = (&self.writer).write(b"!");
        }
    }
}

#[pymethods]
impl Bell {
    #[new]
    fn new() -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        Ok(Self(Arc::new(Sockets {
            reader,
            writer,
            rung: Mutex::default(),
        })))
    }

    fn fileno(&self) -> RawFd {
        self.0.reader.as_raw_fd()
    }

    /// The numbers that have rung since the last call, in that order.
    fn take(&self) -> Vec<u64> {
        let mut rung = locked(&self.0.rung);
        let _ = (&self.0.reader).read(&mut [0]);
        std::mem::take(&mut rung)
    }
}
