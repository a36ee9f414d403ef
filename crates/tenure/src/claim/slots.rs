//! The records that a claimant may take, each with what it has seen of it over time.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::judge::{Policy, Reason, Verdict, Watch, judge};
use crate::error::Error;
use crate::lease::held::Lease;
use crate::record::Record;
use crate::record::key::{Part, split_token};
use crate::store::interface::{Care, ClaimAttempt, Reading, RecordHandle};
use crate::store::parts::RoleParts;
use crate::sys::clock::Clock;

/// Above this many slots, a store is asked for all their records at once.
const READ_SINGLY: u16 = 4;

/// A time on both clocks: the one that runs while awake, and the time of day.
type Moment = (Duration, Timestamp);

/// Reads a record as part of a watch, and gives the time of day by which to judge the reading.
pub(crate) fn look(
    (handle, care): (&dyn RecordHandle, Care<'_>),
    clock: &dyn Clock,
    watch: &mut Watch,
) -> Result<(Reading, Timestamp), Error> {
    let (began, before) = (clock.awake(), clock.wall());
    let seen = handle.look(care)?;
    watch.observe(&seen, began, clock.awake());
    let now = seen.moment(before, clock.wall());
    Ok((seen, now))
}

/// Judges the last reading of a watch. If the verdict hangs on the store's clock, that is asked.
pub(crate) fn judge_with_store(
    (handle, clock): (&dyn RecordHandle, &dyn Clock),
    (seen, now): (&Reading, Timestamp),
    watch: &mut Watch,
    policy: Policy,
    token: Option<&str>,
) -> Verdict {
    if let Verdict::Watch(Reason::Unconfirmed, _) = judge(seen, watch, policy, token, now) {
        ask_age(handle, clock, seen, watch);
    }
    judge(seen, watch, policy, token, now)
}

/// Adds the age of the last reading to its watch. Where that fails, the watch lasts a TTL at most.
pub(crate) fn ask_age(
    handle: &dyn RecordHandle,
    clock: &dyn Clock,
    seen: &Reading,
    watch: &mut Watch,
) {
    match handle.age(seen) {
        Ok(age) => watch.observe_age(age, clock.awake()),
        Err(why) => tracing::debug!("the store did not tell the age of the last pulse: {why}"),
    }
}

/// One slot, as it was last read and judged.
#[derive(Debug, PartialEq)]
pub(crate) struct Judged {
    pub(crate) slot: u16,
    pub(crate) seen: Reading,
    pub(crate) verdict: Verdict,
    pub(crate) now: Timestamp,
}

impl Judged {
    /// By one reading, as by somebody who does not claim.
    pub(crate) fn at_a_glance(slot: u16, seen: Reading, now: Timestamp) -> Self {
        let verdict = judge(&seen, &Watch::default(), Policy::default(), None, now);
        Self {
            slot,
            seen,
            verdict,
            now,
        }
    }

    pub(crate) fn is_free(&self) -> bool {
        matches!(self.verdict, Verdict::Claim(_))
    }

    pub(crate) fn is_watched(&self) -> bool {
        matches!(self.verdict, Verdict::Watch(..))
    }

    /// How soon it comes free if its holder never pulses again.
    pub(crate) fn frees_in(&self) -> Duration {
        match self.verdict {
            Verdict::Claim(_) => Duration::ZERO,
            Verdict::Watch(_, left) | Verdict::Refuse(_, Some(left)) => left,
            Verdict::Refuse(_, None) => Duration::MAX,
        }
    }
}

pub(crate) struct SlotRecord {
    pub(crate) handle: Arc<dyn RecordHandle>,
    pub(crate) attempt: Box<dyn ClaimAttempt>,
    pub(super) watch: Watch,
    /// The last record of another that was to be replaced. Ours may stand in its place already.
    pub(super) predecessor: Option<Box<Record>>,
}

impl SlotRecord {
    /// Whether the record is still as it was `seen`. Any holder that this shows is remembered.
    pub(super) fn is_still(&mut self, seen: &Reading, clock: &dyn Clock) -> Result<bool, Error> {
        let (now, _) = look((&*self.handle, Care::Usual), clock, &mut self.watch)?;
        Ok(now.version == seen.version)
    }

    /// Ends an unused tenure of this record. Whoever has ended it first may be at work, and is remembered.
    pub(super) fn give_back(&mut self, lease: &mut Lease, draft: &Record) -> Result<(), Error> {
        match lease.give_back() {
            Err(Error::Lost { .. }) => {
                self.watch.suspect_successor(Record {
                    epoch: lease.epoch(),
                    ..draft.clone()
                });
                Ok(())
            }
            given => given,
        }
    }
}

pub(crate) struct Slots {
    parts: RoleParts,
    /// How many may be in use, as far as is known.
    count: u16,
    take_witness: bool,
    /// Those that were ever looked at.
    opened: Vec<SlotRecord>,
    last_judged: u16,
    /// All the records, where the store gave them at once, and when that began and ended.
    batch: Option<(Vec<Reading>, [Moment; 2])>,
}

impl Slots {
    pub(crate) fn new(parts: &RoleParts, take_witness: bool) -> Self {
        Self {
            parts: parts.clone(),
            count: 1,
            take_witness,
            opened: Vec::new(),
            last_judged: 0,
            batch: None,
        }
    }

    pub(crate) fn get(&mut self, slot: u16) -> &mut SlotRecord {
        for next in self.opened.len() as u16..=slot {
            let handle = self.parts.record(next);
            let attempt = handle.clone().attempt(self.take_witness);
            self.opened.push(SlotRecord {
                handle,
                attempt,
                watch: Watch::default(),
                predecessor: None,
            });
        }
        &mut self.opened[usize::from(slot)]
    }

    /// The slots after the first will now be read anew, up to this count.
    pub(crate) fn expect(&mut self, count: u16) {
        (self.count, self.last_judged) = (count, 0);
    }

    fn read_batch(&mut self) -> Result<(), Error> {
        self.batch = None;
        if self.count > READ_SINGLY && self.parts.about.pace.lists_records {
            let clock = &self.parts.environment.clock;
            let began = (clock.awake(), clock.wall());
            let mut readings = vec![Some(Reading::absent()); self.count.into()];
            for listed in self.parts.list()? {
                if let Part::Record(slot) = listed.part
                    && let Some(place) = readings.get_mut(usize::from(slot))
                {
                    *place = listed.reading.map(|it| *it);
                }
            }
            let times = [began, (clock.awake(), clock.wall())];
            self.batch = Option::from_iter(readings).map(|all| (all, times));
        }
        Ok(())
    }

    /// Judges a slot for a claimant that has drawn these tokens. Slots are read in order, so one
    /// that has been judged before begins a new reading of them all.
    pub(crate) fn judge(
        &mut self,
        (slot, care): (u16, Care<'_>),
        policy: Policy,
        tokens: &[String],
    ) -> Result<Judged, Error> {
        let last = std::mem::replace(&mut self.last_judged, slot);
        if slot == 0 {
            self.batch = None;
        } else if last == 0 || slot <= last {
            self.read_batch()?;
        }
        let clock = self.parts.environment.clock.clone();
        let batched = self
            .batch
            .as_ref()
            .and_then(|(all, times)| Some((all.get(usize::from(slot))?.clone(), *times)));
        let SlotRecord {
            handle,
            attempt,
            watch,
            ..
        } = self.get(slot);
        let mut overheard = attempt.overheard();
        let released = overheard.take_if(|seen| seen.is_released());
        let released = released.filter(|_| matches!(care, Care::Usual));
        if let Some(rival) = overheard {
            let now = clock.awake();
            watch.observe(&rival, now, now);
        }
        let (seen, now) = match (released, batched) {
            (_, Some((seen, [began, ended]))) => {
                watch.observe(&seen, began.0, ended.0);
                let now = seen.moment(began.1, ended.1);
                (seen, now)
            }
            (Some(released), None) => {
                watch.forget_holder();
                (released, clock.wall())
            }
            (None, None) => look((&**handle, care), &*clock, watch)?,
        };
        if watch
            .missing_holder()
            .is_some_and(|holder| attempt.has_ended(holder, &seen))
        {
            watch.forget_holder();
        }
        let store = (&**handle, &*clock);
        let is_ours = |token: &&str| tokens.iter().any(|it| it == split_token(token).1);
        let own = seen.record().map(|it| &*it.token).filter(is_ours);
        let verdict = judge_with_store(store, (&seen, now), watch, policy, own);
        Ok(Judged {
            slot,
            seen,
            verdict,
            now,
        })
    }
}
