//! Asking for a role: the builder, the judge, the queue, and the one loop that every caller shares.

pub(crate) mod attempt;
pub(crate) mod builder;
pub(crate) mod judge;
mod nested_once;
mod order;
pub(crate) mod pending;
mod queue;
mod refusals;
pub(crate) mod slots;
pub(crate) mod takeover;
mod watch;
