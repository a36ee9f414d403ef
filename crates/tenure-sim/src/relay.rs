//! Stands between the library and a store, to pass a claim's conditions to the simulated server.

use std::sync::Arc;
use std::time::Duration;

use tenure::internals::{
    self, Backend, Care, ClaimAttempt, Conditions, Document, HeldRecord, Listed, Part, Reading,
    Record, RecordHandle, RoleName, Standby, Tickets, Wake,
};
use tenure::{Error, Store};

use crate::host::Host;
use crate::server_state::Required;
use crate::world;

/// The store as the plan has it.
pub fn around(host: Host, store: Store) -> Store {
    let (plan, (mut about, mut backend)) =
        (world::with(|world| world.plan), internals::beneath(&store));
    if plan.polls_slots {
        about.pace.most_watched_slots = 1;
    }
    if plan.checks_claims {
        (about.pace.checks_claim, about.pace.removes_ticket) = (true, true);
        backend = Arc::new(Relay(backend));
    }
    internals::store_over(host.environment(), about, backend)
}

#[derive(Debug)]
struct Relay<T>(T);

impl Backend for Relay<Arc<dyn Backend>> {
    fn record(&self, name: RoleName<'_>, slot: u16) -> Arc<dyn RecordHandle> {
        Arc::new(Relay(self.0.record(name, slot)))
    }

    fn tickets(&self, name: RoleName<'_>) -> Option<Box<dyn Tickets>> {
        self.0.tickets(name)
    }

    fn get(&self, name: RoleName<'_>, part: Part) -> Result<Option<Document>, Error> {
        self.0.get(name, part)
    }

    fn replace(
        &self,
        name: RoleName<'_>,
        part: Part,
        seen: Option<&Document>,
        bytes: Option<&[u8]>,
    ) -> Result<bool, Error> {
        self.0.replace(name, part, seen, bytes)
    }

    fn list(&self, name: Option<RoleName<'_>>) -> Result<Vec<Listed>, Error> {
        self.0.list(name)
    }
}

impl RecordHandle for Relay<Arc<dyn RecordHandle>> {
    fn describe(&self) -> String {
        self.0.describe()
    }

    fn look(&self, care: Care<'_>) -> Result<Reading, Error> {
        self.0.look(care)
    }

    fn age(&self, seen: &Reading) -> Result<Option<Duration>, Error> {
        self.0.age(seen)
    }

    fn attempt(self: Arc<Self>, take_witness: bool) -> Box<dyn ClaimAttempt> {
        Box::new(Relay(self.0.clone().attempt(take_witness)))
    }

    fn adopt(self: Arc<Self>, token: &str) -> Result<Box<dyn HeldRecord>, Error> {
        self.0.clone().adopt(token)
    }

    fn request_stop(&self, tenure: &Record) -> Result<(), Error> {
        self.0.request_stop(tenure)
    }

    fn keep_copy(&self, seen: &Reading) -> Result<String, Error> {
        self.0.keep_copy(seen)
    }

    fn remove(&self, seen: &Reading) -> Result<bool, Error> {
        self.0.remove(seen)
    }
}

impl ClaimAttempt for Relay<Box<dyn ClaimAttempt>> {
    fn replace(
        &mut self,
        seen: &Reading,
        record: &Record,
        conditions: Conditions<'_>,
    ) -> Result<Option<Box<dyn HeldRecord>>, Error> {
        let require =
            |required| world::with(|world| world.tasks[world.running].required = required);
        require(Required {
            pause: conditions.pause.map(|it| it.map(Into::into)),
            first_ticket: conditions.first_ticket.map(Into::into),
        });
        let replaced = self.0.replace(seen, record, conditions);
        require(Required::default());
        replaced
    }

    fn stand_by(&mut self, standby: &Standby<'_>) -> Wake {
        self.0.stand_by(standby)
    }

    fn overheard(&mut self) -> Option<Reading> {
        self.0.overheard()
    }
}
