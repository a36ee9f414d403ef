//! Carries an outcome, or a panic, back to JavaScript.

use std::ffi::OsStr;
use std::sync::Arc;
use std::task::Wake;

use napi::Status;
use napi::threadsafe_function::{
    ThreadsafeFunction, ThreadsafeFunctionCallMode, UnknownReturnValue,
};
use serde_json::{Value, json};
use tenure::internals::{Lane, Workers};
use tenure::{Error, Event, Role};
use tenure_stores::packages::{caught, describe, news_of};

type Function<const IS_WEAK: bool> =
    ThreadsafeFunction<String, UnknownReturnValue, String, Status, false, IS_WEAK>;

/// A function that keeps the event loop alive until it is dropped.
pub type Callback = Function<false>;
/// A function that does not.
pub type Listener = Function<true>;

/// Does nothing once the function's thread of JavaScript has ended.
pub fn send<const IS_WEAK: bool>(function: &Function<IS_WEAK>, message: Value) {
    function.call(encode(message), ThreadsafeFunctionCallMode::NonBlocking);
}

/// Has one of those workers do `work`, and calls `done` with its outcome.
pub fn in_background<const IS_WEAK: bool>(
    (store, lane): (&OsStr, Lane),
    done: Function<IS_WEAK>,
    work: impl FnOnce() -> Result<Value, Error> + Send + 'static,
) -> napi::Result<()> {
    let started = Workers::of(store, lane).run(move || send(&done, reply_of(work)));
    started.map_err(|why| napi::Error::from_reason(format!("no thread could be started: {why}")))
}

/// Calls `done` when it is dropped.
pub struct Farewell(pub Listener);

impl Drop for Farewell {
    fn drop(&mut self) {
        send(&self.0, json!({"value": null}));
    }
}

pub fn reply_of(work: impl FnOnce() -> Result<Value, Error>) -> Value {
    match caught(work) {
        Ok(value) => json!({"value": value}),
        Err(error) => json!({"error": error}),
    }
}

pub fn of_event(role: &Role, event: &Event) -> Value {
    let (name, message) = news_of(role, event);
    let error = if let Event::Lost(why) = event {
        Some(describe(why))
    } else {
        None
    };
    json!({"event": name, "message": message, "error": error})
}

/// Epochs travel as text, because `JSON.parse` rounds a number above 2^53.
pub fn encode(mut message: Value) -> String {
    fn quote_epochs(value: &mut Value) {
        if let Some(epoch) = value.get_mut("epoch").filter(|it| it.is_number()) {
            *epoch = epoch.to_string().into();
        }
        match value {
            Value::Array(items) => items.iter_mut().for_each(quote_epochs),
            Value::Object(fields) => fields.values_mut().for_each(quote_epochs),
            _ => {}
        }
    }
    quote_epochs(&mut message);
    message.to_string()
}

/// Tells JavaScript to poll again.
pub struct PollAgain(pub Listener);

impl Wake for PollAgain {
    fn wake(self: Arc<Self>) {
        send(&self.0, json!({"value": null}));
    }
}
