//! Asking for a role: the builder, the judge, the queue, and the one loop that every caller shares.

pub(crate) mod attempt;
pub(crate) mod builder;
mod further_key;
pub(crate) mod judge;
mod nested;
mod order;
pub(crate) mod pending;
mod queue;
mod refusals;
pub(crate) mod slots;
pub(crate) mod takeover;
pub(crate) mod vacate;
mod watch;
