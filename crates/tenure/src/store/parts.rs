//! Reads and changes the parts beside a role's record, the same way on every store.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::backend::{About, Backend, Document, Listed, RoleName, Tickets};
use super::interface::RecordHandle;
use crate::error::advice::Advice;
use crate::error::{Error, suggestion};
use crate::record::Record;
use crate::record::damage::Damage;
use crate::record::dismissal::Dismissals;
use crate::record::history::{self, TRIM_ABOVE_BYTES, Tenure};
use crate::record::json;
use crate::record::key::{Part, Stem};
use crate::record::leftovers::{Leftovers, LeftoversDocument};
use crate::record::pause::{Pause, PauseDocument};
use crate::record::role::Role;
use crate::sys::environment::Environment;

const MAX_RACES: u32 = 16;

/// One role in one store.
#[derive(Clone, Debug)]
pub(crate) struct RoleParts {
    pub(crate) role: Role,
    pub(crate) stem: Stem,
    pub(crate) about: Arc<About>,
    pub(crate) environment: Environment,
    pub(super) backend: Arc<dyn Backend>,
}

impl RoleParts {
    fn whose(&self) -> RoleName<'_> {
        RoleName {
            stem: &self.stem,
            role: &self.role,
        }
    }

    pub(crate) fn record(&self, slot: u16) -> Arc<dyn RecordHandle> {
        self.backend.record(self.whose(), slot)
    }

    pub(crate) fn tickets(&self) -> Option<Box<dyn Tickets>> {
        self.backend.tickets(self.whose())
    }

    pub(crate) fn list(&self) -> Result<Vec<Listed>, Error> {
        self.backend.list(Some(self.whose()))
    }

    pub(crate) fn get(&self, part: Part) -> Result<Option<Document>, Error> {
        self.backend.get(self.whose(), part)
    }

    pub(crate) fn remove(&self, part: Part, seen: &Document) -> Result<bool, Error> {
        self.replace(part, Some(seen), None)
    }

    pub(super) fn replace(
        &self,
        part: Part,
        seen: Option<&Document>,
        bytes: Option<&[u8]>,
    ) -> Result<bool, Error> {
        self.backend.replace(self.whose(), part, seen, bytes)
    }

    pub(crate) fn erase(&self, part: Part, word: Option<&str>) -> Result<(), Error> {
        self.backend.erase(self.whose(), part, word)
    }

    /// The content of a part, if it exists.
    pub(crate) fn read(&self, part: Part) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.get(part)?.map(|document| document.bytes))
    }

    /// Replaces a part with what `change` makes of it, unless that is nothing. After a race it is asked again.
    pub(crate) fn update(
        &self,
        part: Part,
        mut change: impl FnMut(Option<&[u8]>) -> Result<Option<Vec<u8>>, Error>,
    ) -> Result<(), Error> {
        for races in 0..MAX_RACES {
            let seen = self.get(part)?;
            let Some(bytes) = change(seen.as_ref().map(|it| &*it.bytes))? else {
                return Ok(());
            };
            if self.replace(part, seen.as_ref(), Some(&bytes))? {
                return Ok(());
            }
            self.environment
                .clock
                .sleep(Duration::from_millis(2) * races);
        }
        Err(Error::unverified(format!(
            "{} keeps changing",
            self.name(part)
        )))
    }

    pub(crate) fn encode(&self, body: &impl Serialize) -> Vec<u8> {
        json::encode(body, self.environment.tokens.draw())
    }

    pub(super) fn name(&self, part: Part) -> String {
        self.stem.key(part)
    }

    /// The pause that is in force.
    pub(crate) fn pause(&self) -> Result<Option<Pause>, Error> {
        let document = self.read(Part::Pause)?;
        Ok(document.and_then(|it| Pause::in_force(&it, self.environment.clock.wall())))
    }

    /// Changes which standbys have to leave, if `change` says that it has.
    pub(crate) fn dismiss(
        &self,
        mut change: impl FnMut(&mut Dismissals) -> bool,
    ) -> Result<(), Error> {
        self.update(Part::Pause, |document| {
            let mut document = PauseDocument::of(document).ok_or_else(|| {
                let (role, resume) = (&self.role, self.command("resume", &[]));
                Error::unverified(format!(
                    "the pause of role '{role}' cannot be understood: {resume} replaces it"
                ))
            })?;
            document.role = self.role.to_string();
            Ok(change(&mut document.dismissals).then(|| self.encode(&document)))
        })
    }

    /// What the tenure with this record has left running, if its command has exited.
    pub(crate) fn leftovers(&self, record: &Record) -> Option<Leftovers> {
        let is_possible = record.supervised && !record.released;
        let document = is_possible.then(|| self.read(Part::Leftovers).ok())??;
        LeftoversDocument::decode(document.as_deref()).of(&record.token)
    }

    /// A command on this role, for a message.
    pub(crate) fn command(&self, verb: &str, more: &[&str]) -> String {
        suggestion::command(verb, &self.role, more, &self.about.location)
    }

    /// The error that refuses a claim on a damaged record.
    pub(crate) fn refusing(&self, damage: &Damage, handle: &dyn RecordHandle) -> Error {
        let advice = match damage.replaceable {
            true => Advice::of("Nothing was changed; ")
                .text(self.command("repair", &[]))
                .and(" replaces it and keeps a copy"),
            false => {
                Advice::of("tenure never replaces it; once nobody holds the role, move it away")
            }
        };
        Error::unjudgeable(
            handle.describe(),
            damage.why.clone(),
            damage.replaceable,
            advice,
        )
    }

    /// The history is for people, so a failure to add to it ends nothing.
    pub(crate) fn add_to_history(&self, tenure: &Tenure) {
        if self.role.is_nested() {
            return;
        }
        let line = self.line_of(tenure);
        // The holders of one slot take turns, and the other slots replace the whole part.
        let is_alone = tenure.holder.slot == 0;
        match self.backend.append(self.whose(), &line, is_alone) {
            Some(length) => self.trim_history(length),
            None => self.rewrite_history(&line),
        }
    }

    pub(crate) fn line_of(&self, tenure: &Tenure) -> Vec<u8> {
        Tenure {
            role: self.role.clone(),
            ..tenure.clone()
        }
        .line()
    }

    /// For a history that has grown to this length.
    pub(crate) fn trim_history(&self, length: u64) {
        if length > TRIM_ABOVE_BYTES {
            self.rewrite_history(&[]);
        }
    }

    fn rewrite_history(&self, line: &[u8]) {
        let extend =
            |old: Option<&[u8]>| Ok(Some(history::extended(old.unwrap_or_default(), line)));
        if let Err(why) = self.update(Part::History, extend) {
            tracing::debug!(role = %self.role, "the history was not written: {why}");
        }
    }
}
