//! Carries an outcome, or a panic, back to JavaScript.

use std::sync::Arc;
use std::task::Wake;
use std::thread;

use napi::Status;
use napi::threadsafe_function::{
    ThreadsafeFunction, ThreadsafeFunctionCallMode, UnknownReturnValue,
};
use serde_json::{Value, json};
use tenure::internals::catching;
use tenure::{Error, Event};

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
    spawn(move || {
        let panic = |message| json!({"error": {"code": "panic", "message": message}});
        send(&done, catching(work).map_or_else(panic, reply_of));
    })
    .map_err(|error| napi::Error::from_reason(error.to_string()))
}

pub fn spawn(work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let spawned = thread::Builder::new().name("tenure-node".into());
    spawned
        .spawn(work)
        .map(drop)
        .map_err(|why| Error::unverified(format!("no thread could be started: {why}")))
}

pub fn reply_of(outcome: Result<Value, Error>) -> Value {
    match outcome {
        Ok(value) => json!({"value": value}),
        Err(error) => json!({"error": describe(&error)}),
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

pub fn describe(error: &Error) -> Value {
    let (code, details) = match error {
        Error::Held(refusal) => ("held", json!(refusal)),
        Error::AlreadyDone { role, key, .. } => ("done", json!({"role": role, "key": key})),
        Error::Lost { .. } => ("lost", Value::Null),
        Error::Unverified { .. } => ("unverified", Value::Null),
        Error::Unjudgeable { .. } => ("unjudgeable", Value::Null),
        Error::Io { .. } => ("io", Value::Null),
        Error::Denied { .. } => ("denied", Value::Null),
        Error::Invalid { .. } => ("invalid", Value::Null),
        Error::Unsupported { .. } => ("unsupported", Value::Null),
        _ => ("failed", Value::Null),
    };
    let (facts, advice) = error.facts_and_advice();
    json!({"code": code, "message": facts, "advice": advice, "details": details})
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
        send(&self.0, reply_of(Ok(Value::Null)));
    }
}
