//! The seams that tenure's own crates use: the command, the cluster stores and the simulator.
//!
//! Nothing here is public API. It may change in any release.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::claim::builder::Claim;
pub use crate::claim::judge::{Policy, Reason, Verdict, Watch, judge};
pub use crate::daemon::pid_file::PidFile;
pub use crate::daemon::receipt::{check_path as check_receipt_path, write as write_receipt};
use crate::default_store::with_earlier_defaults;
pub use crate::default_store::{exists as default_store_exists, path as default_store_path};
use crate::error::Error;
pub use crate::error::advice::Advice;
pub use crate::error::suggestion;
use crate::lease::fence::Fence;
use crate::lease::held::Lease;
pub use crate::lease::inheritance::{ROLE, STORE, TOKEN, tree_variable};
pub use crate::lease::policy::{Work, ending_of};
use crate::lease::pulsed::PulsedLease;
pub use crate::lease::pulser::Pulser;
pub use crate::operate::history::{Tally, histories};
pub use crate::operate::status::each_status;
pub use crate::operate::turn;
pub use crate::record::duration;
pub use crate::record::ending::{Mark, Report};
pub use crate::record::key::{Part, Stem};
pub use crate::record::once::OnceSettings;
use crate::record::role::Role;
pub use crate::record::role::digest;
pub use crate::record::{Liveness, MAX_RECORD_BYTES, ProcessMark, Record, Witness};
use crate::store::Store;
pub use crate::store::backend::{
    About, Backend, Document, Listed, NewTicket, Pace, RoleName, StoredTicket, Tickets,
};
pub use crate::store::conditional::value::{asks_to_stop, encode_value};
pub use crate::store::interface::{
    Care, ClaimAttempt, Conditions, Content, Damage, Evidence, HeldRecord, Reading, RecordHandle,
    Renewal, Standby, Wake,
};
pub use crate::store::last_releases::LastReleases;
pub use crate::store::prefix::Prefix;
pub use crate::store::{conditional::open as conditional_in, directory::open as directory_in};
pub use crate::sys::clock::{Clock, SystemClock};
pub use crate::sys::environment::{Environment, Identity, Probe, Processes, Tokens};
pub use crate::sys::fs::{
    Attributes, Descriptor, File, FileKind, FileSystem, Lock, Metadata, Open, RealFileSystem, Times,
};
pub use crate::sys::panics::catching;
pub use crate::sys::per_process::PerProcess;
#[cfg(any(target_os = "macos", tenure_portable))]
pub use crate::sys::process_table;
#[cfg(all(target_os = "linux", not(tenure_portable)))]
pub use crate::sys::procfs;
pub use crate::sys::text::{Printable, Span};
pub use crate::sys::threads::spawn;
pub use crate::sys::tree_marks::TreeMark;
pub use crate::sys::wakeup::{Wakeup, locked};
pub use crate::sys::watch_thread::WatchThread;
pub use crate::sys::workers::{Lane, Task, Workers};

/// A directory that the user has named. If it is or was a default store, it is the whole of that.
pub fn named_directory(path: &Path) -> Result<Store, Error> {
    with_earlier_defaults(Store::directory(path)?)
}

/// A store that keeps its records in `backend`.
pub fn store_over(environment: Environment, about: About, backend: Arc<dyn Backend>) -> Store {
    Store::over(environment, about, backend)
}

/// The reverse of [`store_over`].
pub fn beneath(store: &Store) -> (About, Arc<dyn Backend>) {
    (About::clone(&store.about), store.backend.clone())
}

/// Where the store keeps one role's record.
pub fn handle(store: &Store, role: &Role) -> Arc<dyn RecordHandle> {
    store.parts(role).record(0)
}

/// Makes the claim return before it has tidied up, which [`tidy`] then does.
pub fn hurried(mut claim: Claim) -> Claim {
    claim.is_hurried = true;
    claim
}

/// For a claim whose wait could never end. It makes nobody else leave either.
pub fn without_waiting(mut claim: Claim) -> Claim {
    claim.supersedes = false;
    claim.wait_for(Duration::ZERO)
}

/// Marks the tenure as that of a `tenure run`, which only the members of its process tree may join.
pub fn supervised(mut claim: Claim) -> Claim {
    claim.is_supervised = true;
    claim
}

/// Where this process is inside a tenure of the role, makes the claim contend only with those beside it.
pub fn nested(claim: Claim) -> Result<Claim, Error> {
    claim.nested()
}

/// The tenure that a [`nested`] claim has joined.
pub fn joined(claim: &Claim) -> Option<Fence> {
    claim.outer.clone()
}

/// Whether it is a turn from `tenure acquire`.
pub fn is_turn(holder: &crate::Holder) -> bool {
    holder.is_turn
}

/// The role's name as it was typed.
pub fn spelling(role: &Role) -> &str {
    role.spelling().unwrap_or(role.as_str())
}

/// Says which processes alone keep the tenure, for `status` and refusals.
pub fn note_leftovers(tenure: &Fence, processes: &str) {
    tenure.note_leftovers(processes);
}

/// Finishes a [`hurried`] claim. What it returns may take long, so call that while the lease is pulsed.
pub fn tidy(lease: &mut Lease) -> impl FnOnce() + use<> {
    lease.chores()
}

/// The tenure that the work is told of: the one that a [`nested`] claim has joined, or else its own.
pub fn shown(lease: &Lease) -> Fence {
    lease.shown()
}

/// The token of each of the lease's roles.
pub fn tokens(lease: &Lease) -> Vec<String> {
    lease.all().map(|it| it.token().into()).collect()
}

/// For each role, the locked descriptor whose closing tells rivals that the holder has died.
pub fn witnesses(lease: &Lease) -> impl Iterator<Item = Descriptor<'_>> {
    lease
        .all()
        .filter_map(|it| it.held.locks().witness?.descriptor())
}

/// For each role, the locked descriptor that shows rivals a holder whose record has been deleted.
pub fn presences(lease: &Lease) -> impl Iterator<Item = Descriptor<'_>> {
    lease
        .all()
        .filter_map(|it| it.held.locks().presence?.descriptor())
}

/// When the holder must have stopped acting, on [`Clock::elapsed`].
pub fn deadline(lease: &Lease) -> Duration {
    lease.deadline()
}

/// As [`Lease::finish`], for a lease that a [`Pulser`] has. It records no success for a key.
/// `tell` hears the result before the history is written.
pub fn finish(lease: &mut Lease, report: Report, tell: impl FnOnce(Result<(), Error>)) {
    lease.give_up_and_tell(report, tell);
}

/// Whether only a commit is the success of its key.
pub fn needs_commit(lease: &Lease) -> bool {
    lease.key.as_ref().is_some_and(|it| it.once.needs_commit)
}

/// Has the tenure end as lost when such work [may wait no longer](Work::gives_up_at) for a pulse.
pub fn give_up_when_overdue(lease: &PulsedLease, work: Work) {
    lease.state.set_work(work);
}

/// Gives the role up, and records the [ending](ending_of) of its work.
///
/// # Errors
/// Those of [`Lease::finish`] or, with nothing to record, of [`Lease::release`].
pub fn conclude(
    lease: PulsedLease,
    says: Option<crate::Ending>,
    was_told_to_stop: bool,
) -> Result<(), Error> {
    lease
        .pulser
        .end_with(|lease| lease.conclude(says, was_told_to_stop, None), Ok(()))
}

/// Calls `observer` with each event of the tenure, and with `None` at its end. It must not block.
pub fn observe(lease: &PulsedLease, observer: impl FnMut(Option<crate::Event>) + Send + 'static) {
    lease.state.observe(observer);
}

/// As [`Claim::start`], but a local disk is asked on this thread first.
pub fn start_here(claim: Claim) -> crate::PendingClaim {
    claim.start_after(true)
}

/// Cancels the claim, and drops `guard` once it has left the queue and holds nothing.
pub fn cancel_keeping(claim: crate::PendingClaim, guard: impl Send + 'static) {
    claim.cancel_keeping(guard);
}

/// Has a worker wait for the watcher's next changes, and give it back with them.
pub fn next_changes(
    watcher: crate::Watcher,
    tell: impl FnOnce(crate::Watcher, Result<Vec<crate::Status>, Error>) + Send + 'static,
) -> Result<Task, Error> {
    watcher.next_changes(tell)
}

/// Whether a clone of the store, or a claim or a lease of it, exists besides this one.
pub fn is_in_use(store: &Store) -> bool {
    Arc::strong_count(&store.about) > 1
}
