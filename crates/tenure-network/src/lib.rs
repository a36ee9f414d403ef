//! What tenure's clients of servers share: TLS as Go's programs have it, checks of a certificate, the
//! look-up of host names, the limits on what is read, and the start of a credential helper.
//!
//! Nothing here is public API. It may change in any release.

pub mod certificate;
pub mod helper;
pub mod limits;
pub mod resolver;
pub mod tls;
mod trust;
