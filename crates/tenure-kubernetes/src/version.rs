//! What a write needs to know of the Lease that it changes. No I/O.

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tenure::conditional::Entry;

/// Marks a Lease that another program has made or used. Pruning takes only tenure's annotations from it.
const SHARED: &str = "tenure.shared";

/// An entry's version.
#[derive(Clone, Default, Deserialize, Serialize)]
pub(crate) struct Version {
    /// Empty if only the twin exists.
    pub(crate) resource: String,
    pub(crate) transitions: i32,
    pub(crate) is_shared: bool,
    pub(crate) twin: Option<Box<Version>>,
}

impl Version {
    /// `is_all_ours` says that the Lease shows no trace of another program.
    pub(crate) fn at(lease: &Lease, is_all_ours: bool) -> Self {
        let transitions = lease.spec.as_ref().and_then(|it| it.lease_transitions);
        Self {
            resource: lease.resource_version().unwrap_or_default(),
            transitions: transitions.unwrap_or(0),
            is_shared: !is_all_ours || lease.annotations().contains_key(SHARED),
            twin: None,
        }
    }

    pub(crate) fn of(entry: &Entry) -> Self {
        serde_json::from_str(&entry.version).unwrap_or_default()
    }

    pub(crate) fn entry(&self, value: impl Into<Vec<u8>>) -> Entry {
        Entry::new(value, json!(self).to_string())
    }

    /// The changes as a patch that only this version takes.
    pub(crate) fn patch(&self, changes: &Value) -> Value {
        let mut patch = changes.clone();
        patch["metadata"]["resourceVersion"] = self.resource.as_str().into();
        if self.is_shared {
            patch["metadata"]["annotations"][SHARED] = "true".into();
        }
        patch
    }
}
