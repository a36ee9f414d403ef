//! What a lease takes from the machine: clocks, files, processes and wake-ups.

pub(crate) mod clock;
pub(crate) mod environment;
pub(crate) mod errors;
pub(crate) mod fs;
pub(crate) mod panics;
pub(crate) mod per_process;
pub(crate) mod platform;
#[cfg(any(target_os = "macos", tenure_portable))]
pub mod process_table;
#[cfg(target_os = "linux")]
#[cfg_attr(tenure_portable, allow(dead_code))]
pub mod procfs;
pub(crate) mod termination;
pub mod text;
pub(crate) mod threads;
pub(crate) mod tree_marks;
pub(crate) mod user_files;
pub(crate) mod wakeup;
pub(crate) mod watch_thread;
pub(crate) mod workers;
