//! Messages between tenure's own processes: a line of JSON each, perhaps with a descriptor.

use std::io::{self, IoSlice, IoSliceMut};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, send, sendmsg,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::Serialize;
use serde::de::DeserializeOwned;

const ONE_DESCRIPTOR: usize = rustix::cmsg_space!(ScmRights(1));

/// One end of a connection, which sends `Out` and receives `In`.
pub struct Channel<Out, In> {
    pub sender: Sender<Out>,
    unread: Vec<u8>,
    descriptor: Option<OwnedFd>,
    closed: bool,
    receives: PhantomData<In>,
}

/// The two ends of a new connection.
pub fn pair<A, B>() -> io::Result<(Channel<A, B>, Channel<B, A>)> {
    let (one, other) = UnixStream::pair()?;
    // On macOS, no flag keeps a single `send` from blocking.
    one.set_nonblocking(true)?;
    other.set_nonblocking(true)?;
    Ok((Channel::new(one), Channel::new(other)))
}

impl<Out, In> Channel<Out, In> {
    fn new(socket: UnixStream) -> Self {
        let sender = Sender(Arc::new(socket), PhantomData);
        Self {
            sender,
            unread: Vec::new(),
            descriptor: None,
            closed: false,
            receives: PhantomData,
        }
    }

    /// Whether the other end is gone.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// The socket to wait on. A closed one is always readable, so there is none then.
    pub fn while_open(&self) -> Option<BorrowedFd<'_>> {
        (!self.closed).then(|| self.sender.0.as_fd())
    }

    /// The descriptor that came with a message.
    pub fn take_descriptor(&mut self) -> Option<OwnedFd> {
        self.descriptor.take()
    }

    /// Tells the other end that this one is done, whoever else has the socket.
    pub fn hang_up(&self) {
        // ENOTCONN: the other end went first.
        let _ = self.sender.0.shutdown(std::net::Shutdown::Write);
    }
}

impl<Out, In: DeserializeOwned> Channel<Out, In> {
    /// The next message, if one is there.
    pub fn try_receive(&mut self) -> Option<In> {
        self.next(false)
    }

    /// Waits for the next message, or for the other end to go.
    pub fn receive(&mut self) -> Option<In> {
        self.next(true)
    }

    fn next(&mut self, waits: bool) -> Option<In> {
        while !self.closed {
            if let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
                let message = serde_json::from_slice(self.unread.drain(..=end).as_slice()).ok();
                self.closed = message.is_none();
                return message;
            }
            match self.read() {
                Err(Errno::AGAIN) if waits => wait_for(&self.sender.0, PollFlags::IN),
                Err(Errno::AGAIN) => break,
                Ok(1..) | Err(Errno::INTR) => {}
                Ok(0) | Err(_) => self.closed = true,
            }
        }
        None
    }

    fn read(&mut self) -> Result<usize, Errno> {
        let (mut bytes, mut space) = ([0; 1024], [MaybeUninit::uninit(); ONE_DESCRIPTOR]);
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let count = recvmsg(
            &self.sender.0,
            &mut [IoSliceMut::new(&mut bytes)],
            &mut control,
            RecvFlags::empty(),
        )?
        .bytes;
        self.unread.extend_from_slice(&bytes[..count]);
        if let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = control.drain().next()
            && let Some(descriptor) = descriptors.next()
        {
            fcntl_setfd(&descriptor, FdFlags::CLOEXEC)?;
            self.descriptor = Some(descriptor);
        }
        Ok(count)
    }
}

/// The sending half. Sending to a dead process is no error: its death shows where its messages are read.
pub struct Sender<Out>(Arc<UnixStream>, PhantomData<Out>);

impl<Out> Clone for Sender<Out> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0), PhantomData)
    }
}

impl<Out: Serialize> Sender<Out> {
    /// Sends a message, and waits for room if it must.
    pub fn send(&self, message: &Out, mut descriptor: Option<BorrowedFd<'_>>) -> io::Result<()> {
        let (line, mut sent) = (line(message)?, 0);
        while sent < line.len() {
            match send_with(&self.0, &line[sent..], descriptor) {
                Ok(count) => (sent, descriptor) = (sent + count, None),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    wait_for(&self.0, PollFlags::OUT)
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Sends a short message, or drops it where the other end has left hundreds unread.
    pub fn offer(&self, message: &Out) {
        if let Ok(line) = line(message) {
            let _ = send(&self.0, &line, SendFlags::empty());
        }
    }
}

fn wait_for(socket: &UnixStream, readiness: PollFlags) {
    // The caller tries again, and hears of any failure then.
    let _ = poll(&mut [PollFd::new(socket, readiness)], None);
}

/// Sends some bytes, and a descriptor with them.
pub fn send_with(
    socket: &UnixStream,
    bytes: &[u8],
    descriptor: Option<BorrowedFd<'_>>,
) -> io::Result<usize> {
    let attempt = || {
        let mut space = [MaybeUninit::uninit(); ONE_DESCRIPTOR];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if descriptor.is_some() {
            control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
        }
        sendmsg(
            socket,
            &[IoSlice::new(bytes)],
            &mut control,
            SendFlags::empty(),
        )
    };
    match attempt() {
        // All the descriptors that a user has in flight count against the sender's soft limit.
        Err(Errno::TOOMANYREFS) => {
            let limit = getrlimit(Resource::Nofile);
            setrlimit(
                Resource::Nofile,
                Rlimit {
                    current: limit.maximum,
                    ..limit
                },
            )?;
            let sent = attempt();
            setrlimit(Resource::Nofile, limit)?;
            Ok(sent?)
        }
        sent => Ok(sent?),
    }
}

fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

#[cfg(test)]
mod tests {
    #[test]
    fn offers_to_a_deaf_end_are_dropped_whole_and_a_long_message_waits_for_room() {
        let (speaker, mut listener) = super::pair::<String, ()>().unwrap();
        (0..100_000).for_each(|_| speaker.sender.offer(&"short".into()));
        let long = "x".repeat(20_000);
        std::thread::scope(|scope| {
            scope.spawn(|| speaker.sender.send(&long, None).unwrap());
            let mut heard = std::iter::from_fn(|| listener.receive());
            assert_eq!(heard.find(|it| it != "short").as_ref(), Some(&long));
        });
    }
}
