//! Keeps a role from beginning new tenures, and lets it again.

use std::time::Duration;

use crate::claim::builder::Claim;
use crate::error::Error;
use crate::record::key::Part;
use crate::record::pause::{Pause, PauseDocument};
use crate::record::role::Role;
use crate::store::Store;
use crate::sys::clock::system_time;

/// A pause that is being described, begun by [`Store::pause`].
#[derive(Debug)]
#[must_use = "nothing is paused until `send`"]
pub struct PauseRequest {
    /// It checks the texts, and knows who we are.
    claim: Claim,
    length: Option<Duration>,
}

pub(crate) fn pause(store: &Store, role: &Role) -> PauseRequest {
    PauseRequest {
        claim: store.claim(role),
        length: None,
    }
}

pub(crate) fn resume(store: &Store, role: &Role) -> Result<Option<Pause>, Error> {
    let (parts, mut ended) = (store.parts(role), None);
    let resumed = PauseDocument {
        role: role.to_string(),
        paused: None,
    };
    let written = parts.update(Part::Pause, |document| {
        let now = store.environment.clock.wall();
        ended = ended.take().or_else(|| Pause::in_force(document?, now));
        // Also one that has run out by our clock, since another's may be behind.
        Ok(document.map(|_| parts.encode(&resumed)))
    });
    match written {
        Err(error) if error.is_full_disk() => parts.erase(Part::Pause, None)?,
        written => written?,
    }
    Ok(ended)
}

impl PauseRequest {
    /// Says why, in at most 1,024 bytes.
    pub fn reason(mut self, reason: impl Into<String>) -> Self {
        self.claim = self.claim.reason(reason);
        self
    }

    /// Says who pauses, in at most 256 bytes. The default is `user@host`.
    pub fn owner(mut self, owner: impl Into<String>) -> Self {
        self.claim = self.claim.owner(owner);
        self
    }

    /// Lets the pause end by itself after this long.
    pub fn lasting(mut self, length: Duration) -> Self {
        self.length = Some(length);
        self
    }

    /// Pauses the role, in place of any earlier pause.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a text or a time that is too long, and those of the store.
    pub fn send(self) -> Result<Pause, Error> {
        let (draft, parts) = (self.claim.draft()?, self.claim.parts());
        let until = self
            .length
            .map(|length| draft.started_at.checked_add(length))
            .transpose();
        let until =
            until.map_err(|_| Error::invalid("that pause is too long: leave its length out"))?;
        let pause = Pause {
            owner: draft.owner,
            reason: draft.reason,
            since: system_time(draft.started_at),
            until: until.map(system_time),
        };
        let document = PauseDocument {
            role: draft.role,
            paused: Some(pause.clone()),
        };
        parts.update(Part::Pause, |_| Ok(Some(parts.encode(&document))))?;
        Ok(pause)
    }
}
