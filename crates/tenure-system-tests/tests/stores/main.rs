//! One conformance suite, run on every kind of store, and each kind's own cases.
//!
//! To add a store, implement [`fixture::Fixture`] and call `conformance!`. A store on a server also
//! implements [`fixture::Remote`] and calls `remote_conformance!`.

#[macro_use]
mod conformance;
mod directory;
mod etcd;
mod etcd_security;
mod fixture;
mod kubernetes;
mod moving;
