//! What tenure's test suites share.
//!
//! [`Arena`] runs the real command in real processes. [`Stage`] runs the library on a real
//! directory, with a clock that the test moves and a hook before each file system call.

mod arena;
mod clock;
mod files;
mod hooked;
mod process;
mod stage;

pub use arena::*;
pub use clock::*;
pub use files::*;
pub use hooked::*;
pub use process::*;
pub use stage::*;
