//! The native part of the package. `lib/native.cjs` is its only caller, and has the types.
//!
//! Whatever may wait for a store runs on one of that store's workers, so neither on the event loop nor in
//! libuv's pool. Requests and replies are JSON.

// In a test build napi registers no export.
#![cfg_attr(test, allow(dead_code))]

mod exit;
mod exports;
mod holding;
mod reply;
mod request;
