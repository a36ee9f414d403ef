//! The functions and the class that JavaScript sees.

use std::sync::Arc;
use std::task::{Poll, Waker};

use napi::Env;
use napi::bindgen_prelude::Uint8ArraySlice;
use napi_derive::napi;
use serde_json::{Value, json};
use tenure_stores::packages::{Query, Settings, describe, parse};

use crate::exit;
use crate::holding::Holding;
use crate::reply::{self, Callback, Listener, PollAgain, in_background};
use crate::request::open_store;

/// Has this thread's claims ended with it, also when it is terminated.
#[napi(catch_unwind)]
pub fn end_with_thread(env: Env) -> napi::Result<()> {
    env.add_env_cleanup_hook(std::thread::current().id(), exit::end_those_of)
        .map(drop)
}

/// Answers a [`Query`].
#[napi(catch_unwind)]
pub fn query(request: String, done: Callback) -> napi::Result<()> {
    in_background(done, move || {
        parse::<Query>(&request)?.answer(|role| open_store(&request, role))
    })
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

    /// Opens the store and starts the claim. `on_wait` hears what is in its way.
    #[napi(catch_unwind)]
    pub fn start(&self, request: String, on_wait: Listener, done: Listener) -> napi::Result<()> {
        exit::remember(&self.holding);
        let holding = self.holding.clone();
        in_background(done, move || {
            let settings = parse::<Settings>(&request)?;
            let store = open_store(&request, Some(&settings.check()?))?;
            let claim = settings.claim(&store)?;
            let claim = claim.on_wait(move |why| reply::send(&on_wait, describe(why)));
            holding.start(store, claim);
            Ok(Value::Null)
        })
    }

    /// The claim's answer. If there is none yet, `again` is called when there is.
    #[napi(catch_unwind)]
    pub fn poll(&self, on_event: Listener, again: Listener) -> Option<String> {
        let Poll::Ready(answer) = self.holding.poll(&Waker::from(Arc::new(PollAgain(again))))
        else {
            return None;
        };
        let facts = answer.and_then(|(facts, events)| {
            reply::spawn(move || {
                events.for_each(|event| reply::send(&on_event, reply::of_event(&event)))
            })?;
            Ok(facts)
        });
        Some(reply::encode(reply::reply_of(|| facts)))
    }

    /// Ends a claim that gave no lease.
    #[napi(catch_unwind)]
    pub fn cancel(&self, done: Callback) -> napi::Result<()> {
        let holding = self.holding.clone();
        in_background(done, move || {
            exit::end_patiently([holding]);
            Ok(Value::Null)
        })
    }

    /// Joins the tenure of the `tenure run` around this process.
    #[napi(catch_unwind)]
    pub fn join(&self, done: Callback) -> napi::Result<()> {
        let holding = self.holding.clone();
        in_background(done, move || {
            Ok(holding.join(tenure_stores::inherited_fence()?))
        })
    }

    /// How long the holder may go on without another pulse.
    #[napi(catch_unwind)]
    pub fn remaining_ms(&self) -> f64 {
        self.holding.remaining().unwrap_or_default().as_millis() as f64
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
        in_background(done, move || {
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
        in_background(done, move || {
            Ok(json!(act(&holding).transpose()?.is_some()))
        })
    }
}
