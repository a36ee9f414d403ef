//! Booting and running a daemon: in this process with an injected clock, and as the example programs.

mod boot;
#[cfg(target_os = "linux")]
mod orchestrator;
#[cfg(target_os = "linux")]
mod pid_file;
mod sweep;
