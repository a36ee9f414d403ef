//! Signals as input to an event loop.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::thread::JoinHandle;

use libc::{
    SIGABRT, SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGIO, SIGPROF, SIGQUIT, SIGTERM, SIGTSTP,
    SIGTTIN, SIGTTOU, SIGURG, SIGUSR1, SIGUSR2, SIGVTALRM, SIGWINCH,
};

use crate::os::{self, Disposition, Signal, SignalSet};

/// The signals that end a standby. It has no command yet that others could be meant for.
const ENDING: [Signal; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// The signals that the wrapper passes on: all but those about its own faults, children and I/O.
fn forwarded() -> impl Iterator<Item = Signal> {
    let others = [
        SIGABRT, SIGALRM, SIGCONT, SIGIO, SIGPROF, SIGTSTP, SIGURG, SIGUSR1, SIGUSR2, SIGVTALRM,
        SIGWINCH,
    ];
    ENDING
        .into_iter()
        .chain(others)
        .chain(os::further_signals())
}

/// The signal state that tenure was started with, which is the command's due.
#[derive(Clone, Copy)]
pub struct Inherited {
    mask: SignalSet,
    ignores_children: bool,
}

impl Inherited {
    /// Blocks every signal, and makes sure that children can be waited for.
    pub fn set_aside() -> Self {
        let mask = SignalSet::all().block_only();
        Self {
            mask,
            ignores_children: os::set_disposition(SIGCHLD, Disposition::Default),
        }
    }

    /// Puts the state back in the process that is about to become the command.
    pub fn restore(&self) {
        let pending = SignalSet::pending();
        for stale in
            forwarded().filter(|signal| pending.contains(*signal) && !ENDING.contains(signal))
        {
            // It came to the process group while we stood by. Ignoring a signal discards it.
            if !os::set_disposition(stale, Disposition::Ignore) {
                os::set_disposition(stale, Disposition::Default);
            }
        }
        if self.ignores_children {
            os::set_disposition(SIGCHLD, Disposition::Ignore);
        }
        self.mask.block_only();
    }
}

/// One signal that arrived.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arrival {
    pub signal: Signal,
    pub from_kernel: bool,
}

/// Where signals with [`Disposition::Note`] arrive. A process has one.
pub struct SignalQueue {
    reader: UnixStream,
    writer: &'static UnixStream,
}

impl SignalQueue {
    /// Opens the signal queue, with SIGCHLD coming to it.
    pub fn open() -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        let writer: &'static UnixStream = Box::leak(Box::new(writer));
        os::note_signals_on(writer.as_fd());
        os::set_disposition(SIGCHLD, Disposition::Note);
        Ok(Self { reader, writer })
    }

    pub fn lend(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }

    pub fn waker(&self) -> Waker {
        Waker(self.writer)
    }

    /// The signals that have arrived since the last call.
    pub fn take(&self) -> Vec<Arrival> {
        let mut notes = Vec::new();
        // Ends with `WouldBlock`, and keeps what it read.
        let _ = (&self.reader).read_to_end(&mut notes);
        let arrivals = notes.chunks_exact(2).map(|note| Arrival {
            signal: note[0].into(),
            from_kernel: note[1] == 1,
        });
        arrivals.filter(|arrival| arrival.signal != 0).collect()
    }
}

/// Lets another thread make the [`SignalQueue`] readable.
#[derive(Clone, Copy)]
pub struct Waker(&'static UnixStream);

impl Waker {
    pub fn wake(mut self) {
        // A full socket is readable already.
        let _ = self.0.write(&[0, 0]);
    }
}

/// Has the forwarded signals come to the signal queue, and returns those of them that should end a standby.
pub fn catch_forwarded(inherited: Inherited) -> Vec<Signal> {
    let mut ending = Vec::new();
    for signal in forwarded() {
        let was_ignored = os::set_disposition(signal, Disposition::Note);
        if ENDING.contains(&signal) && !was_ignored && !inherited.mask.contains(signal) {
            ending.push(signal);
        }
    }
    // The wrapper stops when the command does, and not before.
    for signal in [SIGTTIN, SIGTTOU] {
        os::set_disposition(signal, Disposition::Ignore);
    }
    SignalSet::none().block_only();
    ending
}

/// Whether this process ignores a signal, which it must have blocked.
pub fn is_ignored(signal: Signal) -> bool {
    let was_ignored = os::set_disposition(signal, Disposition::Ignore);
    if !was_ignored {
        os::set_disposition(signal, Disposition::Default);
    }
    was_ignored
}

/// Lets a noted signal do to this process what it does by default: stop it, or end it.
pub fn take_default_action(signal: Signal) {
    let was_ignored = os::set_disposition(signal, Disposition::Default);
    os::kill(rustix::process::getpid(), signal);
    os::set_disposition(
        signal,
        if was_ignored {
            Disposition::Ignore
        } else {
            Disposition::Note
        },
    );
}

/// Starts a thread to which no signal is delivered, nor to the threads that it starts.
pub fn spawn_without_signals(work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let before = SignalSet::all().block_only();
    let thread = std::thread::Builder::new().spawn(work);
    before.block_only();
    thread
}
