use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::claim::attempt::Claimant;
use crate::claim::judge::OnCorrupt;
use crate::claim::judge::Policy;
use crate::error::Error;
use crate::lease::held::Lease;
use crate::record::role::Role;
use crate::record::timing::Timing;
use crate::record::{Liveness, Record};
use crate::store::Store;
use crate::store::interface::RecordHandle;
use crate::sys::stop::Stop;

const MAX_NAME_BYTES: usize = 256;
const MAX_TEXT_BYTES: usize = 1024;

/// A request for a role, begun by [`Store::claim`] and made by [`Claim::acquire`].
///
/// ```
/// # use std::time::Duration;
/// # use tenure::{Role, Store, Timing};
/// # let directory = tempfile::tempdir()?;
/// # let store = Store::directory(&directory)?;
/// let lease = store
///     .claim(&Role::new("indexer")?)
///     .timing(Timing::from_ttl(Duration::from_secs(15))?)
///     .hint("the indexer runs under systemd")
///     .wait_for(Duration::from_secs(30))
///     .acquire()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is claimed until `acquire`"]
pub struct Claim {
    pub(crate) store: Store,
    pub(crate) role: Role,
    pub(crate) handle: Arc<dyn RecordHandle>,
    pub(crate) policy: Policy,
    /// `None` waits for ever.
    pub(crate) wait_limit: Option<Duration>,
    pub(crate) take_witness: bool,
    /// The caller tidies up after the claim, once it has started its work.
    pub(crate) is_hurried: bool,
    pub(crate) is_supervised: bool,
    pub(crate) stop: Stop,
    pub(crate) on_wait: Option<Observer>,
    owner: Option<String>,
    entrypoint: Option<String>,
    hint: Option<String>,
    reason: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Observer(pub(crate) Arc<dyn Fn(&Error) + Send + Sync>);

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Observer")
    }
}

impl Claim {
    pub(crate) fn new(store: &Store, role: &Role, handle: Arc<dyn RecordHandle>) -> Self {
        Self {
            store: store.clone(),
            role: role.clone(),
            handle,
            policy: Policy::default(),
            wait_limit: Some(Duration::ZERO),
            take_witness: true,
            is_hurried: false,
            is_supervised: false,
            stop: Stop::new(),
            on_wait: None,
            owner: None,
            entrypoint: None,
            hint: None,
            reason: None,
        }
    }

    /// Sets the TTL and the pulse interval of this tenure. Rivals judge it by these, not by their own.
    pub fn timing(mut self, timing: Timing) -> Self {
        self.policy.liveness = Liveness::Pulse(timing);
        self
    }

    /// Names the holder, in at most 256 bytes. The default is `user@host`.
    pub fn owner(mut self, owner: impl Into<String>) -> Self {
        self.owner = Some(owner.into());
        self
    }

    /// Names the holder's program, in at most 256 bytes. The default is this program's file name.
    pub fn entrypoint(mut self, entrypoint: impl Into<String>) -> Self {
        self.entrypoint = Some(entrypoint.into());
        self
    }

    /// Adds advice, of at most 1,024 bytes, to a refusal of this claim and to those that it causes.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Says why the role is held, in at most 1,024 bytes.
    pub fn reason(mut self, reason: impl Into<String>) -> Self {
        self.reason = Some(reason.into());
        self
    }

    /// Stands by until the role is free, instead of being refused.
    pub fn wait(mut self) -> Self {
        self.wait_limit = None;
        self
    }

    /// Stands by for this long before being refused.
    pub fn wait_for(mut self, limit: Duration) -> Self {
        self.wait_limit = Some(limit);
        self
    }

    /// Lets `stop` end the wait, and later the [daemon](crate::daemon) that is booted from the lease.
    pub fn stop_on(mut self, stop: &Stop) -> Self {
        self.stop = stop.clone();
        self
    }

    /// Calls `observer` when a wait begins and when its cause changes, with the error that the claim
    /// would otherwise end in.
    pub fn on_wait(mut self, observer: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        self.on_wait = Some(Observer(Arc::new(observer)));
        self
    }

    /// Chooses what to do about a record that cannot be understood.
    pub fn on_corrupt(mut self, policy: OnCorrupt) -> Self {
        self.policy.on_corrupt = policy;
        self
    }

    /// With `true`, watches a silent holder for its whole TTL, however old its last pulse looks.
    pub fn ignore_clock(mut self, ignore: bool) -> Self {
        self.policy.ignore_clock = ignore;
        self
    }

    /// Makes rivals wait out the TTL even when they can see that this process has died. Choose this
    /// where the work is done by another process, which would outlive this one.
    pub fn without_witness(mut self) -> Self {
        self.take_witness = false;
        self
    }

    /// Claims the role.
    ///
    /// A live holder is left untouched. Even a claim that does not wait may first watch a doubtful
    /// record: usually for two of its pulses, and for at most its TTL.
    ///
    /// # Errors
    /// [`Error::Held`] names the holder. [`Error::Unjudgeable`], [`Error::Unverified`] and the errors
    /// of the store say why it is not known whether there is one. [`Error::Stopped`] follows a [`Stop`].
    pub fn acquire(self) -> Result<Lease, Error> {
        let draft = self.draft()?;
        Claimant::new(&self, draft).acquire()
    }

    /// The record to publish, still without its epoch.
    pub(crate) fn draft(&self) -> Result<Record, Error> {
        let environment = &self.store.environment;
        let me = environment.processes.identity();
        let owner = bounded("owner", self.owner.as_deref(), MAX_NAME_BYTES)?;
        let entrypoint = bounded("entrypoint", self.entrypoint.as_deref(), MAX_NAME_BYTES)?;
        let own_entrypoint = || me.entrypoint.chars().take(MAX_NAME_BYTES).collect();
        Ok(Record {
            role: self.role.to_string(),
            owner: owner.unwrap_or_else(|| format!("{}@{}", me.user, me.host)),
            pid: me.pid,
            entrypoint: Some(entrypoint.unwrap_or_else(own_entrypoint)),
            host: Some(me.host),
            hint: bounded("hint", self.hint.as_deref(), MAX_TEXT_BYTES)?,
            reason: bounded("reason", self.reason.as_deref(), MAX_TEXT_BYTES)?,
            liveness: self.policy.liveness,
            process: me.mark,
            supervised: self.is_supervised,
            ..Record::blank(environment.tokens.draw(), environment.clock.wall())
        })
    }
}

/// Blank text counts as none.
fn bounded(name: &str, text: Option<&str>, limit: usize) -> Result<Option<String>, Error> {
    match text.map(str::trim).filter(|text| !text.is_empty()) {
        Some(text) if text.len() > limit => Err(Error::invalid(format!(
            "the {name} is {} bytes long: shorten it to {limit}",
            text.len()
        ))),
        text => Ok(text.map(str::to_owned)),
    }
}
