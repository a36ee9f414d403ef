//! Reading, listing and claiming Leases.

use std::ffi::OsStr;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use serde_json::Value;
use tenure::internals::{
    Backend, Bid, Content, Grip, Lookout, Reading, Record, Slot, Standby, Wake,
};
use tenure::{Error, Role};

use crate::client::{Client, PATIENCE};
use crate::grip::LeaseGrip;
use crate::names;
use crate::object::{self, Version};

/// A change conflicts with each pulse, stop request or label that comes between its read and its write.
const ATTEMPTS: u32 = 8;

#[derive(Debug)]
pub(crate) struct Leases(pub(crate) Arc<Client>);

#[derive(Debug)]
pub(crate) struct LeaseSlot {
    client: Arc<Client>,
    role: Role,
    name: String,
}

impl Backend for Leases {
    fn location(&self) -> &OsStr {
        self.0.url.as_ref()
    }

    fn slot(&self, role: &Role) -> Arc<dyn Slot> {
        Arc::new(LeaseSlot {
            client: self.0.clone(),
            role: role.clone(),
            name: names::of_role(role),
        })
    }

    fn list(&self) -> Result<Vec<(Role, Reading)>, Error> {
        let read = |it: &Lease| Some((names::role_of(&it.name_any())?, object::reading(Some(it))));
        Ok(self.0.list()?.iter().filter_map(read).collect())
    }
}

impl LeaseSlot {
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

impl Slot for LeaseSlot {
    fn describe(&self) -> String {
        format!("lease/{} in {}", self.name, self.client.url)
    }

    fn read(&self) -> Result<Reading, Error> {
        let lease = self.client.get(&self.name, PATIENCE)?;
        Ok(object::reading(lease.as_ref()))
    }

    fn bid(self: Arc<Self>, _take_witness: bool) -> Box<dyn Bid> {
        Box::new(LeaseBid(self, Lookout::default()))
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

struct LeaseBid(Arc<LeaseSlot>, Lookout);

impl Bid for LeaseBid {
    fn replace(&mut self, seen: &Reading, record: &Record) -> Result<Option<Box<dyn Grip>>, Error> {
        let (LeaseSlot { client, name, .. }, version) = (&*self.0, Version::of(seen));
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
            Ok(Some(lease)) => Ok(Some(Box::new(LeaseGrip::new(&self.0, record, &lease)))),
            Ok(None) => Ok(None),
            // If it landed unanswered, the next read shows our own token.
            Err(doubt @ Error::Unverified { .. }) if self.0.read()? == *seen => Err(doubt),
            Err(Error::Unverified { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Pulses are found by polling. Only a change of holder is worth a ring.
    fn stand_by(&mut self, standby: &Standby<'_>) -> Wake {
        let (slot, token) = (
            self.0.clone(),
            standby.seen.record().map(|it| it.token.clone()),
        );
        let is_news = move |lease: &Lease| {
            let reading = object::reading(Some(lease));
            let held = reading.record().filter(|record| !record.released);
            held.map(|record| &record.token) != token.as_ref()
        };
        let version = Version::of(standby.seen).resource;
        let watch = move || slot.client.await_change((&slot.name, version), is_news);
        self.1.post(standby.bell, watch);
        Wake::Rung
    }
}
