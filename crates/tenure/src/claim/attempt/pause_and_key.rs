//! What keeps a claimant from a free slot, apart from the queue.

use std::time::Duration;

use super::{Claimant, Obstacle, Step};
use crate::claim::order::Vacancy;
use crate::claim::slots::Judged;
use crate::error::Error;
use crate::record::key::Part;
use crate::record::key_list::KeyState;
use crate::record::once::Key;
use crate::record::pause::Pause;

impl Claimant {
    /// A handover should not make every standby read the pause and the keys.
    pub(super) fn leaves_it_to_those_ahead(&mut self, free: &Judged, taken: &[Judged]) -> bool {
        let version = (free.slot, &*free.seen.version);
        self.has_waited
            && !self.wait_left().is_zero()
            && self.announced != Some(Obstacle::Pause)
            && self.vacancy.is_new(version, self.delays, self.now())
            && !self.ahead_for(free, taken).is_empty()
    }

    pub(super) fn leaves_pause_to_the_claim(&mut self, free: &Judged, taken: &[Judged]) -> bool {
        self.races.is_none()
            && self.announced != Some(Obstacle::Pause)
            && self.require_pause(free.slot)
            && self.ahead_for(free, taken).is_empty()
    }

    pub(super) fn require_pause(&mut self, slot: u16) -> bool {
        let attempt = &mut self.slots.get(slot).attempt;
        attempt.require_pause(self.ended_pause.as_deref())
    }

    /// Finds the key. It stays open to change until the claim `may_write`, which a refused one may not.
    pub(super) fn settle_key(&mut self, may_write: bool) -> Result<Option<Key>, Error> {
        let (Some(once), None) = (&self.claim.once, &self.key) else {
            return Ok(self.key.clone());
        };
        let entrypoint = self.draft.entrypoint.as_deref().unwrap_or_default();
        let key = (self.claim.asked_for(&self.parts)).key_of(once, entrypoint, may_write)?;
        if may_write {
            (self.draft.key, self.key) = (Some(key.text.clone()), Some(key.clone()));
        }
        Ok(Some(key))
    }

    /// Skips work that is done. Attempts are only used up once the last has ended, and so the role is `free`.
    pub(super) fn heed_key(&mut self, free: Option<&Judged>) -> Result<Option<Step>, Error> {
        let Some(key) = self.settle_key(free.is_some() || !self.wait_left().is_zero())? else {
            return Ok(None);
        };
        let parts = self.claim.asked_for(&self.parts);
        let (state, _) = parts.state_of(&key, &parts.keys(Part::Keys)?, Some(&self.attempt))?;
        if matches!(state, KeyState::UsedUp(..)) {
            let Some(free) = free else { return Ok(None) };
            // The last attempt may have begun since the record was read.
            if self.slots.get(free.slot).handle.read()?.version != free.seen.version {
                return Ok(Some(Step::Wait(Duration::ZERO)));
            }
        }
        let last = free.and_then(|it| it.seen.record());
        let now = free.map(|it| it.now).unwrap_or_default();
        self.request().heed(&key, state, last, now).map(|()| None)
    }

    pub(super) fn heed_pause(&mut self) -> Result<Option<Step>, Error> {
        let document = self.parts.handle.get(Part::Pause)?;
        let now = self.parts.environment.clock.wall();
        let Some(pause) = (document.as_ref()).and_then(|it| Pause::in_force(&it.bytes, now)) else {
            self.ended_pause = document.map(|it| it.version);
            return Ok(None);
        };
        let refusal = self.request().paused(&pause, now);
        if self.wait_left().is_zero() {
            return Err(refusal);
        }
        self.vacancy = Vacancy::default();
        self.keep_place(&[]);
        Ok(Some(self.wait(
            Obstacle::Pause,
            &refusal,
            self.poll().min(self.wait_left()),
        )))
    }
}
