use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use crate::error::Error;
use crate::lease::fence::Fence;
use crate::lease::keys::RETRY_SUCCESS;
use crate::lease::policy::ending_of;
use crate::lease::state::LeaseState;
use crate::lease::stop::Stop;
use crate::record::ending::{Circumstances, EndCause, Ending, Mark, Report};
use crate::record::history::{Outcome, Tenure};
use crate::record::once::Key;
use crate::record::role::Role;
use crate::record::{Liveness, Record};
use crate::store::interface::{HeldRecord, RecordHandle};
use crate::store::parts::RoleParts;
use crate::sys::environment::Environment;

/// A role, held for as long as it is pulsed. Dropping it releases the role.
///
/// ```
/// # use tenure::{Pulse, Role, Store};
/// # let directory = tempfile::tempdir()?;
/// # let (store, role) = (Store::directory(&directory)?, Role::new("backup")?);
/// # let mut batches = 0..1;
/// let mut lease = store.claim(&role).acquire()?;
/// while !lease.asked_to_stop() {
///     match lease.pulse() {
///         Pulse::Held if batches.next().is_none() => break,
///         Pulse::Held => {}
///         Pulse::Contended(_) => std::thread::sleep(lease.until_next_pulse()),
///         Pulse::Lost(why) => return Err(why.into()),
///     }
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "dropping a lease releases the role"]
pub struct Lease {
    pub(crate) held: Box<dyn HeldRecord>,
    pub(crate) predecessor: Option<Box<Record>>,
    fence: Fence,
    pub(crate) state: Arc<LeaseState>,
    pub(crate) environment: Environment,
    /// The claim's.
    pub(crate) stop: Stop,
    pub(crate) key: Option<Box<Key>>,
    /// For a nested run, the tenure that it is inside.
    pub(crate) outer: Option<Fence>,
    /// The further roles of its claim, which are pulsed and released with it.
    pub(crate) others: Vec<Self>,
    has_succeeded: bool,
    put_off: Vec<Box<dyn Any + Send>>,
    is_tidy: bool,
    /// When the last verified pulse began, and the last of any outcome.
    verified_at: Duration,
    attempted_at: Duration,
    released: bool,
    /// The process that acquired it.
    pid: u32,
}

/// The answer to [`Lease::pulse`].
#[derive(Debug)]
#[must_use = "a pulse that is not `Held` forbids acting"]
pub enum Pulse {
    /// The role is ours: act, until [`Lease::remaining`] runs out.
    Held,
    /// It could not be verified: do nothing, and pulse again.
    Contended(Error),
    /// The tenure is over, and every later pulse says the same.
    Lost(Error),
}

impl Lease {
    /// Its first TTL counts from `began`.
    pub(crate) fn new(
        held: Box<dyn HeldRecord>,
        handle: Arc<dyn RecordHandle>,
        parts: RoleParts,
        began: Duration,
        previous: Option<Outcome>,
    ) -> Self {
        let deadline = deadline_after(began, held.record().liveness);
        let state = Arc::new(LeaseState::new(parts.role.clone(), deadline));
        Self {
            environment: parts.environment.clone(),
            fence: Fence::of_holder(held.record(), handle, &state, parts, previous),
            held,
            predecessor: None,
            state,
            stop: Stop::new(),
            key: None,
            outer: None,
            has_succeeded: false,
            others: Vec::new(),
            put_off: Vec::new(),
            is_tidy: false,
            verified_at: began,
            attempted_at: began,
            released: false,
            pid: std::process::id(),
        }
    }

    /// Makes one lease of all that a claim has won.
    pub(crate) fn together_with(mut self, others: Vec<Self>) -> Self {
        let fences = Vec::from_iter(others.iter().map(Self::shown));
        self.outer = self.outer.take().map(|it| it.with_others(&fences));
        self.fence = self.fence.with_others(&fences);
        (self.state).verified_until(
            others
                .iter()
                .map(Self::deadline)
                .fold(self.deadline(), Duration::min),
        );
        self.others = others;
        self
    }

    /// This lease and those of its further roles.
    pub(crate) fn all(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.others)
    }

    /// Calls `act` for the record of each of them.
    pub(crate) fn for_each_record(&mut self, mut act: impl FnMut(&mut dyn HeldRecord)) {
        act(&mut *self.held);
        self.others.iter_mut().for_each(|it| act(&mut *it.held));
    }

    /// The tenure that its work is told of.
    pub(crate) fn shown(&self) -> Fence {
        let nested = self.all().filter(|it| it.outer.is_some()).map(Self::fence);
        self.outer
            .as_ref()
            .unwrap_or(&self.fence)
            .with_nested(nested.collect())
    }

    /// The turn that its pulses keep alive.
    pub(crate) fn joined_turn(&self) -> Option<&Fence> {
        self.outer.as_ref().filter(|it| it.record().is_turn)
    }

    /// Keeps something whose dropping takes time, until the lease is tidied.
    pub(crate) fn put_off(&mut self, value: Box<dyn Any + Send>) {
        // The ticket comes last and goes first, since the next standby waits for that.
        self.put_off.insert(0, value);
    }

    /// Does what the claim put off for the sake of speed.
    pub(crate) fn tidy(&mut self) {
        self.chores()();
    }

    /// The same, but leaves to the caller what may be done beside the pulses.
    pub(crate) fn chores(&mut self) -> impl FnOnce() + use<> {
        let (put_off, mut untold) = (std::mem::take(&mut self.put_off), None);
        if !std::mem::replace(&mut self.is_tidy, true) {
            self.held.tidy();
            // A holder that released its role has written its own history.
            let previous = self.predecessor.as_deref();
            let previous = previous.filter(|it| !it.released);
            untold = previous.and_then(Tenure::ended);
        }
        let untold = untold.map(|tenure| (self.fence.parts().clone(), tenure));
        move || {
            drop(put_off);
            if let Some((parts, tenure)) = untold {
                parts.add_to_history(&tenure);
            }
        }
    }

    /// Shows rivals that the holder lives, and verifies that it still holds the role.
    ///
    /// A late pulse is no loss: if nobody took over meanwhile, the tenure goes on.
    pub fn pulse(&mut self) -> Pulse {
        match self.renew() {
            Ok(()) => Pulse::Held,
            Err(lost @ Error::Lost { .. }) => Pulse::Lost(lost),
            Err(other) => {
                self.state.doubt(&other);
                Pulse::Contended(other)
            }
        }
    }

    fn renew(&mut self) -> Result<(), Error> {
        self.state.not_ended()?;
        // Its write could land long after the parent has released.
        if std::process::id() != self.pid {
            return Err(Error::lost(
                self.role(),
                "it is that of the process which forked this one",
            ));
        }
        let began = self.environment.clock.elapsed();
        self.attempted_at = began;
        let after_gap = began.saturating_sub(self.verified_at) > self.ttl() / 2;
        let renewal = self.held.pulse(self.environment.clock.wall(), after_gap);
        if self.state.note(renewal)?.asked_to_stop {
            self.state.ask_to_stop();
        }
        self.verified_at = began;
        self.joined_turn()
            .map_or(Ok(()), |it| self.state.note(it.renew_turn()))?;
        let mut deadline = deadline_after(began, self.held.record().liveness);
        for other in &mut self.others {
            if let Err(why) = other.renew() {
                return self
                    .state
                    .note(Err(of_further_role(self.fence.role(), why)));
            }
            if other.asked_to_stop() {
                self.state.ask_to_stop();
            }
            deadline = deadline.min(other.deadline());
        }
        self.state.verified_until(deadline);
        // The pulse itself may have taken longer than it is good for.
        self.state.permits(self.environment.clock.elapsed())
    }

    /// How long the holder may go on acting without another held pulse.
    ///
    /// It counts nine tenths of the TTL from the start of the last one, and runs on during suspend.
    pub fn remaining(&self) -> Duration {
        self.deadline()
            .saturating_sub(self.environment.clock.elapsed())
    }

    pub(crate) fn deadline(&self) -> Duration {
        self.state.deadline()
    }

    /// Whether the last pulse was held, and is still good.
    pub(crate) fn may_act(&self) -> bool {
        self.state.permits(self.environment.clock.elapsed()).is_ok()
    }

    /// How long until the next pulse is due.
    pub fn until_next_pulse(&self) -> Duration {
        let pulses = self
            .all()
            .map(|it| it.held.record().liveness.pace().pulse());
        let due = self.attempted_at + pulses.min().unwrap_or_default();
        due.saturating_sub(self.environment.clock.elapsed())
    }

    /// How long after its last pulse this holder may be replaced.
    pub fn ttl(&self) -> Duration {
        self.held.record().liveness.pace().ttl()
    }

    /// Whether a pulse has found a request from `tenure stop`. Finish up and release.
    pub fn asked_to_stop(&self) -> bool {
        self.state.is_asked_to_stop()
    }

    /// The role.
    pub fn role(&self) -> &Role {
        self.fence.role()
    }

    /// The random name of this tenure. A child process joins it with [`Store::fence`](crate::Store::fence).
    pub fn token(&self) -> &str {
        self.fence.token()
    }

    /// A number above that of every earlier tenure of the role, and below 2<sup>63</sup>.
    ///
    /// Send it along with each effect, to a system that rejects numbers below the highest it has seen.
    pub fn epoch(&self) -> u64 {
        self.fence.epoch()
    }

    /// The [slot](crate::Claim::slots), from 0.
    pub fn slot(&self) -> u16 {
        self.fence.slot()
    }

    /// The [key](Fence::key) that it was claimed with.
    pub fn key(&self) -> Option<&str> {
        self.fence.key()
    }

    /// Says that the work has succeeded. That is recorded at once for the claim's [key](crate::Claim::once),
    /// if it has one, and in the history on release.
    ///
    /// # Errors
    /// [`Error::Lost`] if the tenure is over, [`Error::Uncommitted`], and those of the store. The key may then run again.
    pub fn succeeded(&mut self) -> Result<(), Error> {
        let Some(key) = self.key.clone().filter(|_| !self.has_succeeded) else {
            self.has_succeeded = true;
            return self.state.not_ended();
        };
        // Work that is done twice costs more than a wait, so this outlasts trouble until the deadline.
        let limit = self.deadline();
        loop {
            let recorded = match self.pulse() {
                Pulse::Held => {
                    let (fence, nested) = self.fences_of_keys();
                    fence.record_success(nested, &key)
                }
                Pulse::Contended(why) | Pulse::Lost(why) => Err(why),
            };
            self.has_succeeded = recorded.is_ok();
            match recorded {
                Err(why)
                    if why.may_pass_in_a_tenure() && self.environment.clock.elapsed() < limit =>
                {
                    self.environment
                        .clock
                        .sleep(self.until_next_pulse().min(RETRY_SUCCESS));
                }
                recorded => return recorded,
            }
        }
    }

    /// The tenure whose role has the keys, and this one if that is another.
    pub(crate) fn fences_of_keys(&self) -> (&Fence, Option<&Fence>) {
        match &self.outer {
            Some(outer) => (outer, Some(&self.fence)),
            None => (&self.fence, None),
        }
    }

    /// A handle with which work on other threads checks this tenure, and writes under it.
    pub fn fence(&self) -> Fence {
        self.fence.clone()
    }

    /// Gives the role up. Once this has returned `Ok`, no fenced write of this tenure lands.
    ///
    /// # Errors
    /// If the store could not be told. The role then comes free as after a crash.
    pub fn release(mut self) -> Result<(), Error> {
        self.release_once()
    }

    /// Gives the role up, and says how the work ended and with which exit code, if any.
    /// [`Ending::Succeeded`] includes [`Lease::succeeded`].
    ///
    /// # Errors
    /// As for [`Lease::release`], and [`Error::Lost`] if the tenure turns out to have been over
    /// already, so that the work may have overlapped a successor's.
    pub fn finish(mut self, ending: Ending, exit_code: Option<u8>) -> Result<(), Error> {
        self.conclude(Some(ending), false, exit_code)
    }

    /// Gives the role up, and records what [follows](ending_of) from all that is known of the work.
    pub(crate) fn conclude(
        &mut self,
        says: Option<Ending>,
        was_told_to_stop: bool,
        exit_code: Option<u8>,
    ) -> Result<(), Error> {
        let Some(ending) = ending_of(says, was_told_to_stop, self.has_succeeded) else {
            return self.release_once();
        };
        let is_ours = std::process::id() == self.pid;
        let recorded = if ending == Ending::Succeeded && is_ours {
            self.succeeded()
        } else {
            Ok(())
        };
        let released = self.give_up(Report::of(Mark::Said(ending), exit_code));
        recorded.and(released)
    }

    pub(crate) fn release_once(&mut self) -> Result<(), Error> {
        let mark = ending_of(None, false, self.has_succeeded).map_or(Mark::Released, Mark::Said);
        match self.give_up(Report::of(mark, None)) {
            Err(Error::Lost { .. }) => Ok(()),
            released => released,
        }
    }

    pub(super) fn release_or_warn(&mut self) {
        if let Err(error) = self.release_once() {
            tracing::warn!(role = %self.role(), "the role was not released: {error}");
        }
    }

    /// That of its store.
    pub(super) fn location(&self) -> &std::ffi::OsStr {
        &self.fence.parts().about.location
    }

    /// Releases a role that nobody has worked under.
    pub(crate) fn give_back(&mut self) -> Result<(), Error> {
        self.give_up(Report::unused(self.fence.previous()))
    }

    /// Leaves the tenure to go on without this process.
    pub(crate) fn leave_held(mut self) {
        self.tidy();
        self.released = true;
    }

    pub(crate) fn give_up(&mut self, report: Report) -> Result<(), Error> {
        self.give_up_and_tell(report, |released| released)
    }

    fn circumstances(&self, is_lost: bool) -> Circumstances {
        Circumstances {
            // The list of keys says that it succeeded, whatever came after.
            is_lost: is_lost && !(self.has_succeeded && self.key.is_some()),
            is_overdue: self.state.is_overdue(),
            asked_by: match self.stop.is_signalled() {
                true => Some(EndCause::Signal),
                false => {
                    (self.stop.is_requested() || self.asked_to_stop()).then_some(EndCause::Stop)
                }
            },
        }
    }

    /// `tell` hears how the release went before the history is written, which may take long.
    pub(crate) fn give_up_and_tell<T>(
        &mut self,
        mut report: Report,
        tell: impl FnOnce(Result<(), Error>) -> T,
    ) -> T {
        // A forked child has a copy of the lease, but the role is its parent's.
        if std::mem::replace(&mut self.released, true) || std::process::id() != self.pid {
            return tell(Ok(()));
        }
        // Its key will run again.
        if report.mark == Some(Mark::Said(Ending::Succeeded))
            && self.key.is_some()
            && !self.has_succeeded
        {
            report.mark = Some(Mark::Said(Ending::Failed));
        }
        let (was_current, now) = (self.state.not_ended(), self.environment.clock.wall());
        if report.mark != Some(Mark::Unused) {
            report = report.in_the_light_of(self.circumstances(was_current.is_err()));
        }
        self.state.release();
        let tenure = Tenure::of(&Record {
            released: true,
            last_pulse: now,
            report,
            ..self.held.record().clone()
        });
        let has_history = was_current.is_ok() && self.slot() == 0 && !self.role().is_nested();
        let length = match tenure
            .as_ref()
            .filter(|_| has_history && self.fence.parts().about.pace.checks_claim)
        {
            Some(tenure) => {
                self.held
                    .release_with_history(now, report, &self.fence.parts().line_of(tenure))
            }
            None => self.held.release(now, report).map(|()| None),
        };
        let (length, released) = (
            length.as_ref().ok().copied().flatten(),
            length.and(was_current),
        );
        let tenure = tenure.and_then(|tenure| match released {
            Ok(()) => Some(tenure),
            Err(Error::Lost { .. }) if self.has_succeeded && self.key.is_some() => Some(tenure),
            Err(Error::Lost { .. }) => Some(Tenure {
                outcome: Some(Outcome::Lost),
                ..tenure
            }),
            Err(_) => None,
        });
        if released.is_ok() {
            tracing::debug!(role = %self.role(), "released");
        }
        let role = self.fence.role();
        let others = self.others.iter_mut().map(|it| match report.mark {
            Some(Mark::Unused) => it.give_back(),
            _ => it.give_up(report).map_err(|why| of_further_role(role, why)),
        });
        let told = tell(others.fold(released, Result::and));
        self.tidy();
        match (length, tenure) {
            (Some(length), _) => self.fence.parts().trim_history(length),
            (None, Some(tenure)) => self.fence.parts().add_to_history(&tenure),
            (None, None) => {}
        }
        told
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.release_or_warn();
    }
}

/// The loss of a further role is that of the whole lease of `role`.
pub(super) fn of_further_role(role: &Role, error: Error) -> Error {
    match error {
        Error::Lost { role: other, why } => {
            Error::lost(role, format!("it was held with role '{other}', and {why}"))
        }
        other => other,
    }
}

fn deadline_after(verified_at: Duration, liveness: Liveness) -> Duration {
    match liveness {
        Liveness::Pulse(timing) => verified_at + timing.validity(),
        Liveness::Process => Duration::MAX,
    }
}
