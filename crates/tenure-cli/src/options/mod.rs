//! Options that several commands share.

pub mod announce;
pub mod claim;
pub mod limits;
pub mod once;
pub mod path;
pub mod role;
pub mod store;

pub use tenure::internals::duration;
