//! `--notify`: tells systemd that the run is ready, what it is doing, and that a standby lives.

use std::io;
#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

const ALIVE: &str = "WATCHDOG=1\n";

/// The service manager's socket. Without one, nothing is sent.
#[derive(Clone, Default)]
pub struct Notifier(Option<SocketAddr>);

impl Notifier {
    /// `NOTIFY_SOCKET` may be unset, as when the unit's command line is tried in a shell.
    pub fn from_env() -> io::Result<Self> {
        let name = std::env::var_os("NOTIFY_SOCKET").filter(|name| !name.is_empty());
        let address = name.map(|name| match name.as_bytes() {
            #[cfg(target_os = "linux")]
            [b'@', name @ ..] => SocketAddr::from_abstract_name(name),
            _ => SocketAddr::from_pathname(&name),
        });
        address.transpose().map(Self)
    }

    /// Says that the run is ready, with the first line of `status`.
    pub fn ready(&self, status: &str) -> io::Result<()> {
        let status = status.lines().next().unwrap_or_default();
        self.send(&format!("READY=1\nSTATUS={status}\n"))
    }

    /// Answers `WatchdogSec=` in the command's place, until the result is dropped.
    pub fn keep_alive(&self) -> Option<KeepAlive> {
        let number = |name| std::env::var(name).ok()?.trim().parse::<u64>().ok();
        let is_ours = number("WATCHDOG_PID").is_none_or(|pid| pid == u64::from(std::process::id()));
        let limit = number("WATCHDOG_USEC").filter(|it| *it > 0 && is_ours && self.0.is_some())?;
        let (notifier, (until_dropped, dropped)) = (self.clone(), mpsc::channel());
        let answer = move || {
            let period = Duration::from_micros(limit) / 3;
            // A socket that cannot be reached is reported by `ready`.
            let _ = notifier.send(ALIVE);
            while dropped.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                let _ = notifier.send(ALIVE);
            }
        };
        std::thread::Builder::new().spawn(answer).ok()?;
        Some(KeepAlive {
            notifier: self.clone(),
            _until_dropped: until_dropped,
        })
    }

    /// Not the crate sd-notify: it waits while the socket is full, and knows no abstract names.
    fn send(&self, message: &str) -> io::Result<()> {
        let Some(address) = &self.0 else {
            return Ok(());
        };
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        socket.send_to_addr(message.as_bytes(), address).map(drop)
    }
}

/// See [`Notifier::keep_alive`].
pub struct KeepAlive {
    notifier: Notifier,
    _until_dropped: mpsc::Sender<()>,
}

impl Drop for KeepAlive {
    /// Once more, so that the command has the whole time for its first answer.
    fn drop(&mut self) {
        let _ = self.notifier.send(ALIVE);
    }
}
