//! The production code of the library, on a simulated disk or server and simulated clocks, scheduled from a seed.
//!
//! `actors` use the library as programs do. Each of their calls goes through `calls`, `server` or `host` to the
//! `world`, where `faults` may strike it and the `checker` sees it. `docs/testing.md` has the model.

mod actors;
mod calls;
mod checked_claims;
mod checker;
mod disk;
mod faults;
mod file_server;
mod host;
mod locks;
mod open_file;
mod plan;
mod relay;
mod scheduler;
mod server;
mod server_state;
mod setting;
mod shortcut;
mod world;

use tenure::internals::FileSystem;

pub use checker::{Promise, Violation};
pub use disk::ROOT;
use plan::Plan;
pub use shortcut::Shortcut;
pub use world::Counts;
use world::World;

/// What came of one seed.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    /// The first promise that was broken.
    pub violation: Option<Violation>,
    /// How often each kind of event and fault occurred.
    pub counts: Counts,
    /// Every call and event, if that was asked for.
    pub trace: Vec<String>,
}

/// Runs one seed. The same seed always has the same outcome.
pub fn simulate(seed: u64, traced: bool) -> Outcome {
    simulate_taking(None, seed, traced)
}

/// Runs one seed as if the library took a shortcut.
pub fn simulate_taking(shortcut: Option<Shortcut>, seed: u64, traced: bool) -> Outcome {
    world::install(World::new(seed, Plan::draw(seed, shortcut), traced));
    scheduler::run(actors::direct);
    world::with(|world| Outcome {
        violation: world.checker.verdict.violation().cloned(),
        counts: std::mem::take(&mut world.counts),
        trace: world.trace.take().unwrap_or_default(),
    })
}

/// An empty simulated file system at [`ROOT`], without faults, for this thread.
pub fn file_system() -> impl FileSystem {
    world::install(World::new(0, Plan::default(), false));
    host::Host(world::with(|world| world.start_process(0)))
}
