//! The Lease that has a role's own name, where the role's record is in another. No I/O.
//!
//! A name with a dot, or a long one, is stored under a hash. tenure's contenders go by that record.
//! Its holder also holds the twin, as client-go would, and so excludes the programs that go by the name.

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use kube::ResourceExt;
use serde_json::{Value, json};
use tenure::conditional::Entry;
use tenure::internals::{Liveness, Record, encode_value};

use crate::object;
use crate::version::Version;

/// Repeats the holder and the time of tenure's last write, by which that can be told from another's.
const WRITTEN: &str = "tenure.written";
/// All that tenure writes beside the spec.
pub(crate) const ANNOTATIONS: &[&str] = &[WRITTEN];

pub(crate) struct Twin {
    version: Version,
    /// Its spec, if another program was the last to write that.
    foreign: Option<LeaseSpec>,
}

impl Twin {
    pub(crate) fn of(lease: &Lease) -> Self {
        let (holder, spec) = (
            object::holder(lease),
            lease.spec.clone().unwrap_or_default(),
        );
        let renewed = object::time(&spec.renew_time).unwrap_or_default();
        let is_ours = lease.annotations().get(WRITTEN) == Some(&format!("{holder} {renewed:.6}"));
        Self {
            version: Version::at(lease, is_ours),
            foreign: (!is_ours).then_some(spec),
        }
    }

    /// Whether another program holds it.
    pub(crate) fn has_rival(&self) -> bool {
        let holder = self
            .foreign
            .as_ref()
            .and_then(|it| it.holder_identity.as_ref());
        holder.is_some_and(|it| !it.is_empty())
    }

    /// The version to write over, unless another program holds the Lease.
    pub(crate) fn if_free(lease: &Lease) -> Option<Version> {
        Some(Self::of(lease))
            .filter(|it| !it.has_rival())
            .map(|it| it.version)
    }

    /// What the record of the role `name` and this twin say together.
    pub(crate) fn beside(self, entry: Option<Entry>, name: &str) -> Option<Entry> {
        let mut version = entry.as_ref().map(Version::of).unwrap_or_default();
        // Without a record, only the twin can tell a standby that its holder has released it.
        let speaks = self.has_rival() || entry.is_none();
        version.twin = Some(self.version.into());
        let Some(spec) = self.foreign.filter(|_| speaks) else {
            return entry.map(|it| version.entry(it.value));
        };
        let Ok(last) = entry
            .as_ref()
            .map(|it| Record::decode(&it.value))
            .transpose()
        else {
            // Without the twin's version, a repair cannot take that from its holder.
            return entry;
        };
        let mut rival = object::foreign(&spec, last.as_ref());
        rival.role = name.into();
        // The last release holds only the record. Both must then be silent, for the longer TTL.
        if let Some(last) = last.filter(|it| !it.released) {
            let span = |it: &Liveness| (*it == Liveness::Process, it.pace().ttl());
            rival.liveness = std::cmp::max_by_key(rival.liveness, last.liveness, span);
            rival.beat = last.beat;
        }
        Some(version.entry(encode_value(&rival, false)))
    }
}

/// The changes that make the twin follow these changes of the record, if they concern it.
pub(crate) fn following(changes: &Value) -> Option<Value> {
    let spec = changes.get("spec")?;
    let written = format!(
        "{} {}",
        spec["holderIdentity"].as_str()?,
        spec["renewTime"].as_str()?
    );
    Some(json!({"metadata": {"annotations": {WRITTEN: written}}, "spec": spec}))
}
