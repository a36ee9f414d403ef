//! What a lease takes from the machine: clocks, files, processes and wake-ups.

pub(crate) mod clock;
pub(crate) mod environment;
pub(crate) mod fs;
pub(crate) mod platform;
#[cfg(target_os = "linux")]
pub mod procfs;
pub mod text;
pub(crate) mod tree_marks;
pub(crate) mod wakeup;
pub(crate) mod watch_thread;
