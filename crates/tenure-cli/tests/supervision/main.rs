//! `tenure run` with real process trees. They are watched through `/proc`.
#![cfg(target_os = "linux")]

mod endings;
mod invisible;
mod never_two;
mod terminal;
