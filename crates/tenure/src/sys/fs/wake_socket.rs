//! A socket in a directory, through which one process wakes another on the same kernel.
//!
//! inotify would do too, but a user has only 128 of those, and closing one slows a takeover down.

use std::fs::{self, File};
use std::io;
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crate::sys::platform::IS_PORTABLE;
use crate::sys::wakeup::Wakeup;

const MAX_ADDRESS_BYTES: usize = 100;
/// Whoever can reach the socket can wake its owner, but no more often than this.
const REST: Duration = Duration::from_millis(10);
/// On macOS, only a message ends a wait. So a thread whose socket has lost its name looks up this often.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// Dropping it ends its thread, and removes the socket unless another has taken its place.
#[derive(Debug)]
pub(super) struct WakeSocket {
    socket: Arc<UnixDatagram>,
    path: PathBuf,
    inode: u64,
    pid: u32,
}

pub(super) fn listen(path: &Path, wakeup: &Wakeup) -> io::Result<WakeSocket> {
    let _ = fs::remove_file(path);
    let socket = Arc::new(at_address(path, |address| UnixDatagram::bind(address))?);
    let listening = WakeSocket {
        socket: socket.clone(),
        path: path.into(),
        inode: path.symlink_metadata()?.ino(),
        pid: std::process::id(),
    };
    // From the umask's mode, without following a link that somebody put there meanwhile.
    if path.symlink_metadata()?.ino() == listening.inode && !path.is_symlink() {
        fs::set_permissions(path, PermissionsExt::from_mode(0o666))?;
    }
    if IS_PORTABLE {
        socket.set_read_timeout(Some(LONGEST_WAIT))?;
    }
    let wakeup = wakeup.clone();
    crate::sys::threads::spawn("tenure-wake", move || {
        while Arc::strong_count(&socket) > 1 {
            match socket.recv(&mut [0]).map_err(|error| error.kind()) {
                Err(io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) => continue,
                Ok(0) | Err(_) => return,
                Ok(_) => wakeup.wake(),
            }
            thread::sleep(REST);
        }
    })?;
    Ok(listening)
}

pub(super) fn wake(path: &Path) -> io::Result<()> {
    send(path, b"!")
}

fn send(path: &Path, message: &[u8]) -> io::Result<()> {
    let socket = UnixDatagram::unbound()?;
    socket.set_nonblocking(true)?;
    at_address(path, |address| socket.send_to(message, address)).map(drop)
}

/// An address is short, so a long path is reached through a descriptor of its directory, or a link to that.
fn at_address<T>(path: &Path, call: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match path.parent().zip(path.file_name()) {
        Some((parent, name)) if path.as_os_str().len() > MAX_ADDRESS_BYTES => {
            if IS_PORTABLE {
                let link = |at: &Path| std::os::unix::fs::symlink(parent, at);
                return call(
                    &tempfile::Builder::new()
                        .make_in("/tmp", link)?
                        .path()
                        .join(name),
                );
            }
            let directory = File::open(parent)?;
            call(&Path::new(&format!("/proc/self/fd/{}", directory.as_raw_fd())).join(name))
        }
        _ => call(path),
    }
}

impl Drop for WakeSocket {
    fn drop(&mut self) {
        // A forked child has only a copy.
        if std::process::id() == self.pid {
            // macOS cannot shut down a socket that is not connected.
            let is_shut = !IS_PORTABLE && self.socket.shutdown(Shutdown::Both).is_ok();
            let found = self.path.symlink_metadata();
            if found.is_ok_and(|it| it.ino() == self.inode) {
                if !is_shut {
                    let _ = send(&self.path, b"");
                }
                let _ = fs::remove_file(&self.path);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_socket_with_a_long_path_wakes_and_goes_with_its_thread_even_if_it_was_deleted() {
        let directory = tempfile::Builder::new()
            .prefix(&"x".repeat(120))
            .tempdir()
            .unwrap();
        for is_deleted in [false, true] {
            let (path, wakeup) = (directory.path().join("socket"), Wakeup::default());
            let listening = listen(&path, &wakeup).unwrap();
            wake(&path).unwrap();
            assert!(wakeup.wait(Duration::from_secs(60)));
            thread::sleep(REST * 5);
            if is_deleted {
                fs::remove_file(&path).unwrap();
            }
            let socket = Arc::downgrade(&listening.socket);
            drop(listening);
            tenure_testkit::eventually("the thread has let go", || socket.strong_count() == 0);
        }
    }
}
