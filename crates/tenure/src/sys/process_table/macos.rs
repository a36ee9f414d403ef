//! The calls that only macOS has. libc lacks two of their structures, so those are read by offset.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

use libc::{CTL_KERN, KERN_PROC, KERN_PROC_ALL, KERN_PROC_PID, KERN_PROCARGS2};

use super::{Entry, State};

/// `struct kinfo_proc` of `sys/sysctl.h`, which is the same on both processors.
mod kinfo_proc {
    pub const SIZE: usize = 648;
    pub const START_SECONDS: usize = 0;
    pub const START_MICROSECONDS: usize = 8;
    pub const P_STAT: usize = 36;
    pub const P_PID: usize = 40;
    pub const P_SIGIGNORE: usize = 232;
    pub const P_SIGCATCH: usize = 236;
    pub const P_COMM: usize = 243;
    pub const E_PPID: usize = 560;
}

/// `struct socket_fdinfo` of `sys/proc_info.h`.
mod socket_fdinfo {
    pub const FLAVOR: i32 = 3;
    pub const ROOM: usize = 1024;
    pub const SOI_SO: usize = 160;
}

/// Every process, of whatever user.
pub fn all() -> Vec<Entry> {
    let table = sysctl([CTL_KERN, KERN_PROC, KERN_PROC_ALL]);
    let entries = table.chunks_exact(kinfo_proc::SIZE);
    entries.filter_map(entry).collect()
}

/// Nothing once the process has been reaped.
pub fn of(pid: i32) -> Option<Entry> {
    entry(&sysctl([CTL_KERN, KERN_PROC, KERN_PROC_PID, pid]))
}

pub(super) fn invocation(pid: i32) -> Vec<u8> {
    sysctl([CTL_KERN, KERN_PROCARGS2, pid])
}

fn entry(bytes: &[u8]) -> Option<Entry> {
    use kinfo_proc::*;
    let number = |offset| at(bytes, offset).map(u32::from_ne_bytes);
    let seconds = u64::from_ne_bytes(at(bytes, START_SECONDS)?);
    let name = CStr::from_bytes_until_nul(bytes.get(P_COMM..)?).ok()?;
    Some(Entry {
        pid: number(P_PID)?.cast_signed(),
        parent: number(E_PPID)?.cast_signed(),
        name: name.to_string_lossy().into(),
        state: match u32::from(*bytes.get(P_STAT)?) {
            libc::SZOMB => State::Exited,
            libc::SSTOP => State::Stopped,
            _ => State::Alive,
        },
        start_time: seconds.checked_mul(1_000_000)? + u64::from(number(START_MICROSECONDS)?),
        ignored: number(P_SIGIGNORE)?,
        caught: number(P_SIGCATCH)?,
    })
}

fn at<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

/// Empty if there is no answer.
fn sysctl<const N: usize>(mut name: [c_int; N]) -> Vec<u8> {
    let mut ask = |room: Option<&mut [u8]>| {
        let (start, mut size) = room.map_or((null_mut(), 0), |it| (it.as_mut_ptr(), it.len()));
        let name = name.as_mut_ptr();
        // SAFETY: the name has N numbers, and the call writes no more than `size` bytes to `start`.
        let code = unsafe { libc::sysctl(name, N as _, start.cast(), &mut size, null_mut(), 0) };
        (code == 0).then_some(size)
    };
    // The answer may grow between the two calls.
    let answer = (1..=3).find_map(|attempt| {
        let mut bytes = vec![0; ask(None)? * attempt + 4096];
        let size = ask(Some(&mut bytes))?;
        bytes.truncate(size);
        Some(bytes)
    });
    answer.unwrap_or_default()
}

/// Those that may be sockets.
pub(super) fn descriptors(pid: i32) -> Vec<i32> {
    let ask = |room: Option<&mut [u8]>| {
        let (start, size) = room.map_or((null_mut(), 0), |it| (it.as_mut_ptr(), it.len() as _));
        // SAFETY: the call writes no more than `size` bytes to `start`.
        let size = unsafe { libc::proc_pidinfo(pid, libc::PROC_PIDLISTFDS, 0, start.cast(), size) };
        usize::try_from(size).unwrap_or(0)
    };
    let mut list = vec![0; ask(None)];
    let size = ask(Some(&mut list));
    list.truncate(size);
    let socket = |info: &[u8]| {
        let kind = at(info, std::mem::offset_of!(libc::proc_fdinfo, proc_fdtype))?;
        (i32::from_ne_bytes(kind) == libc::PROX_FDTYPE_SOCKET).then(|| at(info, 0))?
    };
    let list = list.chunks_exact(size_of::<libc::proc_fdinfo>());
    list.filter_map(socket).map(i32::from_ne_bytes).collect()
}

/// What tells the socket behind a process's descriptor from all others, for as long as it is open.
pub fn socket_id(pid: i32, descriptor: i32) -> Option<u64> {
    use socket_fdinfo::*;
    let mut info = [0_u8; ROOM];
    let start = info.as_mut_ptr().cast();
    // SAFETY: the call writes no more than `ROOM` bytes to `start`.
    let size = unsafe { libc::proc_pidfdinfo(pid, descriptor, FLAVOR, start, ROOM as _) };
    at(info.get(..size.try_into().ok()?)?, SOI_SO).map(u64::from_ne_bytes)
}
