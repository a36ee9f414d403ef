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

use crate::sys::wakeup::Wakeup;

const MAX_ADDRESS_BYTES: usize = 100;
/// Whoever can reach the socket can wake its owner, but no more often than this.
const REST: Duration = Duration::from_millis(10);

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
    let wakeup = wakeup.clone();
    let builder = thread::Builder::new().name("tenure-wake".into());
    builder.stack_size(64 * 1024).spawn(move || {
        while socket.recv(&mut [0]).map_or_else(
            |it| it.kind() == io::ErrorKind::Interrupted,
            |count| count > 0,
        ) {
            wakeup.wake();
            thread::sleep(REST);
        }
    })?;
    Ok(listening)
}

pub(super) fn wake(path: &Path) -> io::Result<()> {
    let socket = UnixDatagram::unbound()?;
    socket.set_nonblocking(true)?;
    at_address(path, |address| socket.send_to(b"!", address)).map(drop)
}

/// An address is short, so a long path is reached through a descriptor of its directory.
fn at_address<T>(path: &Path, call: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match path.parent().zip(path.file_name()) {
        Some((parent, name)) if path.as_os_str().len() > MAX_ADDRESS_BYTES => {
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
            let _ = self.socket.shutdown(Shutdown::Both);
            if self
                .path
                .symlink_metadata()
                .is_ok_and(|it| it.ino() == self.inode)
            {
                let _ = fs::remove_file(&self.path);
            }
        }
    }
}
