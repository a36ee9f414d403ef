//! What the processes of one `tenure run` tell each other about who belongs to its tenure.
//!
//! A mark is the abstract name of a socket. It needs no file and no inherited descriptor, and goes
//! when the socket is closed. Processes go by the ids under which `/proc` lists them. Only Linux
//! has marks.

use std::os::unix::net::{SocketAddr, UnixDatagram};

/// Something that is said of a process.
#[derive(Clone, Copy, Debug)]
pub enum TreeMark {
    /// It is a daemon that the command left, so neither it nor its children may join the tenure.
    Left,
    /// It has joined the tenure, so it is no daemon, however it has detached itself.
    Joined,
}

impl TreeMark {
    /// Marks a process for as long as the socket is open.
    pub fn set(self, token: &str, id: i32) -> Option<UnixDatagram> {
        UnixDatagram::bind_addr(&self.address(token, id)?).ok()
    }

    /// Marks this process for as long as the socket is open.
    pub fn set_on_self(self, token: &str) -> Option<UnixDatagram> {
        self.set(token, lineage().next()?)
    }

    /// Whether a process has this mark.
    pub fn is_set(self, token: &str, id: i32) -> bool {
        let connect = |address| UnixDatagram::unbound()?.connect_addr(&address);
        self.address(token, id)
            .is_some_and(|address| connect(address).is_ok())
    }

    /// Whether this process or one of its ancestors has this mark.
    pub(crate) fn is_inherited(self, token: &str) -> bool {
        lineage().any(|id| self.is_set(token, id))
    }

    fn address(self, token: &str, id: i32) -> Option<SocketAddr> {
        // Every user can list these names, so they show only the end of the token.
        let tenure = token.get(token.len().saturating_sub(12)..)?;
        abstract_address(&format!("tenure/{tenure}/{self:?}/{id}"))
    }
}

#[cfg(target_os = "linux")]
fn abstract_address(name: &str) -> Option<SocketAddr> {
    use std::os::linux::net::SocketAddrExt;
    SocketAddr::from_abstract_name(name).ok()
}

#[cfg(not(target_os = "linux"))]
fn abstract_address(_name: &str) -> Option<SocketAddr> {
    None
}

/// This process, and then its ancestors.
#[cfg(target_os = "linux")]
fn lineage() -> impl Iterator<Item = i32> {
    use super::procfs::Entry;
    std::iter::successors(Entry::own(), |process| Entry::of(process.parent)).map(|it| it.id)
}

#[cfg(not(target_os = "linux"))]
fn lineage() -> impl Iterator<Item = i32> {
    std::iter::empty()
}
