//! The simulated programs. They call the library as programs do, and tell the checker the answers.

mod contender;
mod course;
mod operator;
mod program;
mod writer;

pub use course::direct;
