//! What an operator does to another's role.

pub mod doctor;
mod repair;
pub(crate) mod status;
mod step_down;

pub use repair::{Repair, repair};
pub use step_down::{SteppedDown, step_down};
