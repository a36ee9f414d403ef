//! One claim, from its start to the end of its tenure. It knows nothing of JavaScript.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use serde_json::{Value, json};
use tenure::internals::{Work, conclude, give_up_when_overdue, locked};
use tenure::{Claim, Ending, Error, Events, Fence, PendingClaim, PulsedLease, Store};

#[derive(Default)]
pub struct Holding {
    /// The event loop takes this lock, so it is never held while a store is asked.
    stage: Mutex<Stage>,
    /// Held while the lease is in use outside of `stage`, so that an exit waits for a release under way.
    in_use: Mutex<()>,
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
        let mut stage = locked(&self.stage);
        if matches!(*stage, Stage::Opening) {
            *stage = Stage::Claiming(claim.start(), store);
        }
    }

    pub fn join(&self, fence: Fence) -> Value {
        let facts = facts_of(&fence);
        *locked(&self.stage) = Stage::Joined(fence);
        facts
    }

    /// The answer stays with the claim until this takes it. So a claim that is ended just as it wins
    /// gives the role back, as one that nobody has worked under.
    pub fn poll(&self, waker: &Waker) -> Poll<Result<(Value, Events), Error>> {
        let mut stage = locked(&self.stage);
        let Stage::Claiming(pending, store) = &mut *stage else {
            return Poll::Ready(Err(Error::Stopped));
        };
        let lease = std::task::ready!(Pin::new(pending).poll(&mut Context::from_waker(waker)))?;
        // An `AbortSignal` cannot be taken back.
        give_up_when_overdue(&lease, Work::CannotPause);
        let (mut facts, events) = (facts_of(&lease.fence()), lease.events());
        let variables = lease.fence().variables(store).into_iter();
        let variables = variables.map(|(name, value)| (name, value.to_string_lossy().into_owned()));
        facts["variables"] = json!(BTreeMap::from_iter(variables));
        *stage = Stage::Held(Arc::new(lease));
        Poll::Ready(Ok((facts, events)))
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

    /// Leaves the queue or releases the role, and blocks until that is done.
    pub fn end(&self, says: Option<Ending>, was_told_to_stop: bool) -> Result<(), Error> {
        let _in_use = locked(&self.in_use);
        let stage = std::mem::replace(&mut *locked(&self.stage), Stage::Over);
        match stage {
            Stage::Claiming(pending, _) => pending.cancel(),
            Stage::Held(lease) => {
                let lease = Arc::into_inner(lease).expect("it is shared only under `in_use`");
                return conclude(lease, says, was_told_to_stop);
            }
            Stage::Opening | Stage::Joined(_) | Stage::Over => {}
        }
        Ok(())
    }
}

fn facts_of(fence: &Fence) -> Value {
    json!({
        "role": fence.role(),
        "token": fence.token(),
        "epoch": fence.epoch(),
        "slot": fence.slot(),
        "previous": fence.previous(),
        "others": Value::from_iter(fence.others().iter().map(|it| json!({"role": it.role(), "token": it.token(), "epoch": it.epoch()}))),
    })
}
