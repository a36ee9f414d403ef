use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::claim::decision::bounds::Bound;
use crate::claim::judge::OnCorrupt;
use crate::claim::judge::Policy;
use crate::error::Error;
use crate::lease::fence::Fence;
use crate::lease::stop::Stop;
use crate::record::key::{MAX_SLOTS, Stem};
use crate::record::once::Once;
use crate::record::role::Role;
use crate::record::timing::Timing;
use crate::record::{Liveness, Record};
use crate::store::Store;
use crate::store::parts::RoleParts;

const MAX_NAME_BYTES: usize = 256;
const MAX_TEXT_BYTES: usize = 1024;
const MAX_FURTHER_ROLES: usize = 16;
/// It names the owner of a claim that does not.
const OWNER: &str = "TENURE_OWNER";
const METERED_PULSES_PER_TTL: u32 = 6;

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
    /// What the role's parts are named after, where the role was named by that.
    pub(crate) stem: Option<Stem>,
    /// One of [`crate::locks`], which has nothing but its record.
    pub(crate) is_lock: bool,
    /// For a [nested](Claim::nested) claim, the tenure that it is inside.
    pub(crate) outer: Option<Fence>,
    /// It joins the tenure of any of its roles that this process is inside.
    pub(crate) may_nest: bool,
    pub(crate) bound: Bound,
    /// The further roles to hold.
    pub(crate) with: Vec<Role>,
    /// The role and the token of each tenure that the caller has said it is inside.
    pub(crate) inside: Vec<(Stem, String)>,
    pub(crate) supersedes: bool,
    pub(crate) is_turn: bool,
    pub(crate) priority: i32,
    pub(crate) once: Option<Once>,
    pub(crate) policy: Policy,
    /// `None` waits for ever.
    pub(crate) wait_limit: Option<Duration>,
    pub(crate) take_witness: bool,
    /// The caller tidies up after the claim, once it has started its work.
    pub(crate) is_hurried: bool,
    pub(crate) is_supervised: bool,
    pub(crate) stop: Stop,
    pub(crate) on_wait: Option<Observer<Error>>,
    pub(crate) on_recovery: Option<Observer<()>>,
    owner: Option<String>,
    entrypoint: Option<String>,
    hint: Option<String>,
    reason: Option<String>,
    address: Option<String>,
}

pub(crate) struct Observer<T>(pub(crate) Arc<dyn Fn(&T) + Send + Sync>);

impl<T> Clone for Observer<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Observer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Observer")
    }
}

pub(crate) fn claim(store: &Store, role: &Role) -> Claim {
    let timing = usual_timing(store, Timing::default().ttl()).unwrap_or_default();
    let claim = Claim {
        store: store.clone(),
        role: role.clone(),
        stem: None,
        is_lock: false,
        outer: None,
        may_nest: false,
        bound: Bound::ALONE,
        with: Vec::new(),
        inside: Vec::new(),
        supersedes: false,
        is_turn: false,
        priority: 0,
        once: None,
        on_recovery: None,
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
        address: None,
    };
    claim.timing(timing)
}

fn usual_timing(store: &Store, ttl: Duration) -> Result<Timing, Error> {
    match store.about.pace.is_metered {
        true => Timing::new(ttl, ttl / METERED_PULSES_PER_TTL),
        false => Timing::from_ttl(ttl),
    }
}

impl Claim {
    /// Sets the TTL and the pulse interval of this tenure. Rivals judge it by these, not by their own.
    pub fn timing(mut self, timing: Timing) -> Self {
        self.policy.liveness = Liveness::Pulse(timing);
        self
    }

    /// Sets the TTL, with the pulse that is usual on this store: a twentieth of it and at most 3 s,
    /// or a sixth where requests cost money.
    ///
    /// # Errors
    /// As for [`Timing::new`].
    pub fn ttl(self, ttl: Duration) -> Result<Self, Error> {
        let timing = usual_timing(&self.store, ttl)?;
        Ok(self.timing(timing))
    }

    /// Admits `count` holders, from 1 to 1,000, where a plain claim admits only itself. A tenure begins only
    /// if every holder admits that many. Each has a slot, with its own tenures, epochs and fence.
    ///
    /// ```
    /// # use tenure::{Role, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let (store, role) = (Store::directory(&directory)?, Role::new("encoder")?);
    /// let claim = store.claim(&role).slots(2);
    /// let (one, other) = (claim.clone().acquire()?, claim.clone().acquire()?);
    /// assert_eq!((one.slot(), other.slot()), (0, 1));
    /// assert!(claim.acquire().is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn slots(mut self, count: u16) -> Self {
        (self.bound.slots, self.bound.is_shared) = (count, false);
        self
    }

    /// Holds the role beside other shared holders, as readers do. A plain claim waits for all of them,
    /// and keeps later ones out meanwhile. This takes the place of [`Claim::slots`], with the highest count.
    ///
    /// ```
    /// # use tenure::{Role, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let (store, role) = (Store::directory(&directory)?, Role::new("database")?);
    /// let readers = [store.claim(&role).shared().acquire()?, store.claim(&role).shared().acquire()?];
    /// assert!(store.claim(&role).acquire().is_err());
    /// drop(readers);
    /// let writer = store.claim(&role).acquire()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn shared(mut self) -> Self {
        (self.bound.slots, self.bound.is_shared) = (MAX_SLOTS, true);
        self
    }

    /// Holds one more role, of up to 16, under the same lease. All claims take their roles in one order, so
    /// they never deadlock. Losing one ends the lease, and a refusal keeps none. Slots, sharing, keys and
    /// superseding apply only to the first role. [`Fence::others`] has the other tenures.
    ///
    /// ```
    /// # use tenure::{Role, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let store = Store::directory(&directory)?;
    /// let (database, port) = (Role::new("database")?, Role::new("port")?);
    /// let lease = store.claim(&database).with(&port).acquire()?;
    /// assert_eq!(lease.fence().others()[0].role(), &port);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn with(mut self, role: &Role) -> Self {
        if *role != self.role && !self.with.contains(role) {
            self.with.push(role.clone());
        }
        self
    }

    /// Says that the tenure with this role and token cannot end while this claim waits. Of claims that
    /// wait for each other in a circle, one is then refused. The tenures that this process has
    /// [inherited](Store::inherited_fence) count anyway.
    ///
    /// ```
    /// # use tenure::{Role, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let store = Store::directory(&directory)?;
    /// let outer = store.claim(&Role::new("database")?).acquire()?;
    /// let inner = store.claim(&Role::new("port")?).inside(outer.role(), outer.token()).wait().acquire()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn inside(mut self, role: &Role, token: &str) -> Self {
        self.inside.push((Stem::of(role), token.into()));
        self
    }

    /// Makes the earlier standbys leave that also gave this and have no higher priority, and leaves in
    /// turn for a later one. The claim must [wait](Claim::wait). It never displaces a holder.
    ///
    /// ```
    /// # use tenure::{Cause, Error, Role, Store};
    /// # let directory = tempfile::tempdir()?;
    /// # let (store, role) = (Store::directory(&directory)?, Role::new("deploy")?);
    /// match store.claim(&role).wait().supersede().acquire() {
    ///     Ok(lease) => println!("deploying with epoch {}", lease.epoch()),
    ///     Err(Error::Held(refusal)) if refusal.cause == Cause::Superseded => println!("a newer one deploys"),
    ///     Err(other) => return Err(other.into()),
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn supersede(mut self) -> Self {
        self.supersedes = true;
        self
    }

    /// Waits ahead of standbys with a lower priority. The default is 0. It never displaces a holder.
    pub fn priority(mut self, priority: i32) -> Self {
        self.priority = priority;
        self
    }

    /// Claims the role only if no tenure has [succeeded](crate::Lease::succeeded) with this key, and
    /// counts an attempt. [`Once`] has an example.
    pub fn once(mut self, once: Once) -> Self {
        self.once = Some(once);
        self
    }

    /// Names the holder, in at most 256 bytes. The default is `TENURE_OWNER`, or else `user@host`.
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

    /// Says where the holder can be reached, such as its URL, in at most 256 bytes. Followers find it in
    /// the role's [status](Store::watch).
    pub fn address(mut self, address: impl Into<String>) -> Self {
        self.address = Some(address.into());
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
    /// would otherwise end in. After [`Claim::start`] it runs on a thread that other claims need, so keep it short.
    pub fn on_wait(mut self, observer: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        self.on_wait = Some(Observer(Arc::new(observer)));
        self
    }

    /// Calls `observer` when trouble with the store, of which [`Claim::on_wait`] has told, is over.
    #[doc(hidden)]
    pub fn on_recovery(mut self, observer: impl Fn() + Send + Sync + 'static) -> Self {
        self.on_recovery = Some(Observer(Arc::new(move |()| observer())));
        self
    }

    /// Chooses what to do about a record that cannot be understood.
    pub fn on_corrupt(mut self, policy: OnCorrupt) -> Self {
        self.policy.on_corrupt = policy;
        self
    }

    /// With `true`, watches a silent holder for its whole TTL, even where this machine's clock and
    /// the store's both say that its last pulse is older than that.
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

    /// The role's parts, for one claimant.
    pub(crate) fn parts(&self) -> RoleParts {
        match &self.stem {
            Some(stem) => self.store.parts_at(stem, self.role.clone()),
            None => self.store.parts(&self.role),
        }
    }

    /// The parts of the role that was asked for, where a nested claim's `own` are those of a hidden one.
    pub(crate) fn asked_for<'a>(&'a self, own: &'a RoleParts) -> &'a RoleParts {
        self.outer.as_ref().map_or(own, Fence::parts)
    }

    fn check(&self) -> Result<(), Error> {
        let (slots, has_key) = (self.bound.slots, self.once.is_some());
        let asks_for_more = has_key || slots > 1 || self.supersedes || !self.with.is_empty();
        Err(if !(1..=MAX_SLOTS).contains(&slots) {
            Error::invalid(format!(
                "{slots} slots are impossible: choose 1 to {MAX_SLOTS}"
            ))
        } else if has_key && slots > 1 {
            Error::invalid(
                "a key runs once only in a role with one slot: leave the key out, or the slots or the sharing",
            )
        } else if self.once.as_ref().is_some_and(|it| it.needs_commit)
            && self.store.about.success_function.is_none()
        {
            Error::no_commits()
        } else if self.is_lock && asks_for_more {
            Error::invalid("a lock has no slots, no keys and no queue: claim a role instead")
        } else if self.supersedes && self.wait_limit == Some(Duration::ZERO) {
            Error::advising(
                "only a claim that waits can supersede others. ",
                "Give {wait} too",
            )
        } else if self.with.len() > MAX_FURTHER_ROLES {
            Error::invalid(format!(
                "a claim takes at most {MAX_FURTHER_ROLES} further roles: use one role for several things"
            ))
        } else {
            return Ok(());
        })
    }

    /// The record to publish, still without its epoch and its key.
    pub(crate) fn draft(&self) -> Result<Record, Error> {
        self.check()?;
        let environment = &self.store.environment;
        let me = environment.processes.identity();
        let owner = match bounded("owner", self.owner.as_deref(), MAX_NAME_BYTES)? {
            None => bounded(OWNER, std::env::var(OWNER).ok().as_deref(), MAX_NAME_BYTES)?,
            named => named,
        };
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
            address: bounded("address", self.address.as_deref(), MAX_NAME_BYTES)?,
            within: self.outer.as_ref().map(|outer| outer.token().into()),
            liveness: self.policy.liveness,
            bound: Some(self.bound.slots).filter(|_| !self.is_lock),
            shared: self.bound.is_shared,
            is_turn: self.is_turn,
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
