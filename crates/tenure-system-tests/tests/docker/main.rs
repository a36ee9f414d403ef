//! Real containers, from an image that is built here from nothing.

mod compose;
mod engine;
mod planes;
mod run_container;
