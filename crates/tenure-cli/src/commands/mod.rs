//! One file to a command: its arguments, and what it does.

pub mod acquire;
pub mod check;
pub mod doctor;
pub mod forget;
pub mod history;
pub mod hold;
pub mod manuals;
pub mod pause;
pub mod prune;
pub mod release;
pub mod repair;
pub mod run;
pub mod status;
pub mod stop;
pub mod watch;
pub mod write;
