//! `--notify`: tells systemd that the run is ready, and what it is doing.

use std::io;
#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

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
    ///
    /// Not the crate sd-notify: it waits while the socket is full, and knows no abstract names.
    pub fn ready(&self, status: &str) -> io::Result<()> {
        let Some(address) = &self.0 else {
            return Ok(());
        };
        let status = status.lines().next().unwrap_or_default();
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        let message = format!("READY=1\nSTATUS={status}\n");
        socket.send_to_addr(message.as_bytes(), address).map(drop)
    }
}
