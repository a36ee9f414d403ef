//! What the processes of one `tenure run` tell each other about who belongs to its tenure.
//!
//! A mark needs no file and no inherited descriptor, and goes when its own descriptor is closed.
//! Processes go by the ids under which the system lists them.

use std::os::fd::OwnedFd;

use super::platform::{IS_PORTABLE, lineage};

/// Something that is said of a process.
#[derive(Clone, Copy, Debug)]
pub enum TreeMark {
    /// It is a daemon that the command left, so neither it nor its children may join the tenure.
    Left,
    /// It has joined the tenure, so it is no daemon, however it has detached itself.
    Joined,
    /// It is an orphan of the tree, on a system where its ancestors no longer show that.
    Orphan,
}

impl TreeMark {
    /// Marks a process for as long as the descriptor is open.
    pub fn set(self, token: &str, id: i32) -> Option<OwnedFd> {
        names::take(&self.name(token, id)?).ok()
    }

    /// Marks this process for as long as the descriptor is open.
    pub fn set_on_self(self, token: &str) -> Option<OwnedFd> {
        self.set(token, lineage().next()?)
    }

    /// Whether a process has this mark.
    pub fn is_set(self, token: &str, id: i32) -> bool {
        let name = self.name(token, id);
        name.is_some_and(|name| names::is_taken(&name).unwrap_or(false))
    }

    /// Whether this process or one of its ancestors has this mark.
    pub(crate) fn is_inherited(self, token: &str) -> bool {
        let is_used = IS_PORTABLE || !matches!(self, Self::Orphan);
        is_used && lineage().any(|id| self.is_set(token, id))
    }

    fn name(self, token: &str, id: i32) -> Option<String> {
        // Every user can list these names, so they show only the end of the token.
        let tenure = token.get(token.len().saturating_sub(12)..)?;
        Some(format!("tenure/{tenure}/{self:?}/{id}"))
    }
}

/// A mark is the abstract name of a socket.
#[cfg(all(target_os = "linux", not(tenure_portable)))]
mod names {
    use std::io;
    use std::os::fd::OwnedFd;
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixDatagram};

    pub(super) fn take(name: &str) -> io::Result<OwnedFd> {
        UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(name)?).map(Into::into)
    }

    pub(super) fn is_taken(name: &str) -> io::Result<bool> {
        let address = SocketAddr::from_abstract_name(name)?;
        Ok(UnixDatagram::unbound()?.connect_addr(&address).is_ok())
    }
}

/// A mark is a shared lock on one byte of a directory that all can open. It is in nobody's way.
#[cfg(any(target_os = "macos", tenure_portable))]
mod names {
    use std::fs::File;
    use std::io;
    use std::os::fd::OwnedFd;

    use crate::sys::fs::byte_lock;

    const DIRECTORY: &str = "/tmp";

    pub(super) fn take(name: &str) -> io::Result<OwnedFd> {
        let directory = File::open(DIRECTORY)?;
        byte_lock::set(&directory, byte_lock::offset_of(name.as_bytes()), true)?;
        Ok(directory.into())
    }

    pub(super) fn is_taken(name: &str) -> io::Result<bool> {
        byte_lock::is_set(
            &File::open(DIRECTORY)?,
            byte_lock::offset_of(name.as_bytes()),
        )
    }
}
