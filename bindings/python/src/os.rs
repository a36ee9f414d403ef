//! The hooks for a fork and for the interpreter's end. All of this crate's `unsafe` is here.
#![expect(unsafe_code, reason = "these hooks have no safe interface")]

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use pyo3::Python;

/// In a directory store, every file of a role has this in front of its name or its directory's.
/// That is part of the stored format: see docs/protocol.md.
const STORE_FILE_PREFIX: &[u8] = b".authority-lease-";

#[cfg(target_os = "linux")]
const DESCRIPTORS: &str = "/proc/self/fd";
#[cfg(not(target_os = "linux"))]
const DESCRIPTORS: &str = "/dev/fd";

/// Ends all leases and waits once no Python code can run any more, not even on a daemon thread.
pub fn end_all_after_interpreter(_attached: Python<'_>) -> io::Result<()> {
    /// The module may be imported again and again, and Python has room for 32 hooks.
    static IS_SET: AtomicBool = AtomicBool::new(false);
    extern "C" fn hook() {
        crate::exit::end_all();
        IS_SET.store(false, SeqCst);
    }
    // SAFETY: this thread is attached, and the hook's code stays, since modules are never unloaded.
    if !IS_SET.load(SeqCst) && unsafe { pyo3::ffi::Py_AtExit(Some(hook)) } != 0 {
        return Err(io::Error::other("Python has no room for another exit hook"));
    }
    IS_SET.store(true, SeqCst);
    Ok(())
}

/// Rivals see by a file's lock that a holder or a standby lives, and a forked child shares its
/// parent's locks. So the child gives up its copies of these files.
///
/// It finds them by name, because the threads that own them are gone, perhaps in the middle of a step.
pub fn close_store_files_in_forked_children() -> io::Result<()> {
    static IS_SET: AtomicBool = AtomicBool::new(false);
    if IS_SET.swap(true, SeqCst) {
        return Ok(());
    }
    // SAFETY: the handler takes no lock but the allocator's, which the C library resets before it runs.
    match unsafe { libc::pthread_atfork(None, None, Some(in_forked_child)) } {
        0 => Ok(()),
        errno => Err(io::Error::from_raw_os_error(errno)),
    }
}

extern "C" fn in_forked_child() {
    // If this fails, a rival waits for the TTL after the parent's death.
    let _ = close_store_files();
}

fn close_store_files() -> io::Result<()> {
    let names = fs::read_dir(DESCRIPTORS)?.flatten();
    let descriptors = names.filter_map(|it| it.file_name().to_str()?.parse().ok());
    for descriptor in descriptors {
        if path_of(descriptor).is_some_and(|path| is_store_file(&path)) {
            replace(descriptor, &File::open("/dev/null")?);
        }
    }
    Ok(())
}

fn is_store_file(path: &Path) -> bool {
    path.iter()
        .any(|name| name.as_bytes().starts_with(STORE_FILE_PREFIX))
}

/// The number stays in use, so that its owner cannot later close a stranger's file.
fn replace(descriptor: RawFd, with: &File) {
    // SAFETY: these calls touch no memory, and the descriptor stays open for its owner.
    unsafe {
        // One that survives an exec is not ours: `tenure run` has handed it down on purpose.
        if libc::fcntl(descriptor, libc::F_GETFD) == libc::FD_CLOEXEC {
            libc::dup2(with.as_raw_fd(), descriptor);
            libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
        }
    }
}

#[cfg(not(target_vendor = "apple"))]
fn path_of(descriptor: RawFd) -> Option<PathBuf> {
    fs::read_link(format!("{DESCRIPTORS}/{descriptor}")).ok()
}

#[cfg(target_vendor = "apple")]
fn path_of(descriptor: RawFd) -> Option<PathBuf> {
    // SAFETY: it is listed as open, and a forked child has no other thread that could close it.
    let open = unsafe { std::os::fd::BorrowedFd::borrow_raw(descriptor) };
    let path = rustix::fs::getpath(open).ok()?;
    Some(std::ffi::OsStr::from_bytes(path.as_bytes()).into())
}
