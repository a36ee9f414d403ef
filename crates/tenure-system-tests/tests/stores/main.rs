//! One conformance suite, run on every kind of store, and each kind's own cases.
//!
//! To add a store, implement [`fixture::Fixture`] and call `conformance!`. A store on a server also
//! implements [`fixture::Remote`] and calls `remote_conformance!`, and implements
//! [`fixture::Deployment`] and calls `outage_conformance!`.

#[macro_use]
mod conformance;
mod directory;
mod etcd;
mod etcd_answers;
mod etcd_leases;
mod etcd_outages;
mod etcd_security;
mod fixture;
mod kubernetes;
mod kubernetes_answers;
mod kubernetes_client;
mod kubernetes_outages;
mod kubernetes_sharing;
mod moving;
mod names;
mod postgres;
mod s3;
mod scarcity;
