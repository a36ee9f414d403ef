//! One claim, from its start to the end of its tenure. It knows nothing of JavaScript.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::pin::Pin;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use serde_json::{Value, json};
use tenure::internals::{Work, cancel_keeping, conclude, give_up_when_overdue, locked, observe};
use tenure::{Claim, Ending, Error, Event, Fence, PendingClaim, PulsedLease, Role, Store};

#[derive(Default)]
pub struct Holding {
    /// The event loop takes this lock, so it is never held while a store is asked.
    stage: Mutex<Stage>,
    /// Held while the lease is in use outside of `stage`, so that an exit waits for a release under way.
    in_use: Mutex<()>,
    store_name: OnceLock<OsString>,
}

#[derive(Default)]
enum Stage {
    #[default]
    Opening,
    Claiming(PendingClaim, Store),
    Held(Arc<PulsedLease>),
    /// The tenure is another process's.
    Joined(Fence),
    Over,
}

impl Holding {
    /// Starts the claim, unless it was ended while its store was being opened.
    pub fn start(&self, store: Store, claim: Claim) {
        self.store_name.get_or_init(|| store.location().into());
        let mut stage = locked(&self.stage);
        if matches!(*stage, Stage::Opening) {
            *stage = Stage::Claiming(claim.start(), store);
        }
    }

    /// What the workers of its store are called.
    pub fn store_name(&self) -> OsString {
        self.store_name.get().cloned().unwrap_or_default()
    }

    pub fn join(&self, fence: Fence) -> Value {
        let facts = facts_of(&fence);
        *locked(&self.stage) = Stage::Joined(fence);
        facts
    }

    /// The answer stays with the claim until this takes it. So a claim that is ended just as it wins
    /// gives the role back, as one that nobody has worked under.
    pub fn poll(
        &self,
        waker: &Waker,
        tell: impl Fn(&Role, &Event) + Send + 'static,
    ) -> Poll<Result<Value, Error>> {
        let mut stage = locked(&self.stage);
        let Stage::Claiming(pending, store) = &mut *stage else {
            return Poll::Ready(Err(Error::Stopped));
        };
        let lease = std::task::ready!(Pin::new(pending).poll(&mut Context::from_waker(waker)))?;
        // An `AbortSignal` cannot be taken back.
        give_up_when_overdue(&lease, Work::CannotPause);
        let (mut facts, role) = (facts_of(&lease.fence()), lease.fence().role().clone());
        observe(&lease, move |event| {
            event.iter().for_each(|it| tell(&role, it))
        });
        let variables = lease.fence().variables(store).into_iter();
        let variables = variables.map(|(name, value)| (name, value.to_string_lossy().into_owned()));
        facts["variables"] = json!(BTreeMap::from_iter(variables));
        *stage = Stage::Held(Arc::new(lease));
        Poll::Ready(Ok(facts))
    }

    /// `None` after the end.
    pub fn fence(&self) -> Option<Fence> {
        match &*locked(&self.stage) {
            Stage::Held(lease) => Some(lease.fence()),
            Stage::Joined(fence) => Some(fence.clone()),
            _ => None,
        }
    }

    /// `None` unless the role is held.
    pub fn remaining(&self) -> Option<Duration> {
        match &*locked(&self.stage) {
            Stage::Held(lease) => Some(lease.remaining()),
            _ => None,
        }
    }

    /// `None` unless the role is held.
    pub fn succeeded(&self) -> Option<Result<(), Error>> {
        let _in_use = locked(&self.in_use);
        let lease = match &*locked(&self.stage) {
            Stage::Held(lease) => lease.clone(),
            _ => return None,
        };
        Some(lease.succeeded())
    }

    /// Whether it is a lease that is neither lost nor fully released.
    pub fn holds(&self) -> bool {
        let is_lost = |lease: &PulsedLease| {
            matches!(
                lease.events().next_within(Duration::ZERO),
                Some(Event::Lost(_))
            )
        };
        matches!(&*locked(&self.stage), Stage::Held(lease) if !is_lost(lease))
            || self.in_use.try_lock().is_err()
    }

    /// Ends a claim that has given no lease, and drops `guard` when it has left the queue. Otherwise it gives that back.
    pub fn cancel<T: Send + 'static>(&self, guard: T) -> Option<T> {
        let mut stage = locked(&self.stage);
        if !matches!(*stage, Stage::Opening | Stage::Claiming(..)) {
            return Some(guard);
        }
        if let Stage::Claiming(pending, _) = std::mem::replace(&mut *stage, Stage::Over) {
            cancel_keeping(pending, guard);
        }
        None
    }

    /// Releases the role, and blocks until that is done.
    pub fn end(&self, says: Option<Ending>, was_told_to_stop: bool) -> Result<(), Error> {
        let _in_use = locked(&self.in_use);
        let stage = std::mem::replace(&mut *locked(&self.stage), Stage::Over);
        let Stage::Held(lease) = stage else {
            return Ok(());
        };
        let lease = Arc::into_inner(lease).expect("it is shared only under `in_use`");
        conclude(lease, says, was_told_to_stop)
    }
}

fn facts_of(fence: &Fence) -> Value {
    json!({
        "role": fence.role(),
        "token": fence.token(),
        "epoch": fence.epoch(),
        "slot": fence.slot(),
        "key": fence.key(),
        "previous": fence.previous(),
        "others": Value::from_iter(fence.others().iter().map(|it| json!({"role": it.role(), "token": it.token(), "epoch": it.epoch()}))),
    })
}
