//! What keeps a claimant from a free slot, apart from the queue.

use std::time::Duration;

use super::{Claimant, Obstacle, Step};
use crate::claim::order::Vacancy;
use crate::claim::slots::Judged;
use crate::error::Error;
use crate::record::key::Part;
use crate::record::once::KeyState;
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

    /// Skips work that is done. Attempts are only used up once the last has ended, and so the role is `free`.
    pub(super) fn heed_key(&mut self, free: Option<&Judged>) -> Result<Option<Step>, Error> {
        let Some(once) = &self.claim.once else {
            return Ok(None);
        };
        match (self.parts.keys()?.state_for(once, &self.attempt), free) {
            (KeyState::Done, _) => Err(Error::already_done(&self.claim.role, once)),
            (KeyState::UsedUp(made), Some(free)) => {
                // The last attempt may have begun since the record was read.
                if self.slots.get(free.slot).handle.read()?.version != free.seen.version {
                    return Ok(Some(Step::Wait(Duration::ZERO)));
                }
                let request = self.request();
                Err(request.used_up(once, made, free.seen.record(), free.now))
            }
            _ => Ok(None),
        }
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
