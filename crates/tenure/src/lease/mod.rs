//! A tenure from its holder's side: its state and deadline, its pulses, and its fence.

pub(crate) mod deadline_timer;
pub(crate) mod events;
pub(crate) mod fence;
pub(crate) mod held;
pub(crate) mod inheritance;
mod keys;
mod leftovers;
pub(crate) mod policy;
pub(crate) mod pulsed;
pub(crate) mod pulser;
pub(crate) mod state;
pub(crate) mod stop;
mod turn;
