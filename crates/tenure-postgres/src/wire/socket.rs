//! A TCP or Unix socket with a deadline.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::libc::MSG_NOSIGNAL;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::Uid;
use socket2::{SockAddr, Type};

#[derive(Clone)]
pub(crate) struct Socket {
    inner: Arc<socket2::Socket>,
    pub(super) deadline: Instant,
}

fn timed_out() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, "it did not answer in time")
}

fn time_left(deadline: Instant) -> io::Result<Duration> {
    // A socket takes a shorter timeout for none at all.
    let left = deadline.saturating_duration_since(Instant::now());
    (left >= Duration::from_micros(1))
        .then_some(left)
        .ok_or_else(timed_out)
}

impl Socket {
    pub(super) fn connect(address: &SockAddr, deadline: Instant) -> io::Result<Self> {
        let inner = socket2::Socket::new(address.domain(), Type::STREAM, None)?;
        if address.is_unix() {
            // This also limits the wait for room in the server's backlog.
            inner.set_write_timeout(Some(time_left(deadline)?))?;
            inner.connect(address)?;
        } else {
            inner.connect_timeout(address, time_left(deadline)?)?;
            inner.set_tcp_nodelay(true)?;
        }
        Ok(Self {
            inner: inner.into(),
            deadline,
        })
    }

    /// The user as whom the other end of a Unix socket runs.
    pub(super) fn peer(&self) -> io::Result<Uid> {
        #[cfg(target_os = "linux")]
        let peer =
            nix::sys::socket::getsockopt(&*self.inner, nix::sys::socket::sockopt::PeerCredentials)
                .map(|it| it.uid().into());
        #[cfg(not(target_os = "linux"))]
        let peer = nix::unistd::getpeereid(&*self.inner).map(|it| it.0);
        Ok(peer?)
    }

    /// Waits until the server has sent something or has hung up, and says whether it has.
    pub(crate) fn awaits_input(&self, limit: Duration) -> bool {
        let mut polled = [PollFd::new(self.inner.as_fd(), PollFlags::POLLIN)];
        poll(
            &mut polled,
            PollTimeout::try_from(limit).unwrap_or(PollTimeout::MAX),
        ) == Ok(1)
    }

    fn in_time(&self, mut call: impl FnMut(Duration) -> io::Result<usize>) -> io::Result<usize> {
        loop {
            match call(time_left(self.deadline)?) {
                Err(it) if matches!(it.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
                done => return done,
            }
        }
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.in_time(|left| {
            self.inner.set_read_timeout(Some(left))?;
            (&*self.inner).read(buffer)
        })
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.in_time(|left| {
            self.inner.set_write_timeout(Some(left))?;
            self.inner.send_with_flags(bytes, MSG_NOSIGNAL)
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
