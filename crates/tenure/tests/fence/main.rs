//! Fenced writes and checks, on a real directory with a clock that the tests move.

mod checking;
mod pausing;
mod writing;
