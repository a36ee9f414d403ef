//! What tenure's test suites share.
//!
//! [`Arena`] runs the real command in real processes. [`Stage`] runs the library on a real
//! directory, with a clock that the test moves and a hook before each file system call.
//! [`features`] has the scenarios that every store must pass.

mod arena;
mod clock;
pub mod features;
mod files;
mod hooked;
mod process;
mod stage;
mod stand_ins;
mod terminal;

pub use arena::*;
pub use clock::*;
pub use files::*;
pub use hooked::*;
pub use process::*;
pub use stage::*;
pub use terminal::*;

/// Compiles the examples in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
#[doc = include_str!("../../../README.md")]
struct Manual;
