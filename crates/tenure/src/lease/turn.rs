//! A turn is a tenure that no process holds. Its TTL is its length, and whoever has its token may renew it.

use std::time::Duration;

use super::fence::Fence;
use crate::error::Error;
use crate::record::ending::{Ending, Mark, Report};
use crate::record::history::Tenure;
use crate::record::holder::Holder;
use crate::record::key::Part;
use crate::record::pause::PauseDocument;
use crate::record::ticket::Place;
use crate::record::timing::Timing;
use crate::record::{Liveness, Record};
use crate::store::interface::{Care, ClaimAttempt, Reading};

const LONGEST_MARGIN: Duration = Duration::from_secs(1);
/// Each step of a turn may be renewing it at the same moment. The pauses outlast a writer that stalls in the guard.
const MAX_RACES: u32 = 32;
const MAX_RETRIES: u32 = 3;
const AFTER_RACE: Duration = Duration::from_millis(10);

/// How long after its last renewal a turn counts as running. Nothing has to be stopped in the margin.
pub(super) fn validity(timing: Timing) -> Duration {
    timing
        .validity()
        .max(timing.ttl().saturating_sub(LONGEST_MARGIN))
}

impl Fence {
    /// Fails for a turn that has run out, or that `tenure stop` has asked to end.
    pub(super) fn check_turn(&self, reading: &Reading) -> Result<(), Error> {
        self.refuse_run_out(reading)?;
        match self.stopper()? {
            Some(stopper) => Err(Error::lost(
                self.role(),
                format!("{} has stopped the turn", stopper.owner),
            )),
            None => Ok(()),
        }
    }

    fn refuse_run_out(&self, reading: &Reading) -> Result<(), Error> {
        match self.shows_overdue(reading) {
            true => Err(Error::lost(self.role(), "the turn has run out")),
            false => Ok(()),
        }
    }

    fn stopper(&self) -> Result<Option<Holder>, Error> {
        let document = PauseDocument::of(self.parts().read(Part::Pause)?.as_deref());
        Ok(document.and_then(|it| it.dismissals.canceller_of(&Place::id_of(self.token()))))
    }

    /// Lets the turn last for its whole length from now.
    pub(crate) fn renew_turn(&self) -> Result<(), Error> {
        let adopt = || self.parts().record(self.slot()).adopt(self.token());
        let pulse = || adopt()?.pulse(self.clock().wall(), true).map(drop);
        match pulse() {
            // Its record may only have been replaced by a longer one.
            Err(Error::Lost { .. }) => pulse(),
            pulsed => pulsed,
        }
    }

    /// The same, with at least this timing. A turn never gets shorter, since a run may count on it.
    pub(crate) fn extend_turn(&self, timing: Option<Timing>) -> Result<(), Error> {
        self.until_changed(|seen, attempt| {
            let turn = seen.current(self.role(), self.token())?;
            self.check_turn(seen)?;
            let Some(timing) = timing.filter(|it| it.ttl() > turn.liveness.pace().ttl()) else {
                return self.renew_turn().map(|()| true);
            };
            let longer = Record {
                liveness: Liveness::Pulse(timing),
                last_pulse: self.clock().wall(),
                ..turn.clone()
            };
            let held = attempt.replace(seen, &longer, Default::default())?;
            Ok(held.map(|mut it| it.tidy()).is_some())
        })
    }

    /// Fails if the turn is over. One that was asked to stop still has to be released.
    pub(crate) fn check_unreleased(&self) -> Result<(), Error> {
        let seen = self.parts().record(self.slot()).look(Care::Fresh)?;
        seen.current(self.role(), self.token())?;
        self.refuse_run_out(&seen)
    }

    /// Replaces the record, since a late renewal would write over a mark in its place.
    pub(crate) fn release_turn(&self) -> Result<(), Error> {
        let mark = self
            .stopper()?
            .map_or(Mark::Released, |_| Mark::Said(Ending::Stopped));
        let mut released = None::<Record>;
        self.until_changed(|seen, attempt| {
            // An earlier try may have landed unanswered, and a successor may have come since.
            if released.is_some() && seen.tenure().is_none_or(|it| !it.is_current(self.token())) {
                return Ok(true);
            }
            let turn = seen.current(self.role(), self.token())?;
            self.refuse_run_out(seen)?;
            let record = released.insert(Record {
                released: true,
                report: Report::of(mark, None),
                last_pulse: self.clock().wall(),
                ..turn.clone()
            });
            let held = attempt.replace(seen, record, Default::default())?;
            // That only clears away what the store has beside the record.
            Ok(held
                .map(|mut it| it.release(record.last_pulse, record.report))
                .is_some())
        })?;
        (released.as_ref().and_then(Tenure::of)).inspect(|it| self.parts().add_to_history(it));
        Ok(())
    }

    /// Reads the record and calls `change`, until that says that it has succeeded.
    fn until_changed(
        &self,
        mut change: impl FnMut(&Reading, &mut dyn ClaimAttempt) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let (handle, mut trouble) = (self.parts().record(self.slot()), None);
        let mut attempt = handle.clone().attempt(false);
        for races in 0..MAX_RACES {
            self.clock().sleep(AFTER_RACE * races);
            match change(&handle.look(Care::Fresh)?, &mut *attempt) {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(why) if why.is_passing() && races < MAX_RETRIES => trouble = Some(why),
                Err(why) => return Err(why),
            }
        }
        Err(trouble
            .unwrap_or_else(|| Error::unverified("something keeps changing the turn's record")))
    }
}
