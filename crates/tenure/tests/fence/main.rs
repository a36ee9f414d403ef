//! Fenced writes and checks, on a real directory with a clock that the tests move.

#[cfg(target_os = "linux")]
mod access;
mod checking;
mod pausing;
mod shares;
mod writing;
