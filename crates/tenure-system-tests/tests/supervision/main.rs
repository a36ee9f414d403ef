//! The cases of supervision that need root.
#![cfg(target_os = "linux")]

mod containers;
mod hidden;
mod hung_store;
mod limits;
mod refused;
