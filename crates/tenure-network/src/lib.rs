//! What tenure's clients of etcd, Kubernetes and S3 share: TLS as Go's programs have it, the look-up of
//! host names, and the limits on what is read.
//!
//! Nothing here is public API. It may change in any release.

pub mod limits;
pub mod resolver;
pub mod tls;
mod trust;
