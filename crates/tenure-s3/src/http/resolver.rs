//! Remembers the addresses of a name, so that a request depends neither on DNS nor on a new thread.

use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::NextTimeout;

/// As many as ureq has room for.
const MAX_ADDRESSES: usize = 16;

#[derive(Clone, Debug, Default)]
pub(super) struct CachingResolver(tenure_network::resolver::Resolver);

impl Resolver for CachingResolver {
    fn resolve(
        &self,
        uri: &Uri,
        _: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let server = uri.scheme().zip(uri.authority());
        let server = server.and_then(|it| DefaultResolver::host_and_port(it.0, it.1));
        let server = server.ok_or(ureq::Error::HostNotFound)?;
        let found = self.0.addresses(&server, *timeout.after)?;
        let mut resolved = self.empty();
        for address in found.into_iter().take(MAX_ADDRESSES) {
            resolved.push(address);
        }
        Ok(resolved)
    }
}
