//! A Lease that nobody holds, as the place of a queue, a pause or another document. No I/O.

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use serde_json::{Value, json};
use tenure::conditional::Entry;

use crate::object::Version;

const VALUE: &str = "tenure.value";

pub(crate) fn is_in(lease: &Lease) -> bool {
    lease.annotations().contains_key(VALUE)
}

pub(crate) fn entry(lease: &Lease) -> Entry {
    let value = lease.annotations().get(VALUE).cloned();
    Version::at(lease).entry(value.unwrap_or_default())
}

pub(crate) fn writing(value: &[u8]) -> Value {
    json!({"metadata": {"annotations": {VALUE: String::from_utf8_lossy(value)}}})
}
