//! `tenure run` with real process trees.

mod endings;
mod invisible;
mod joining;
mod leftovers;
mod never_two;
mod orphans;
mod reporting;
mod service_manager;
mod terminal;
