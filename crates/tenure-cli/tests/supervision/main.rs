//! `tenure run` with real process trees. They are watched through `/proc`.
#![cfg(target_os = "linux")]

mod endings;
mod invisible;
mod joining;
mod leftovers;
mod never_two;
mod reporting;
mod service_manager;
mod terminal;
