use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::error::Error;
use crate::lease::held::of_further_role;
use crate::lease::state::LeaseState;
use crate::lease::turn;
use crate::record::history::Outcome;
use crate::record::key::split_token;
use crate::record::role::Role;
use crate::record::{Liveness, Record};
use crate::store::Store;
use crate::store::interface::{Care, Evidence, Reading, RecordHandle};
use crate::store::parts::RoleParts;
use crate::sys::clock::{Clock, age};

/// Lets work that was begun earlier take effect only while its tenure is current.
///
/// It is cheap to clone and can be sent to any thread. It does not keep the role: the
/// [`Lease`](crate::Lease) does.
///
/// ```
/// # use tenure::{Error, Role, Store};
/// # let directory = tempfile::tempdir()?;
/// # let (store, role) = (Store::directory(&directory)?, Role::new("backup")?);
/// # let report = directory.path().join("report");
/// let lease = store.claim(&role).acquire()?;
/// let fence = lease.fence();
/// fence.write(&report, &b"in time"[..])?;
///
/// lease.release()?;
/// assert!(matches!(fence.write(&report, &b"too late"[..]), Err(Error::Lost { .. })));
/// assert_eq!(std::fs::read(&report)?, b"in time");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Fence(Arc<Fenced>);

#[derive(Clone, Debug)]
struct Fenced {
    record: Record,
    handle: Arc<dyn RecordHandle>,
    state: Arc<LeaseState>,
    parts: RoleParts,
    /// The pulses are another process's, so only the store knows how the tenure stands.
    joined: bool,
    previous: Option<Outcome>,
    others: Vec<Fence>,
    /// For a joined tenure, the nested run's own tenures, which its work is inside too.
    nested: Vec<Fence>,
}

pub(crate) fn fence(store: &Store, role: &Role, token: &str) -> Result<Fence, Error> {
    Fence::join(store.parts(role), token)
}

impl Fence {
    pub(crate) fn of_holder(
        record: &Record,
        handle: Arc<dyn RecordHandle>,
        state: &Arc<LeaseState>,
        parts: RoleParts,
        previous: Option<Outcome>,
    ) -> Self {
        Self(Arc::new(Fenced {
            record: record.clone(),
            handle,
            state: state.clone(),
            parts,
            joined: false,
            previous,
            others: Vec::new(),
            nested: Vec::new(),
        }))
    }

    pub(crate) fn with_others(&self, others: &[Self]) -> Self {
        Self(Arc::new(Fenced {
            others: others.into(),
            ..Fenced::clone(&self.0)
        }))
    }

    pub(crate) fn with_nested(&self, nested: Vec<Self>) -> Self {
        Self(Arc::new(Fenced {
            nested,
            ..Fenced::clone(&self.0)
        }))
    }

    pub(super) fn nested(&self) -> &[Self] {
        &self.0.nested
    }

    fn join(parts: RoleParts, token: &str) -> Result<Self, Error> {
        let (role, handle) = (&parts.role, parts.record(split_token(token).0));
        let reading = handle.read()?;
        Ok(Self(Arc::new(Fenced {
            record: living(&reading, role, token)?.clone(),
            handle,
            state: Arc::new(LeaseState::new(role.clone(), Duration::MAX)),
            parts,
            joined: true,
            previous: None,
            others: Vec::new(),
            nested: Vec::new(),
        })))
    }

    /// Checks, just before an effect, that the store still names this tenure and that the holder's
    /// deadline has not passed.
    ///
    /// This is check-then-act: a pause between the check and the effect can let a successor in.
    /// Where that matters, use [`Fence::write`], or have the receiver compare the [epoch](Fence::epoch):
    ///
    /// ```sql
    /// UPDATE jobs SET state = 'done', epoch = :epoch WHERE id = :id AND epoch <= :epoch;
    /// ```
    ///
    /// # Errors
    /// [`Error::Lost`] is final. After [`Error::Unverified`], or an error of the store, a later check may pass.
    pub fn check(&self) -> Result<(), Error> {
        let tenure = &*self.0;
        tenure.state.not_ended()?;
        for other in &tenure.others {
            tenure.state.note(
                other
                    .check()
                    .map_err(|why| of_further_role(self.role(), why)),
            )?;
        }
        let reading = tenure.handle.read()?;
        self.find(&reading)?;
        if tenure.record.is_turn {
            tenure.state.note(self.check_turn(&reading))?;
        }
        if !tenure.joined && reading.evidence != Evidence::Expired {
            return tenure.state.permits(self.clock().elapsed());
        }
        // The pulse just read is verified only once no claim that missed it can land.
        self.find(&tenure.handle.look(Care::Settled(&tenure.record))?)?;
        match self.shows_overdue(&reading) {
            true => Err(tenure.state.overdue()),
            false => Ok(()),
        }
    }

    /// Whether the store shows that the holder's deadline has passed.
    pub(crate) fn is_overdue(&self) -> Result<bool, Error> {
        Ok(self.shows_overdue(&self.0.handle.read()?))
    }

    pub(super) fn shows_overdue(&self, reading: &Reading) -> bool {
        let is_old = |record: &Record| match record.liveness {
            Liveness::Pulse(timing) => {
                let good_for = if record.is_turn {
                    turn::validity(timing)
                } else {
                    timing.validity()
                };
                age(record.last_pulse, self.clock().wall()) >= good_for
            }
            Liveness::Process => false,
        };
        match reading.evidence {
            Evidence::Alive => false,
            Evidence::Expired => true,
            _ => reading.record().is_some_and(is_old),
        }
    }

    fn find<'a>(&self, reading: &'a Reading) -> Result<&'a Record, Error> {
        let found = living(reading, self.role(), self.token());
        self.0.state.note(found)
    }

    /// Replaces the file at `path` with `content`, whole and durably, if and only if the tenure is
    /// current at that instant, however long this thread is paused on the way.
    ///
    /// The content is streamed. If reading it fails, nothing is replaced. An existing file keeps its
    /// mode, group and ACL, and its owner where that is allowed, or the write fails. `path` must be on
    /// the same mount as the store, and not be a symbolic link.
    ///
    /// # Errors
    /// Those of [`Fence::check`], [`Error::Io`], and [`Error::Unsupported`] for a store on a server.
    /// The file is then whole: as it was or, if the file system failed at the last step, replaced.
    pub fn write(&self, path: impl AsRef<Path>, mut content: impl Read) -> Result<(), Error> {
        let tenure = &*self.0;
        self.check()?;
        let written = tenure
            .handle
            .write(&tenure.record, path.as_ref(), &mut content);
        tenure.state.note(written)
    }

    /// Completes, with an [`Error::Lost`], once a pulse, a check or a write has found the tenure
    /// over, or it has been released. It works with any async runtime.
    pub fn ended(&self) -> impl Future<Output = Error> + Send + 'static + use<> {
        self.0.state.clone().when(|it| it.not_ended().err())
    }

    /// How the last work in this slot ended, so that this can clean up after one that [vanished](Outcome::Vanished).
    /// It is `None` for the first tenure, and in a process that has [joined](Store::fence) this one.
    ///
    /// ```
    /// # use tenure::{Ending, Outcome, Role, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let (store, role) = (Store::directory(&directory)?, Role::new("deploy")?);
    /// store.claim(&role).acquire()?.finish(Ending::Failed, None)?;
    /// assert_eq!(store.claim(&role).acquire()?.fence().previous(), Some(Outcome::Failed));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn previous(&self) -> Option<Outcome> {
        self.0.previous
    }

    /// The tenures of the [further roles](crate::Claim::with), in the order of their names. A check includes them.
    pub fn others(&self) -> &[Self] {
        &self.0.others
    }

    pub(super) fn is_joined(&self) -> bool {
        self.0.joined
    }

    pub(crate) fn state(&self) -> &LeaseState {
        &self.0.state
    }

    pub(crate) fn parts(&self) -> &RoleParts {
        &self.0.parts
    }

    pub(crate) fn record(&self) -> &Record {
        &self.0.record
    }

    pub(crate) fn owner(&self) -> &str {
        &self.0.record.owner
    }

    pub(crate) fn clock(&self) -> &dyn Clock {
        &*self.0.parts.environment.clock
    }

    /// The role.
    pub fn role(&self) -> &Role {
        self.0.state.role()
    }

    /// The tenure's [token](crate::Lease::token).
    pub fn token(&self) -> &str {
        &self.0.record.token
    }

    /// The tenure's [epoch](crate::Lease::epoch).
    pub fn epoch(&self) -> u64 {
        self.0.record.epoch
    }

    /// The tenure's [slot](crate::Claim::slots), from 0.
    pub fn slot(&self) -> u16 {
        split_token(self.token()).0
    }
}

/// A dead holder's tenure can be claimed at any moment, so those who joined it must stop too.
fn living<'a>(reading: &'a Reading, role: &Role, token: &str) -> Result<&'a Record, Error> {
    let record = reading.current(role, token)?;
    match reading.evidence {
        Evidence::Dead => Err(Error::lost(role, "its holder has died")),
        _ => Ok(record),
    }
}
