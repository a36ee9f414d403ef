//! Lets Python wait for a Rust future, with `poll` or with an event loop.

use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

/// A descriptor that becomes readable when a future is worth polling again.
pub struct Notifier {
    reader: UnixStream,
    writer: UnixStream,
}

impl Notifier {
    pub fn new() -> io::Result<Arc<Self>> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        Ok(Arc::new(Self { reader, writer }))
    }

    pub fn descriptor(&self) -> RawFd {
        self.reader.as_raw_fd()
    }

    pub fn poll<F: Future + ?Sized>(self: &Arc<Self>, future: Pin<&mut F>) -> Poll<F::Output> {
        let _ = (&self.reader).read(&mut [0; 64]);
        future.poll(&mut Context::from_waker(&Waker::from(self.clone())))
    }
}

impl Wake for Notifier {
    fn wake(self: Arc<Self>) {
        // A socket that is full is readable already.
        let _ = (&self.writer).write(b"!");
    }
}
