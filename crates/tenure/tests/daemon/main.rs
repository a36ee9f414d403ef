//! Booting and running a daemon: in this process with an injected clock, and as the example programs.

mod boot;
mod orchestrator;
mod pid_file;
mod sweep;
