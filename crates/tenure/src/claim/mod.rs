//! Asking for a role: the builder, the judge of one record, the decision, and the one loop that every caller shares.

pub(crate) mod builder;
mod circle;
mod claimant;
pub(crate) mod decision;
mod further_key;
pub(crate) mod judge;
mod nested;
pub(crate) mod pending;
mod pursuit;
pub(crate) mod queue;
mod refusals;

pub(crate) mod slots;
pub(crate) mod takeover;
pub(crate) mod vacate;
mod watch;
