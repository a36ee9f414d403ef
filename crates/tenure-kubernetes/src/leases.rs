//! The Leases of one namespace as a map with a conditional write.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use serde_json::json;
use tenure::Error;
use tenure::conditional::{ConditionalStore, Entry, Put};

use crate::client::{Change, Client, PATIENCE};
use crate::object::{self, Version};
use crate::{age, document, names};

/// Marks the Leases of a role, other than its first record, so that they can be listed together.
const ROLE_LABEL: &str = "tenure.role";

#[derive(Debug)]
pub(crate) struct Leases(pub(crate) Client);

fn entry(key: &str, lease: &Lease) -> Entry {
    match names::is_record(key) {
        true => object::entry(lease),
        false => document::entry(lease),
    }
}

/// `None` for another program's Lease, unless that is named like a role and so excludes it.
fn keyed_entry(lease: &Lease) -> Option<(String, Entry)> {
    let key = names::key_of(&lease.name_any())?;
    let is_ours = names::is_record(&key) || document::is_in(lease);
    is_ours.then(|| (key.clone(), entry(&key, lease)))
}

impl Leases {
    /// The Leases of the role with this stem. The first may be an earlier release's, without the label.
    fn of_role(&self, stem: &str) -> Result<Vec<Lease>, Error> {
        let first = self.0.get(&names::of_key(stem), PATIENCE)?;
        let selector = format!("{ROLE_LABEL}={}", names::label_of(stem));
        match self.0.list(Some(&selector)) {
            // In this form the library makes do with the first, for an account that may not list.
            Err(Error::Denied { why, .. }) => {
                let cause = io::Error::new(ErrorKind::PermissionDenied, why);
                Err(Error::io("list", self.0.url.as_ref(), cause))
            }
            others => Ok(others?.into_iter().chain(first).collect()),
        }
    }
}

impl ConditionalStore for Leases {
    fn location(&self) -> &str {
        &self.0.url
    }

    fn get(&self, key: &str, limit: Duration) -> Result<Option<Entry>, Error> {
        let lease = self.0.get(&names::of_key(key), limit)?;
        Ok(lease.map(|lease| entry(key, &lease)))
    }

    fn put(&self, put: &Put<'_>) -> Result<Option<Entry>, Error> {
        let (mut changes, is_as_asked) = match names::is_record(put.key) {
            true => object::writing(put.value, put.replaces)?,
            false => (document::writing(put.value), true),
        };
        let name = names::of_key(put.key);
        let label = put.key.split_once('.').map(|it| names::label_of(it.0));
        if let Some(label) = &label {
            changes["metadata"]["labels"][ROLE_LABEL] = label.as_str().into();
        }
        let written = match put.replaces.map(Version::of) {
            None => self.0.create(&name, changes, put.limit)?,
            Some(version) => {
                changes["metadata"]["resourceVersion"] = version.resource.into();
                self.0.patch(&name, &changes, put.limit)?
            }
        };
        if let (None, None, Some(label)) = (&written, put.replaces, label) {
            // If somebody removed its label, a listing would miss it for ever.
            let relabel = json!({"metadata": {"labels": {ROLE_LABEL: label}}});
            let _ = self.0.patch(&name, &relabel, put.limit);
        }
        Ok(written
            .filter(|_| is_as_asked)
            .map(|it| entry(put.key, &it)))
    }

    /// The library's only prefixes are the empty one and a role's whole stem.
    fn list(&self, prefix: &str) -> Result<Vec<(String, Option<Entry>)>, Error> {
        let leases = match prefix {
            "" => self.0.list(None)?,
            stem => self.of_role(stem)?,
        };
        let entries = leases.iter().filter_map(keyed_entry);
        let wanted = entries.filter(|(key, _)| key.starts_with(prefix));
        Ok(wanted.map(|(key, entry)| (key, Some(entry))).collect())
    }

    /// Another program's Lease has no age, since only that program knows from when it counts.
    fn age(&self, key: &str, seen: &Entry) -> Result<Option<Duration>, Error> {
        let name = names::of_key(key);
        let lease = match self.0.rehearse(&name, &age::question(), age::MANAGER) {
            // A policy or a webhook may forbid a dry run.
            Err(Error::Denied { .. }) => None,
            answer => answer?,
        };
        let is_seen = |it: &Lease| object::is_ours(it) && object::entry(it).value == seen.value;
        Ok(lease.filter(is_seen).and_then(|it| age::of_record(&it)))
    }

    fn remove(&self, key: &str, seen: &Entry) -> Result<bool, Error> {
        self.0
            .delete(&names::of_key(key), &Version::of(seen).resource)
    }

    fn can_watch(&self) -> bool {
        true
    }

    fn watch(
        &self,
        key: Option<&str>,
        limit: Duration,
        tell: &mut dyn FnMut(Option<&Entry>) -> bool,
    ) {
        let mut gists = HashMap::new();
        let name = key.map(names::of_key);
        self.0.watch(name.as_deref(), limit, |change| match change {
            // The watch begins with each Lease as it is, which tells enough of a single one.
            Change::Listening => key.is_some() || tell(None),
            Change::Deleted(lease) => {
                gists.remove(&lease.name_any());
                tell(None)
            }
            Change::Written(lease) => {
                let Some((key, entry)) = keyed_entry(&lease) else {
                    return true;
                };
                let gist = names::is_record(&key).then(|| object::gist(&lease));
                let is_pulse =
                    |gist: String| gists.insert(lease.name_any(), gist.clone()) == Some(gist);
                gist.is_some_and(is_pulse) || tell(Some(&entry))
            }
        });
    }
}
