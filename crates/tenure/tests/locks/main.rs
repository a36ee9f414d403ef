//! The three presets, in this process and as the example programs.

mod append;
mod drain;
mod maintenance;
#[cfg(target_os = "linux")]
mod neo_drain;
