//! Keeps a role from beginning new tenures, and lets it again.

use std::time::Duration;

use crate::claim::builder::Claim;
use crate::error::Error;
use crate::record::key::Part;
use crate::record::pause::{Pause, PauseDocument, STANDING};
use crate::record::role::Role;
use crate::store::Store;
use crate::store::parts::RoleParts;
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
    let written = parts.update(Part::Pause, |document| {
        let now = store.environment.clock.wall();
        ended = ended.take().or_else(|| Pause::in_force(document?, now));
        // Also one that has run out by our clock, since another's may be behind.
        Ok(document.map(|_| with_pause(&parts, document, None)))
    });
    match written {
        Err(error) if error.is_full_disk() => end_without_space(&parts, error)?,
        written => written?,
    }
    Ok(ended)
}

/// The document also says which standbys have to leave, so it stays if it can.
fn end_without_space(parts: &RoleParts, no_space: Error) -> Result<(), Error> {
    match PauseDocument::of(parts.read(Part::Pause)?.as_deref()) {
        Some(document) if document.paused.is_none() || document.is_erased() => return Ok(()),
        Some(document) if document.state.is_some() => parts.erase(Part::Pause, Some(STANDING))?,
        _ => parts.erase(Part::Pause, None)?,
    }
    // A write that had found space may have brought it back.
    parts.pause()?.map_or(Ok(()), |_| Err(no_space))
}

fn with_pause(parts: &RoleParts, document: Option<&[u8]>, paused: Option<Pause>) -> Vec<u8> {
    parts.encode(&PauseDocument {
        state: paused.is_some().then(|| STANDING.into()),
        role: parts.role.to_string(),
        paused,
        ..PauseDocument::of(document).unwrap_or_default()
    })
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
        parts.update(Part::Pause, |old| {
            Ok(Some(with_pause(&parts, old, Some(pause.clone()))))
        })?;
        Ok(pause)
    }
}
