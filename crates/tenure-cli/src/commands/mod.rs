//! One file to a command: its arguments, and what it does.

pub mod check;
pub mod run;
pub mod status;
pub mod write;
