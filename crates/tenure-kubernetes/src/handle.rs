//! Reading, listing and claiming Leases.

use std::ffi::OsStr;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use serde_json::Value;
use tenure::internals::{
    Backend, ClaimAttempt, Content, Document, HeldRecord, Listed, Pace, Part, Reading, Record,
    RecordHandle, RoleHandle, Standby, Stem, Tickets, Wake, WatchThread,
};
use tenure::{Error, Role};

use crate::client::{Client, PATIENCE};
use crate::held::HeldLease;
use crate::names;
use crate::object::{self, Version};

/// A change conflicts with each pulse, stop request or label that comes between its read and its write.
const ATTEMPTS: u32 = 8;

#[derive(Debug)]
pub(crate) struct Leases(pub(crate) Arc<Client>);

#[derive(Debug)]
pub(crate) struct LeaseRecord {
    client: Arc<Client>,
    role: Role,
    name: String,
}

impl Backend for Leases {
    fn location(&self) -> &OsStr {
        self.0.url.as_ref()
    }

    fn pace(&self) -> Pace {
        Pace::SERVER
    }

    fn role(&self, _: &Stem, role: &Role) -> Arc<dyn RoleHandle> {
        Arc::new(OnlyRecord(Arc::new(LeaseRecord {
            client: self.0.clone(),
            role: role.clone(),
            name: names::of_role(role),
        })))
    }

    fn list(&self, wanted: Option<&Stem>) -> Result<Vec<Listed>, Error> {
        let read = |it: &Lease| {
            let stem = Stem::of(&names::role_of(&it.name_any())?);
            let listed = Listed {
                stem,
                part: Part::Record(0),
                reading: Some(object::reading(Some(it))),
            };
            wanted
                .is_none_or(|stem| *stem == listed.stem)
                .then_some(listed)
        };
        Ok(self.0.list()?.iter().filter_map(read).collect())
    }
}

#[derive(Debug)]
struct OnlyRecord(Arc<LeaseRecord>);

fn no_parts<T>() -> Result<T, Error> {
    Err(Error::unsupported(
        "Kubernetes keeps nothing beside a record",
    ))
}

impl RoleHandle for OnlyRecord {
    fn record(&self, _: u16) -> Arc<dyn RecordHandle> {
        self.0.clone()
    }

    fn get(&self, _: Part) -> Result<Option<Document>, Error> {
        Ok(None)
    }

    fn put(&self, _: Part, _: &[u8], _: Option<&Document>) -> Result<bool, Error> {
        no_parts()
    }

    fn remove(&self, _: Part, _: &Document) -> Result<bool, Error> {
        no_parts()
    }

    fn remove_record(&self, _: u16, _: &Reading) -> Result<bool, Error> {
        no_parts()
    }

    fn tickets(&self) -> Option<Box<dyn Tickets>> {
        None
    }
}

impl LeaseRecord {
    /// Changes the Lease if the tenure with `token` is current. With the `known` version of that
    /// tenure's last write, this is one request.
    pub(crate) fn amend(
        &self,
        token: &str,
        mut known: Option<String>,
        changes: &Value,
        patience: Duration,
    ) -> Result<Lease, Error> {
        for _ in 0..ATTEMPTS {
            let version = match known.take() {
                Some(version) => version,
                None => {
                    let reading = object::reading(self.client.get(&self.name, patience)?.as_ref());
                    reading.current(&self.role, token)?;
                    Version::of(&reading).resource
                }
            };
            let target = (&*self.name, &*version);
            if let Some(lease) = self.client.patch(target, changes.clone(), patience)? {
                return Ok(lease);
            }
        }
        Err(Error::unverified("something keeps changing the Lease"))
    }
}

impl RecordHandle for LeaseRecord {
    fn describe(&self) -> String {
        format!("lease/{} in {}", self.name, self.client.url)
    }

    fn read(&self) -> Result<Reading, Error> {
        let lease = self.client.get(&self.name, PATIENCE)?;
        Ok(object::reading(lease.as_ref()))
    }

    fn attempt(self: Arc<Self>, _take_witness: bool) -> Box<dyn ClaimAttempt> {
        Box::new(LeaseAttempt(self, WatchThread::default()))
    }

    fn request_stop(&self, tenure: &Record) -> Result<(), Error> {
        let request = object::asking_to_stop(&tenure.token);
        self.amend(&tenure.token, None, &request, PATIENCE)
            .map(drop)
    }

    /// The claim that replaces it makes the copy, in the same request.
    fn keep_copy(&self, _: &Reading) -> Result<String, Error> {
        Ok(format!("the Lease's annotation {}", object::DAMAGED))
    }
}

struct LeaseAttempt(Arc<LeaseRecord>, WatchThread);

impl ClaimAttempt for LeaseAttempt {
    fn replace(
        &mut self,
        seen: &Reading,
        record: &Record,
    ) -> Result<Option<Box<dyn HeldRecord>>, Error> {
        let (LeaseRecord { client, name, .. }, version) = (&*self.0, Version::of(seen));
        let record = Record {
            epoch: record.epoch.max(version.epoch + 1),
            ..record.clone()
        };
        let written = if seen.content == Content::Absent {
            let mut lease = object::stating(&record);
            lease["metadata"]["name"] = name.as_str().into();
            client.create(lease)
        } else {
            let changes = object::succeeding(&version, &record);
            client.patch((name, &version.resource), changes, PATIENCE)
        };
        match written {
            Ok(Some(lease)) => Ok(Some(Box::new(HeldLease::new(&self.0, record, &lease)))),
            Ok(None) => Ok(None),
            // If it landed unanswered, the next read shows our own token.
            Err(doubt @ Error::Unverified { .. }) if self.0.read()? == *seen => Err(doubt),
            Err(Error::Unverified { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Pulses are found by polling. Only a change of holder is worth a wakeup.
    fn stand_by(&mut self, standby: &Standby<'_>) -> Wake {
        let (handle, token) = (
            self.0.clone(),
            standby.seen.record().map(|it| it.token.clone()),
        );
        let is_news = move |lease: &Lease| {
            let reading = object::reading(Some(lease));
            let held = reading.record().filter(|record| !record.released);
            held.map(|record| &record.token) != token.as_ref()
        };
        let version = Version::of(standby.seen).resource;
        let watch = move || handle.client.await_change((&handle.name, version), is_news);
        self.1.post(standby.wakeup, watch);
        Wake::Woken
    }
}
