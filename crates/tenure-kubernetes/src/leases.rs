//! The Leases of one namespace as a map with a conditional write.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use serde_json::{Value, json};
use tenure::conditional::{ConditionalStore, Entry, Put};
use tenure::internals::Record;
use tenure::{Error, Role};

use crate::client::{Change, Client, PATIENCE};
use crate::failure::FORBIDDEN;
use crate::twin::{self, Twin};
use crate::version::Version;
use crate::{age, document, names, object};

/// Marks the Leases of a role, other than its first record, so that they can be listed together.
const ROLE_LABEL: &str = "tenure.role";

type Listed = (String, Option<Entry>);

#[derive(Debug)]
pub(crate) struct Leases {
    client: Arc<Client>,
    /// The role that this serves, if that has a twin, and the key of its first record.
    twinned: Option<(Role, String)>,
}

fn entry(key: &str, lease: &Lease) -> Option<Entry> {
    match names::is_record(key) {
        true => Some(object::entry(lease)),
        false => document::entry(lease),
    }
}

/// `None` for another program's Lease, unless that is named like a role and so excludes it.
fn keyed_entry(lease: &Lease) -> Option<(String, Entry)> {
    let key = names::key_of(&lease.name_any())?;
    entry(&key, lease).map(|entry| (key, entry))
}

/// With its size. A document's content is left out, since nobody who lists needs it.
fn listed(lease: &Lease) -> Option<(Listed, usize)> {
    match keyed_entry(lease)? {
        (key, _) if !names::is_record(&key) => Some(((key, None), 0)),
        _ if object::is_idle(lease) => None,
        (key, entry) => {
            let size = entry.value.len();
            Some(((key, Some(entry)), size))
        }
    }
}

impl Leases {
    pub(crate) fn new(client: Client) -> Self {
        Self {
            client: Arc::new(client),
            twinned: None,
        }
    }

    /// The name of the key's twin, if it has one.
    fn twin_of(&self, key: &str) -> Option<&str> {
        let twinned = self.twinned.as_ref().filter(|it| it.1 == key);
        twinned.map(|(role, _)| role.as_str())
    }

    /// The keys of the role with this stem. Its first record has no label, and is read by its name.
    fn of_role(&self, stem: &str) -> Result<Vec<Listed>, Error> {
        // Without the role's name, its twin cannot be found. Whoever knows the name reads it again.
        let is_whole = !stem.contains('~') || self.twin_of(stem).is_some();
        let first = self.get(stem, PATIENCE)?;
        let first = first.map(|it| (stem.into(), is_whole.then_some(it)));
        let selector = format!("{ROLE_LABEL}={}", names::label_of(stem));
        match self.client.list(Some(&selector), listed) {
            // In this form the library makes do with the first, for an account that may not list.
            Err(Error::Denied { why, .. }) if why.contains(FORBIDDEN) => {
                let cause = io::Error::new(ErrorKind::PermissionDenied, why);
                Err(Error::io("list", self.client.url.as_ref(), cause))
            }
            others => {
                let is_part = |it: &Listed| it.0.split_once('.').is_some_and(|it| it.0 == stem);
                Ok(others?.into_iter().filter(is_part).chain(first).collect())
            }
        }
    }

    fn of_all_roles(&self) -> Result<Vec<Listed>, Error> {
        let found = self.client.list(None, |lease| {
            let name = lease.name_any();
            let twin =
                Some(Twin::of(lease)).filter(|it| it.has_rival() && names::is_of_twin(&name));
            let (listed, size) = listed(lease).unzip();
            Some((
                (listed, twin.map(|it| (name, Box::new(it)))),
                size.unwrap_or(0),
            ))
        })?;
        let (listed, twins): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let mut twins = HashMap::<_, _>::from_iter(twins.into_iter().flatten());
        let with_twin = |(key, entry): Listed| {
            let record = entry
                .as_ref()
                .filter(|_| !twins.is_empty() && !key.contains('.'));
            let record = record.and_then(|it| Record::decode(&it.value).ok());
            match record.and_then(|it| twins.remove_entry(&it.role)) {
                Some((name, twin)) => (key, twin.beside(entry, &name)),
                None => (key, entry),
            }
        };
        Ok(listed.into_iter().flatten().map(with_twin).collect())
    }

    /// Makes the changes if the Lease has this version, or if there is neither.
    fn write(
        &self,
        name: &str,
        changes: &Value,
        over: Option<&Version>,
        limit: Duration,
    ) -> Result<Option<Lease>, Error> {
        match over {
            Some(version) => self.client.patch(name, &version.patch(changes), limit),
            None => self.client.create(name, changes.clone(), limit),
        }
    }

    /// Gives a key its first entry. Another program may have made a Lease of that name.
    fn write_first(&self, put: &Put<'_>, changes: &Value) -> Result<Option<Lease>, Error> {
        let name = names::of_key(put.key);
        if let Some(made) = self.write(&name, changes, None, put.limit)? {
            return Ok(Some(made));
        }
        let Some(found) = self.client.get(&name, put.limit)? else {
            return Ok(None);
        };
        if entry(put.key, &found).is_none() {
            return self.write(&name, changes, Some(&Version::at(&found, false)), put.limit);
        }
        let labels = &changes["metadata"]["labels"];
        if labels.is_object() && !found.labels().contains_key(ROLE_LABEL) {
            // If somebody removed its label, a listing would miss it for ever.
            let relabel = json!({"metadata": {"labels": labels}});
            let _ = self.client.patch(&name, &relabel, put.limit);
        }
        Ok(None)
    }

    /// Makes a twin follow its record, and gives its new version. `None` if another program has it.
    fn write_twin(
        &self,
        name: &str,
        changes: &Value,
        seen: Option<&Version>,
        limit: Duration,
    ) -> Result<Option<Version>, Error> {
        let mut written = self.write(name, changes, seen, limit);
        if changes["spec"]["holderIdentity"] == "" {
            // The release is made. A twin that has changed may be a successor's, and else runs out.
            let version = written.ok().flatten().as_ref().and_then(Twin::if_free);
            return Ok(version.or(seen.cloned()).or(Some(Version::default())));
        }
        if let Ok(None) = written {
            written = match self.client.get(name, limit)?.as_ref().map(Twin::if_free) {
                Some(None) => Ok(None),
                found => self.write(name, changes, found.flatten().as_ref(), limit),
            };
        }
        Ok(written?.as_ref().and_then(Twin::if_free))
    }

    /// Deletes a Lease that is tenure's alone, and takes these annotations from any other.
    fn clear(&self, name: &str, seen: &Version, annotations: &[&str]) -> Result<bool, Error> {
        if !seen.is_shared {
            return self.client.delete(name, &seen.resource);
        }
        let removed = Value::from_iter(annotations.iter().map(|it| (*it, Value::Null)));
        let metadata = json!({"annotations": removed, "resourceVersion": seen.resource});
        let cleared = self
            .client
            .patch(name, &json!({"metadata": metadata}), PATIENCE);
        Ok(cleared?.is_some())
    }
}

impl ConditionalStore for Leases {
    fn location(&self) -> &str {
        &self.client.url
    }

    fn for_role(&self, role: &Role) -> Option<Arc<dyn ConditionalStore>> {
        Some(Arc::new(Self {
            twinned: Some((role.clone(), names::twinned_key(role)?)),
            client: self.client.clone(),
        }))
    }

    fn get(&self, key: &str, limit: Duration) -> Result<Option<Entry>, Error> {
        let lease = self.client.get(&names::of_key(key), limit)?;
        let entry = lease.and_then(|lease| entry(key, &lease));
        let Some(name) = self.twin_of(key) else {
            return Ok(entry);
        };
        Ok(match self.client.get(name, limit)?.as_ref().map(Twin::of) {
            Some(twin) => twin.beside(entry, name),
            None => entry,
        })
    }

    /// If another program takes the twin in between, the record is written and the answer is still
    /// `None`. That record then shows as the other program's, and runs out.
    fn put(&self, put: &Put<'_>) -> Result<Option<Entry>, Error> {
        let mut changes = match names::is_record(put.key) {
            true => object::writing(put.value, put.replaces)?,
            false => document::writing(put.value),
        };
        if let Some((stem, _)) = put.key.split_once('.') {
            changes["metadata"]["labels"][ROLE_LABEL] = names::label_of(stem).into();
        }
        let seen = put.replaces.map(Version::of).unwrap_or_default();
        let written = match seen.resource.is_empty() {
            true => self.write_first(put, &changes)?,
            false => self.write(&names::of_key(put.key), &changes, Some(&seen), put.limit)?,
        };
        let Some(written) = written.and_then(|it| entry(put.key, &it)) else {
            return Ok(None);
        };
        let mut version = Version {
            twin: seen.twin,
            ..Version::of(&written)
        };
        if let Some((name, changes)) = self.twin_of(put.key).zip(twin::following(&changes)) {
            match self.write_twin(name, &changes, version.twin.as_deref(), put.limit)? {
                Some(twin) => version.twin = Some(twin.into()),
                None => return Ok(None),
            }
        }
        Ok(Some(version.entry(written.value)))
    }

    /// The library's only prefixes are the empty one and a role's whole stem.
    fn list(&self, prefix: &str) -> Result<Vec<Listed>, Error> {
        match prefix {
            "" => self.of_all_roles(),
            stem => self.of_role(stem),
        }
    }

    /// Another program's Lease has no age, since only that program knows from when it counts.
    fn age(&self, key: &str, seen: &Entry) -> Result<Option<Duration>, Error> {
        let name = names::of_key(key);
        let lease = match self.client.rehearse(&name, &age::question(), age::MANAGER) {
            // A policy or a webhook may forbid a dry run.
            Err(Error::Denied { .. }) => None,
            answer => answer?,
        };
        let is_seen = |lease: &Lease| object::entry(lease).value == seen.value;
        let lease = lease.filter(|it| object::is_as_recorded(it) && is_seen(it));
        Ok(lease.and_then(|it| age::of_record(&it)))
    }

    fn remove(&self, key: &str, seen: &Entry) -> Result<bool, Error> {
        let (seen, name) = (Version::of(seen), names::of_key(key));
        let annotations = match names::is_record(key) {
            true => object::ANNOTATIONS,
            false => document::ANNOTATIONS,
        };
        if seen.resource.is_empty() || !self.clear(&name, &seen, annotations)? {
            return Ok(false);
        }
        if let Some((name, twin)) = self.twin_of(key).zip(seen.twin) {
            self.clear(name, &twin, twin::ANNOTATIONS)?;
        }
        Ok(true)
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
        self.client
            .watch(name.as_deref(), limit, |change| match change {
                // The watch of a single Lease begins with that as it is, which tells enough.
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
                    // Without its twin, the entry is not whole.
                    let entry = Some(&entry).filter(|_| self.twin_of(&key).is_none());
                    gist.is_some_and(is_pulse) || tell(entry)
                }
            });
    }
}
