//! The functions and the class that JavaScript sees.

use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use napi::Env;
use napi::bindgen_prelude::Uint8ArraySlice;
use napi_derive::napi;
use serde_json::{Value, json};
use tenure::internals::{Lane, locked};
use tenure::{Error, Role, testing};
use tenure_stores::packages::{Following, Query, Settings, describe, parse, termination};

use crate::exit;
use crate::holding::Holding;
use crate::reply::{self, Callback, Farewell, Listener, PollAgain, in_background};
use crate::request::StoreRequest;

/// JavaScript has checked the request already.
fn checked<T>(parsed: Result<T, Error>) -> napi::Result<T> {
    parsed.map_err(|why| napi::Error::from_reason(why.to_string()))
}

/// Has this thread's claims ended with it, also when it is terminated.
#[napi(catch_unwind)]
pub fn end_with_thread(env: Env) -> napi::Result<()> {
    env.add_env_cleanup_hook(std::thread::current().id(), exit::end_those_of)
        .map(drop)
}

/// Answers a [`Query`].
#[napi(catch_unwind)]
pub fn query(request: String, done: Callback) -> napi::Result<()> {
    let (query, store) = (
        checked(parse::<Query>(&request))?,
        checked(StoreRequest::of(&request))?,
    );
    in_background((&store.name(), query.lane()), done, move || {
        query.answer(|role| store.open(role))
    })
}

/// Asks all leases of this process to stop, and ends all its claims, also the later ones.
#[napi(catch_unwind)]
pub fn stop_all() {
    termination().request_by_signal();
}

/// Whether any thread has a lease that is neither released nor lost.
#[napi(catch_unwind)]
pub fn holds_any() -> bool {
    exit::holds_any()
}

/// The statuses of one role.
#[napi]
#[derive(Default)]
pub struct Watch {
    following: Arc<Mutex<Option<Following>>>,
}

#[napi]
impl Watch {
    /// One on which to call `open`.
    #[napi(constructor, catch_unwind)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Opens the store.
    #[napi(catch_unwind)]
    pub fn open(&self, request: String, role: String, done: Callback) -> napi::Result<()> {
        let (store, following) = (checked(StoreRequest::of(&request))?, self.following.clone());
        in_background((&store.name(), Lane::Opening), done, move || {
            let role = Role::named(&role)?;
            let opened = Following::new(&store.open(Some(&role))?, &role);
            *locked(&following) = Some(opened);
            Ok(Value::Null)
        })
    }

    /// The next status. If there is none yet, `again` is called when there is.
    #[napi(catch_unwind)]
    pub fn poll(&self, again: Listener) -> Option<String> {
        match locked(&self.following)
            .as_ref()?
            .poll(&Waker::from(Arc::new(PollAgain(again))))
        {
            Poll::Ready(status) => Some(reply::encode(reply::reply_of(|| status))),
            Poll::Pending => None,
        }
    }

    /// Ends the watch.
    #[napi(catch_unwind)]
    pub fn close(&self) {
        *locked(&self.following) = None;
    }
}

/// A claim and its tenure, or a tenure that was joined. An act answers whether it was not too late.
#[napi]
#[derive(Default)]
pub struct Handle {
    holding: Arc<Holding>,
}

#[napi]
impl Handle {
    /// One on which to call `start` or `join`.
    #[napi(constructor, catch_unwind)]
    pub fn new() -> Self {
        Self::default()
    }

    /// Opens the store and starts the claim. `on_wait` hears what is in its way, and null when the store works again.
    #[napi(catch_unwind)]
    pub fn start(&self, request: String, on_wait: Listener, done: Listener) -> napi::Result<()> {
        exit::remember(&self.holding);
        let (holding, store) = (self.holding.clone(), checked(StoreRequest::of(&request))?);
        in_background((&store.name(), Lane::Opening), done, move || {
            let settings = parse::<Settings>(&request)?;
            let store = store.open(Some(&settings.check()?))?;
            let (on_wait, claim) = (Arc::new(on_wait), settings.claim(&store)?);
            let on_recovery = on_wait.clone();
            let claim = claim.on_wait(move |why| reply::send(&on_wait, describe(why)));
            let claim = claim.on_recovery(move || reply::send(&on_recovery, Value::Null));
            holding.start(store, claim);
            Ok(Value::Null)
        })
    }

    /// The claim's answer. If there is none yet, `again` is called when there is.
    #[napi(catch_unwind)]
    pub fn poll(&self, on_event: Listener, again: Listener) -> Option<String> {
        let tell =
            move |role: &Role, event: &_| reply::send(&on_event, reply::of_event(role, event));
        match self
            .holding
            .poll(&Waker::from(Arc::new(PollAgain(again))), tell)
        {
            Poll::Ready(facts) => Some(reply::encode(reply::reply_of(|| facts))),
            Poll::Pending => None,
        }
    }

    /// Ends a claim that gave no lease.
    #[napi(catch_unwind)]
    pub fn cancel(&self, done: Listener) {
        exit::forget(&self.holding);
        self.holding.cancel(Farewell(done));
    }

    /// For tests: makes the lease lost, or else asks it to stop.
    #[napi(catch_unwind)]
    pub fn disturb(&self, is_lost: bool) {
        let disturb = if is_lost {
            testing::lose
        } else {
            testing::ask_to_stop
        };
        self.holding.fence().iter().for_each(disturb);
    }

    /// Joins the tenure of the `tenure run` around this process.
    #[napi(catch_unwind)]
    pub fn join(&self, done: Callback) -> napi::Result<()> {
        let holding = self.holding.clone();
        in_background(("".as_ref(), Lane::Opening), done, move || {
            Ok(holding.join(tenure_stores::inherited_fence()?))
        })
    }

    /// How long the holder may go on without another pulse.
    #[napi(catch_unwind)]
    pub fn remaining_ms(&self) -> f64 {
        self.holding.remaining().unwrap_or_default().as_millis() as f64
    }

    /// The statement that marks its key as done, and the arguments.
    #[napi(catch_unwind)]
    pub fn success_sql(&self) -> String {
        reply::encode(reply::reply_of(|| {
            Ok(json!(
                self.holding
                    .fence()
                    .map(|it| it.success_sql())
                    .transpose()?
            ))
        }))
    }

    /// Asks the store whether the tenure is current.
    #[napi(catch_unwind)]
    pub fn check(&self, done: Callback) -> napi::Result<()> {
        self.act(done, |holding| Some(holding.fence()?.check()))
    }

    /// Replaces a file if the tenure is current.
    #[napi(catch_unwind)]
    pub fn write(&self, path: String, data: Uint8ArraySlice, done: Callback) -> napi::Result<()> {
        let data = data.to_vec();
        self.act(done, move |holding| {
            Some(holding.fence()?.write(path, &data[..]))
        })
    }

    /// Records that the work has succeeded.
    #[napi(catch_unwind)]
    pub fn succeeded(&self, done: Callback) -> napi::Result<()> {
        self.act(done, Holding::succeeded)
    }

    /// Gives the role up. `ending` is the JSON of an optional `Ending`.
    #[napi(catch_unwind)]
    pub fn release(
        &self,
        ending: String,
        was_told_to_stop: bool,
        done: Callback,
    ) -> napi::Result<()> {
        let holding = self.holding.clone();
        in_background((&holding.store_name(), Lane::Releases), done, move || {
            let ended = holding.end(parse(&ending)?, was_told_to_stop);
            exit::forget(&holding);
            ended.map(|()| Value::Null)
        })
    }

    fn act(
        &self,
        done: Callback,
        act: impl FnOnce(&Holding) -> Option<Result<(), tenure::Error>> + Send + 'static,
    ) -> napi::Result<()> {
        let holding = self.holding.clone();
        in_background((&holding.store_name(), Lane::Calls), done, move || {
            Ok(json!(act(&holding).transpose()?.is_some()))
        })
    }
}
