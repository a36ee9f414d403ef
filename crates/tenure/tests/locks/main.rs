//! The three presets, in this process and as the example programs.

mod append;
mod drain;
mod maintenance;
mod neo_drain;
