//! What an operator does to another's role.

mod repair;
mod step_down;

pub use repair::{Repair, repair};
pub use step_down::{SteppedDown, step_down};
