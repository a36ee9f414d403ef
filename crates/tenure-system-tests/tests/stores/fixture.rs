//! What the conformance suite needs from a kind of store.

use std::ffi::OsString;
use std::time::Duration;

use rustix::process::Signal;
use tenure::{Role, Store, Timing};
use tenure_system_tests::proxy::Proxy;
use tenure_testkit::Arena;
pub use tenure_testkit::role as job;

/// An empty store that no other test sees. Stores may share a server, kept in a `static`.
pub trait Fixture: Sized {
    /// Whether a file can be written under the fence.
    const FENCES_WRITES: bool = false;

    fn new() -> Self;

    /// Opens it for the library, as another process would.
    fn open(&self) -> Store;

    /// What else the command needs in its environment, such as credentials.
    fn variables(&self) -> Vec<(&'static str, OsString)> {
        Vec::new()
    }

    /// Grants what `prune` needs beyond the usual rights.
    fn allow_pruning(&self) {}

    /// Deletes all that the store keeps about the role, as an operator would.
    fn delete(&self, role: &Role);

    /// Replaces the role's record, which exists, with `not a record`.
    fn damage(&self, role: &Role);

    /// What is at the place that `repair` has named for its copy.
    fn copy_at(&self, place: &str) -> String;

    /// An arena whose commands use this store.
    fn arena(&self) -> Arena {
        let mut arena = Arena::new();
        self.serve(&mut arena);
        arena
    }

    /// Makes an arena's later commands use this store.
    fn serve(&self, arena: &mut Arena) {
        arena.variables = self.variables();
        let store = ("TENURE_STORE", self.open().location().into());
        arena.variables.push(store);
    }
}

/// A store on a server.
pub trait Remote: Fixture {
    /// The same store, reached only through the proxy.
    fn behind_proxy(&self) -> (Self, Proxy);

    /// Gives these roles a released record each, quickly.
    fn populate(&self, roles: &[Role]) {
        let store = self.open();
        std::thread::scope(|scope| {
            for share in roles.chunks(roles.len().div_ceil(8)) {
                scope.spawn(|| {
                    share
                        .iter()
                        .for_each(|it| drop(store.claim(it).wait().acquire().unwrap()))
                });
            }
        });
    }
}

/// A store on servers that one test has to itself, and may disrupt. Each disruption returns once the
/// servers serve again.
pub trait Deployment {
    fn start() -> Self;

    /// All that the command needs in its environment, `TENURE_STORE` included.
    fn variables(&self) -> Vec<(&'static str, OsString)>;

    /// Crashes the servers, and starts them again.
    fn restart(&mut self);

    /// Signals every process that answers clients, to freeze or to thaw it.
    fn signal(&self, signal: Signal);

    /// Makes another member lead, where there are several.
    fn change_leader(&mut self) {
        self.restart();
    }

    /// Replaces the credentials in the files that clients read. The old ones must stop working, at
    /// the next restart if not before.
    fn rotate_credentials(&mut self);
}

/// A lease that runs out within a test.
pub fn short() -> Timing {
    Timing::from_ttl(Duration::from_secs(3)).unwrap()
}

/// A lease whose TTL and pulse both outlast a test, so that nothing can be owed to either.
pub fn endless() -> Timing {
    Timing::new(Duration::from_secs(900), Duration::from_secs(300)).unwrap()
}
