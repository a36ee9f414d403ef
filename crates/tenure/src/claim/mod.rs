//! Asking for a role: the builder, the judge, and the loop that both share.

pub(crate) mod attempt;
pub(crate) mod builder;
pub(crate) mod judge;
