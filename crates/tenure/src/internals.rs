//! The seams that tenure's own crates use: the command, the cluster stores and the simulator.
//!
//! Nothing here is public API. It may change in any release.

use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use crate::backend::{
    Backend, Bid, Content, Damage, Evidence, Grip, Reading, Renewal, Slot, Standby, Wake,
};
pub use crate::bell::Bell;
pub use crate::clock::{Clock, SystemClock};
pub use crate::daemon::pid_file::PidFile;
pub use crate::daemon::receipt::write as write_receipt;
pub use crate::directory::{is_local, may_lock};
pub use crate::environment::{Environment, Identity, Probe, Processes, Tokens};
pub use crate::fs::{File, FileKind, FileSystem, Lock, Metadata, Open, Place, RealFileSystem};
pub use crate::inheritance::{ROLE, STORE, TOKEN, enclosing, may_enclose, variables};
pub use crate::judge::{Policy, Reason, Verdict, Watch, judge};
pub use crate::lookout::Lookout;
pub use crate::operate::{Repair, SteppedDown, repair, step_down};
pub use crate::record::{Liveness, MAX_RECORD_BYTES, ProcessMark, Record, Witness};
pub use crate::text::{Printable, Span};
use crate::{Claim, Error, Lease, Role, Status, Store};

/// A directory store that runs on the given clock, tokens, processes and file system.
pub fn directory_in(environment: Environment, path: &Path) -> Result<Store, Error> {
    Store::directory_in(environment, path)
}

/// A store that keeps its records in `backend`.
pub fn store_over(environment: Environment, backend: Arc<dyn Backend>) -> Store {
    Store {
        environment,
        backend,
    }
}

/// Where the store keeps one role's record.
pub fn slot(store: &Store, role: &Role) -> Arc<dyn Slot> {
    store.backend.slot(role)
}

/// Makes the claim return before it has tidied up, which [`tidy`] then does.
pub fn hurried(mut claim: Claim) -> Claim {
    claim.is_hurried = true;
    claim
}

/// Finishes a [`hurried`] claim.
pub fn tidy(lease: &mut Lease) {
    lease.grip.tidy();
}

/// The locked descriptor whose closing tells rivals that the holder has died.
pub fn witness(lease: &Lease) -> Option<BorrowedFd<'_>> {
    lease.grip.witness()
}

/// When the holder must have stopped acting, on [`Clock::elapsed`].
pub fn deadline(lease: &Lease) -> Duration {
    lease.deadline()
}

/// The status of a role that has no record.
pub fn vacant(role: &Role) -> Status {
    Status::of(role.clone(), &Reading::absent(), jiff::Timestamp::default())
}
