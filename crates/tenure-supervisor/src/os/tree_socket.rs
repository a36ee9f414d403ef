//! The socket that the command inherits and passes on to its children.
//!
//! The witness waits in it unread. So it stays locked while any process of the tree lives, even
//! with the wrapper and the watchdog both killed, and yet none of them has a descriptor of it to
//! unlock. Having the socket also proves that a process is a member of the tree.
//!
//! The watchdog takes the witness out when it is done, since daemons keep the socket.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};
use rustix::net::{RecvFlags, recv};

use crate::os::{self, channel};

/// Where the command gets it: above the numbers that scripts use, or at least above 9.
const NUMBERS: [i32; 2] = [100, 10];

/// The watchdog's end.
pub struct TreeSocket {
    sender: UnixStream,
    id: u64,
}

/// The end that the command inherits.
pub struct CommandEnd(OwnedFd);

pub fn pair() -> io::Result<(TreeSocket, CommandEnd)> {
    let (sender, receiver) = UnixStream::pair()?;
    let id = os::socket_id(receiver.as_fd())?;
    Ok((TreeSocket { sender, id }, CommandEnd(receiver.into())))
}

impl TreeSocket {
    /// The variable that names the socket to the members of the tree.
    pub fn variable(&self, tokens: &[String]) -> (String, OsString) {
        tenure::internals::tree_variable(tokens, self.id)
    }

    /// Puts the witnesses in, and closes this end, so that a command that reads the socket does not hang.
    pub fn fill<'a>(self, mut witnesses: impl Iterator<Item = BorrowedFd<'a>>) -> io::Result<()> {
        witnesses.try_for_each(|it| channel::send_with(&self.sender, b"\n", Some(it)).map(drop))
    }
}

impl CommandEnd {
    pub fn lend(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    /// Discards the witnesses, so that no process that has the socket keeps them locked.
    pub fn empty(&self) {
        while matches!(
            recv(&self.0, &mut [0; 1], RecvFlags::DONTWAIT),
            Ok((1.., _))
        ) {}
    }

    /// Moves it to a descriptor that is out of the way, and stays open across `exec`.
    pub fn make_inheritable(self) -> io::Result<OwnedFd> {
        let copy = |lowest| fcntl_dupfd_cloexec(self.0.as_fd(), lowest).ok();
        let socket = NUMBERS.into_iter().find_map(copy).unwrap_or(self.0);
        fcntl_setfd(&socket, FdFlags::empty())?;
        Ok(socket)
    }
}
