//! A server that checks the pause and the queue in a claim's own write, as etcd does, or around it, as PostgreSQL does.

use serde_json::Value;
use tenure::Error;
use tenure::conditional::{ConditionalStore, Entry, Put, Transactions};

use crate::host::Host;
use crate::server_state::Required;
use crate::setting::slot_of_key;
use crate::shortcut::Shortcut;
use crate::world::{self, World};

const PAUSE: &str = "job.pause";
const QUEUE: &str = "job.queue";

impl World {
    fn queue(&self) -> Value {
        let entry = self.server.entries.get(QUEUE);
        entry.map_or(Value::Null, |it| {
            serde_json::from_slice(&it.0.value).unwrap()
        })
    }

    pub fn meets(&self, required: &Required) -> bool {
        let version = self.server.entries.get(PAUSE).map(|it| &it.0.version);
        let is_as_read = required
            .pause
            .as_ref()
            .is_none_or(|it| it.as_ref() == version);
        let is_first = required.first_ticket.as_ref().is_none_or(|own| {
            let queue = self.queue();
            queue["tickets"]
                .as_object()
                .is_none_or(|all| all.keys().all(|it| it >= own))
        });
        (is_as_read || self.takes(Shortcut::UncheckedPause)) && is_first
    }

    pub fn remove_ticket(&mut self, name: &str) {
        let mut queue = self.queue();
        if queue["tickets"]
            .as_object_mut()
            .and_then(|all| all.remove(name))
            .is_some()
        {
            let entry = Entry::new(queue.to_string(), self.unique().to_string());
            self.store(QUEUE.into(), (entry, None), false);
        }
    }
}

impl Transactions for Host {
    fn put_unless(
        &self,
        put: &Put<'_>,
        pause: &str,
        queue: Option<&str>,
    ) -> Result<Option<Entry>, Error> {
        let is_paused = || Ok::<_, Error>(self.get(pause, put.limit)?.is_some());
        let required = Required {
            pause: None,
            first_ticket: queue.map(|_| "~".into()),
        };
        if is_paused()? || !world::with(|world| world.meets(&required)) {
            return Ok(None);
        }
        world::with(|world| {
            // A process knows what it has released without a read.
            let present = world
                .server
                .entries
                .get(put.key)
                .filter(|it| Some(&it.0) == put.replaces);
            if let Some((slot, (_, known_as))) = slot_of_key(put.key).zip(present) {
                world.checker.slots[slot].read(world.running, *known_as);
            }
        });
        let written = self.put(put)?;
        let is_clear = world::with(|world| world.takes(Shortcut::PauseBeforeCommit))
            || !is_paused().unwrap_or(true);
        Ok(written.filter(|_| is_clear))
    }

    fn put_and_append(
        &self,
        put: &Put<'_>,
        key: &str,
        line: &[u8],
    ) -> Result<Option<(Entry, u64)>, Error> {
        let append = |world: &mut World| {
            let old = world.server.entries.get(key).map(|it| &*it.0.value);
            let value = [old.unwrap_or_default(), line].concat();
            let (length, entry) = (
                value.len() as u64,
                Entry::new(value, world.unique().to_string()),
            );
            world.store(key.into(), (entry, None), false);
            length
        };
        Ok(self.put(put)?.map(|entry| (entry, world::with(append))))
    }
}
