//! The threads that `hold` hears from. Each may block for ever, so none is waited for.

use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Once};
use std::thread;
use std::time::Duration;

use rustix::fs::{FileType, fstat};
use rustix::process::getppid;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use tenure::internals::{Work, give_up_when_overdue};
use tenure::{Error, Event, PulsedLease, Stop};

use crate::exit::Failure;

const PARENT_POLL: Duration = Duration::from_millis(50);
const MAX_LINE_BYTES: u64 = 4096;

/// Something that happened.
pub enum Input {
    Lease(Event),
    AskedToStop(&'static str),
    /// The caller says that its work has succeeded.
    Succeeded,
    /// What came of recording that.
    Recorded(Result<(), Error>),
    /// The caller has finished.
    Done,
    Released(Result<(), Error>),
}

/// A file or `/dev/null` ends at once, so the role would be gone as soon as it was announced.
pub fn require_caller() -> Result<(), Failure> {
    let kind = fstat(io::stdin()).map(|it| FileType::from_raw_mode(it.st_mode));
    match io::stdin().is_terminal() || matches!(kind, Ok(FileType::Fifo | FileType::Socket)) {
        true => Ok(()),
        false => Err(Failure::usage(
            "hold keeps the role until its stdin closes, so that must be a pipe, a socket or a terminal. \
             A script's `&` gives it /dev/null: start it as a coprocess, or use `tenure run ROLE -- COMMAND`",
        )),
    }
}

pub fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), Failure> {
    let spawned = thread::Builder::new().spawn(work).map(drop);
    spawned.map_err(|error| Failure::io(format!("cannot start a thread: {error}")))
}

#[derive(Clone)]
pub struct Sources {
    pub inputs: Sender<Input>,
    /// Ends the wait, while there is one.
    pub stop: Stop,
    has_role: Arc<AtomicBool>,
    reads_stdin: Arc<Once>,
}

impl Sources {
    pub fn new(inputs: Sender<Input>) -> Self {
        Self {
            inputs,
            stop: Stop::new(),
            has_role: Arc::default(),
            reads_stdin: Arc::new(Once::new()),
        }
    }

    /// The input comes first, so that the request is not taken for one from `tenure stop`.
    fn end(&self, input: Input) {
        let _ = self.inputs.send(input);
        self.stop.request();
    }

    /// A signal from the caller ends the hold. One from elsewhere, such as systemd or Ctrl-C, has
    /// probably reached the caller too, which needs its role while it shuts down.
    pub fn listen_to_signals(&self) -> Result<(), Failure> {
        let signals = SignalsInfo::<WithOrigin>::new([SIGINT, SIGTERM]);
        let mut signals =
            signals.map_err(|why| Failure::io(format!("cannot catch signals: {why}")))?;
        let (caller, own) = (getppid().map(|parent| parent.as_raw_pid()), self.clone());
        let listen = move || {
            for origin in signals.forever() {
                let is_callers = origin.process.is_some_and(|it| Some(it.pid) == caller);
                own.end(match is_callers || io::stdin().is_terminal() {
                    true => Input::Done,
                    false => Input::AskedToStop("tenure hold was told to end by a signal"),
                });
            }
        };
        spawn(listen)
    }

    /// The kernel's own signal for this would also come when the parent's starting thread ends.
    pub fn listen_to_parent(&self) -> Result<(), Failure> {
        let (parent, own) = (getppid(), self.clone());
        let listen = move || {
            while getppid() == parent {
                thread::sleep(PARENT_POLL);
            }
            own.end(Input::Done);
        };
        spawn(listen)
    }

    /// Only the first call does anything.
    pub fn listen_to_stdin(&self) {
        let own = self.clone();
        let listen = move || {
            let (mut stdin, mut line) = (io::stdin().lock(), Vec::new());
            while (&mut stdin)
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut line)
                .is_ok_and(|count| count > 0)
            {
                let text = String::from_utf8_lossy(&line);
                let is_success = text
                    .trim_start_matches('\u{feff}')
                    .trim()
                    .eq_ignore_ascii_case("succeeded");
                if is_success && own.has_role.load(SeqCst) {
                    let _ = own.inputs.send(Input::Succeeded);
                }
                line.clear();
            }
            own.end(Input::Done);
        };
        self.reads_stdin.call_once(|| {
            if spawn(listen).is_err() {
                self.end(Input::AskedToStop("tenure hold cannot watch its stdin"));
            }
        });
    }

    pub fn listen_to_lease(&self, lease: &PulsedLease) -> Result<(), Failure> {
        self.has_role.store(true, SeqCst);
        give_up_when_overdue(lease, Work::CanPause);
        let (events, inputs) = (lease.events(), self.inputs.clone());
        let input = |event| match event {
            Event::AskedToStop => Input::AskedToStop("`tenure stop` asks it to step down"),
            event => Input::Lease(event),
        };
        spawn(move || events.map(input).for_each(|input| drop(inputs.send(input))))
    }
}
