//! Reading and listing roles, and an operator's writes.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use tenure::internals::{
    Backend, ClaimAttempt, Clock, Content, Reading, Record, RecordHandle, SystemClock, WatchThread,
};
use tenure::{Error, Role};

use crate::attempt::EtcdAttempt;
use crate::client::Client;
use crate::gateway::{Entry, Gateway, Revision, put, unchanged};
use crate::keys::{Found, Keys, Version};

#[derive(Debug)]
pub(crate) struct Etcd(pub(crate) Arc<Client>);

#[derive(Debug)]
pub(crate) struct EtcdRecord {
    pub(crate) gateway: Gateway,
    pub(crate) role: Role,
    pub(crate) keys: Keys,
    /// The revision of the last read, from which a standby watches.
    pub(crate) read_at: AtomicI64,
}

impl Etcd {
    fn record_of(&self, role: &Role) -> EtcdRecord {
        EtcdRecord {
            gateway: Gateway::new(&self.0),
            role: role.clone(),
            keys: Keys::of(&self.0.address.prefix, role),
            read_at: AtomicI64::new(0),
        }
    }
}

impl Backend for Etcd {
    fn location(&self) -> &OsStr {
        self.0.address.url.as_ref()
    }

    fn handle(&self, role: &Role) -> Arc<dyn RecordHandle> {
        Arc::new(self.record_of(role))
    }

    fn list(&self) -> Result<Vec<(Role, Reading)>, Error> {
        let prefix = &self.0.address.prefix;
        let mut by_role = BTreeMap::<Role, Vec<Entry>>::new();
        for entry in Gateway::new(&self.0).range(&format!("{prefix}/"))?.0 {
            if let Some(role) = Keys::role_of(prefix, &entry.key) {
                by_role.entry(role).or_default().push(entry);
            }
        }
        let mut readings = Vec::new();
        for (role, entries) in by_role {
            let handle = self.record_of(&role);
            let found = handle.keys.pick(&entries);
            if found.record.is_some() {
                readings.push((role, handle.dated(&found)?));
            }
        }
        Ok(readings)
    }
}

impl EtcdRecord {
    pub(crate) fn find(&self, gateway: &Gateway) -> Result<(Found, Revision), Error> {
        let (entries, revision) = gateway.range(&self.keys.stem)?;
        Ok((self.keys.pick(&entries), revision))
    }

    /// A watch for the next change to the role's keys.
    pub(crate) fn watch_after(
        &self,
        revision: Revision,
    ) -> impl FnOnce() -> Option<Vec<Entry>> + use<> {
        let (gateway, stem) = (self.gateway.clone(), self.keys.stem.clone());
        move || gateway.await_change(&stem, revision, WatchThread::LONGEST)
    }

    /// A pulse does not rewrite the record, so only the server knows when the last one was.
    fn dated(&self, found: &Found) -> Result<Reading, Error> {
        let mut reading = found.reading();
        if let (Content::Record(record), Some(live)) = (&mut reading.content, &found.live) {
            let pulsed = SystemClock
                .wall()
                .checked_sub(self.gateway.idle_for(live.lease)?);
            record.last_pulse = pulsed.unwrap_or(record.last_pulse);
        }
        Ok(reading)
    }
}

impl RecordHandle for EtcdRecord {
    fn describe(&self) -> String {
        self.keys.record.clone()
    }

    fn read(&self) -> Result<Reading, Error> {
        let (found, revision) = self.find(&self.gateway)?;
        self.read_at.store(revision, Relaxed);
        self.dated(&found)
    }

    fn attempt(self: Arc<Self>, _take_witness: bool) -> Box<dyn ClaimAttempt> {
        Box::new(EtcdAttempt::new(self))
    }

    fn request_stop(&self, tenure: &Record) -> Result<(), Error> {
        let (found, _) = self.find(&self.gateway)?;
        found.reading().current(&self.role, &tenure.token)?;
        // If the record has changed since, that tenure is over.
        self.gateway.transact(
            &[unchanged(&self.keys.record, found.version().record)],
            &[put(&self.keys.stop, tenure.token.as_bytes(), 0)],
        )?;
        Ok(())
    }

    fn keep_copy(&self, seen: &Reading) -> Result<String, Error> {
        let revision = Version::of(seen).record;
        let key = format!("{}damaged-{revision}", self.keys.stem);
        let damaged = self.find(&self.gateway)?.0.record.unwrap_or_default();
        let copied = self.gateway.transact(
            &[unchanged(&self.keys.record, revision)],
            &[put(&key, &damaged.value, 0)],
        )?;
        let changed = || Error::unverified("the record changed while it was being copied");
        copied.map(|_| format!("the key {key}")).ok_or_else(changed)
    }
}
