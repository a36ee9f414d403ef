//! What a package asks of a store without a claim.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tenure::internals::Lane;
use tenure::{Error, Once, Role, Store};

use super::duration;

/// A call and its options.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Query {
    query: String,
    role: Option<String>,
    key: Option<String>,
    slot: Option<u16>,
    to: Option<String>,
    standby: Option<String>,
    force: bool,
    /// `None` waits for ever.
    wait_ms: Option<f64>,
    reason: Option<String>,
    duration_ms: Option<f64>,
    older_than_ms: Option<f64>,
    forget_keys: bool,
    dry_run: bool,
}

impl Query {
    /// The workers that should answer it.
    pub fn lane(&self) -> Lane {
        match &*self.query {
            "stop" | "prune" => Lane::Waits,
            _ => Lane::Calls,
        }
    }

    /// In the shape of the command's JSON. `open` gives the store for a role, or for all.
    pub fn answer(
        self,
        open: impl FnOnce(Option<&Role>) -> Result<Store, Error>,
    ) -> Result<Value, Error> {
        let role = self.role.as_deref().map(Role::named).transpose()?;
        let key = self.key.as_deref().map(Once::key).transpose()?;
        let store = open(role.as_ref())?;
        Ok(match (&*self.query, role, key) {
            ("statuses", ..) => json!(store.statuses()?),
            ("status", Some(role), _) => json!(store.status(&role)?),
            ("history", Some(role), _) => json!(store.history(&role)?),
            ("history", None, _) => json!(store.histories()?),
            ("forget", Some(role), Some(key)) => json!(store.forget(&role, Some(&key))?),
            ("stop", Some(role), _) => self.stop(&store, &role)?,
            ("pause", Some(role), _) => {
                let request = store.pause(&role).reason(self.reason.unwrap_or_default());
                let request = self
                    .duration_ms
                    .map(duration)
                    .into_iter()
                    .fold(request, |it, length| it.lasting(length));
                json!(request.send()?)
            }
            ("resume", Some(role), _) => json!(store.resume(&role)?),
            ("prune", ..) => {
                let request = store.prune(self.older_than_ms.map_or(Duration::MAX, duration));
                json!(
                    request
                        .forget_keys(self.forget_keys)
                        .dry_run(self.dry_run)
                        .send()?
                )
            }
            _ => return Err(Error::invalid("there is no such query")),
        })
    }

    fn stop(self, store: &Store, role: &Role) -> Result<Value, Error> {
        if self.standby.is_some() && (self.to.is_some() || self.slot.is_some() || self.force) {
            return Err(Error::invalid(
                "a standby is cancelled by itself: leave out to, slot and force",
            ));
        }
        let request = store
            .stop(role)
            .wait_for(self.wait_ms.map_or(Duration::MAX, duration));
        let request = self
            .slot
            .into_iter()
            .fold(request, |it, slot| it.slot(slot));
        let request = self.to.into_iter().fold(request, |it, owner| it.to(owner));
        let request = self
            .standby
            .into_iter()
            .fold(request, |it, owner| it.standby(owner));
        let stopped = if self.force { request.force() } else { request }.send()?;
        Ok(stopped
            .into_iter()
            .map(|(holder, it)| json!({"holder": holder, "outcome": it}))
            .collect())
    }
}
