//! A server that checks the pause and the queue in a claim's own write, as etcd does.

use serde_json::Value;
use tenure::conditional::Entry;

use crate::server_state::Required;
use crate::shortcut::Shortcut;
use crate::world::World;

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
