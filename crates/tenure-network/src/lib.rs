//! What tenure's clients of servers share: TLS, the
//! look-up of host names, the limits on what is read, and the start of a credential helper.
//!
//! Nothing here is public API. It may change in any release.

mod certificate;
pub mod helper;
#[cfg(feature = "ureq")]
pub mod http;
pub mod limits;
pub mod no_proxy;
pub mod resolver;
pub mod tls;
pub mod trust;
