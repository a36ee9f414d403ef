//! Carries an outcome, or a panic, back to JavaScript.

use std::sync::Arc;
use std::task::Wake;
use std::thread;

use napi::Status;
use napi::threadsafe_function::{
    ThreadsafeFunction, ThreadsafeFunctionCallMode, UnknownReturnValue,
};
use serde_json::{Value, json};
use tenure::{Error, Event};
use tenure_stores::packages::{caught, describe};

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

/// Does `work` on a new thread, and calls `done` with its outcome.
pub fn in_background<const IS_WEAK: bool>(
    done: Function<IS_WEAK>,
    work: impl FnOnce() -> Result<Value, Error> + Send + 'static,
) -> napi::Result<()> {
    spawn(move || send(&done, reply_of(work)))
        .map_err(|error| napi::Error::from_reason(error.to_string()))
}

pub fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let spawned = thread::Builder::new().name("tenure-node".into());
    spawned
        .spawn(work)
        .map(drop)
        .map_err(|why| Error::unverified(format!("no thread could be started: {why}")))
}

pub fn reply_of(work: impl FnOnce() -> Result<Value, Error>) -> Value {
    match caught(work) {
        Ok(value) => json!({"value": value}),
        Err(error) => json!({"error": error}),
    }
}

pub fn of_event(event: &Event) -> Value {
    let (name, why) = match event {
        Event::Unverified(why) => ("unverified", Some(why)),
        Event::Lost(why) => ("lost", Some(why)),
        Event::Verified => ("verified", None),
        _ => ("stop", None),
    };
    json!({"event": name, "error": why.map(describe)})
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
