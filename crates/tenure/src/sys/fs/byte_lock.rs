//! Shared locks on single bytes, which belong to an open file and not to a process.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use libc::{F_OFD_GETLK, F_OFD_SETLK, F_RDLCK, F_UNLCK, F_WRLCK, c_int, c_short};
use sha2::{Digest, Sha256};

/// The byte that stands for a name: the first 62 bits of its SHA-256 hash.
pub(crate) fn offset_of(name: &[u8]) -> u64 {
    let hash = Sha256::digest(name);
    u64::from_be_bytes(std::array::from_fn(|index| hash[index])) >> 2
}

pub(crate) fn set(file: &File, offset: u64, is_locked: bool) -> io::Result<()> {
    let kind = if is_locked { F_RDLCK } else { F_UNLCK };
    control(file, F_OFD_SETLK, kind as _, offset).map(drop)
}

/// Another program's lock on a wider range does not count.
pub(crate) fn is_set(file: &File, offset: u64) -> io::Result<bool> {
    let in_the_way = control(file, F_OFD_GETLK, F_WRLCK as _, offset)?;
    Ok((in_the_way.l_type, in_the_way.l_len) == (F_RDLCK as _, 1))
}

#[expect(unsafe_code, reason = "rustix has no locks on a range")]
fn control(file: &File, command: c_int, kind: c_short, offset: u64) -> io::Result<libc::flock> {
    let mut lock = libc::flock {
        l_type: kind,
        l_whence: libc::SEEK_SET as _,
        l_start: offset.try_into().or(Err(io::ErrorKind::Unsupported))?,
        l_len: 1,
        l_pid: 0,
    };
    // SAFETY: The descriptor is open, and both commands take a pointer to one `flock`, which they do not keep.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock),
    }
}
