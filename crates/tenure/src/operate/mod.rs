//! What an operator does to a role that others hold: look at it, stop it, pause it and mend it.

pub mod doctor;
pub(crate) mod forget;
pub(crate) mod history;
pub(crate) mod pause;
pub(crate) mod prune;
pub(crate) mod repair;
pub(crate) mod status;
pub(crate) mod stop;
pub(crate) mod survey;
pub mod turn;
pub(crate) mod watch;
