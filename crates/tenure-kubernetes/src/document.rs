//! A Lease that nobody holds, as the place of a queue, a pause or another document. No I/O.

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use serde_json::{Value, json};
use tenure::conditional::Entry;

use crate::version::Version;

const VALUE: &str = "tenure.value";
/// All that tenure writes in such a Lease.
pub(crate) const ANNOTATIONS: &[&str] = &[VALUE];

/// `None` for another program's Lease that happens to have the name.
pub(crate) fn entry(lease: &Lease) -> Option<Entry> {
    let is_unused = lease
        .spec
        .as_ref()
        .is_none_or(|it| *it == Default::default());
    let value = lease.annotations().get(VALUE)?;
    Some(Version::at(lease, is_unused).entry(value.as_str()))
}

pub(crate) fn writing(value: &[u8]) -> Value {
    json!({"metadata": {"annotations": {VALUE: String::from_utf8_lossy(value)}}})
}
