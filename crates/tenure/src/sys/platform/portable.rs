use std::fs::File;
use std::io;
use std::path::Path;

use rustix::time::ClockId;

/// On macOS this one runs during sleep.
pub(crate) const CLOCK_COUNTING_SUSPEND: ClockId = ClockId::Monotonic;

#[cfg(target_os = "macos")]
pub(crate) fn boot_id() -> Option<String> {
    use sysctl::{Ctl, Sysctl};
    Ctl::new("kern.bootsessionuuid").ok()?.value_string().ok()
}

#[cfg(not(target_os = "macos"))]
pub(crate) fn boot_id() -> Option<String> {
    None
}

pub(crate) fn pid_namespace() -> Option<String> {
    None
}

pub(crate) fn own_start_time() -> Option<u64> {
    None
}

pub(crate) fn start_time(_pid: u32) -> Option<u64> {
    None
}

pub(crate) fn has_exited(_pid: u32) -> bool {
    false
}

pub(crate) fn has_ancestor(_pid: u32, _started: u64, _namespace: &str) -> bool {
    false
}

pub(crate) fn has_socket(_inode: u64) -> bool {
    false
}

pub(crate) fn kill_if_started_at(_pid: u32, _started: u64) -> io::Result<bool> {
    Ok(false)
}

#[cfg(target_os = "macos")]
pub(crate) fn file_system_type(directory: &File) -> Option<String> {
    let name = rustix::fs::fstatfs(directory).ok()?.f_fstypename;
    let name = name.map(i8::cast_unsigned);
    let name = std::ffi::CStr::from_bytes_until_nul(&name).ok()?;
    Some(name.to_string_lossy().into())
}

#[cfg(not(target_os = "macos"))]
pub(crate) fn file_system_type(_directory: &File) -> Option<String> {
    None
}

pub(crate) fn open_uncached(
    _path: &Path,
    _revalidates: bool,
    open: impl Fn(rustix::fs::OFlags) -> io::Result<File>,
) -> io::Result<File> {
    let file = open(rustix::fs::OFlags::empty())?;
    #[cfg(target_os = "macos")]
    let _ = rustix::fs::fcntl_nocache(&file, true);
    Ok(file)
}

pub(crate) fn overwrite_in_place(_file: &File) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The caller then makes a hard link instead.
pub(crate) fn rename_new(_from: &Path, _to: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
