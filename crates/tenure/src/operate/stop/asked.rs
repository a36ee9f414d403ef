//! Follows one tenure that should end.

use std::sync::Arc;
use std::time::Duration;

use super::Stopped;
use crate::claim::builder::Claim;
use crate::claim::judge::{Policy, Reason, Verdict, Watch, judge};
use crate::claim::slots::{Judged, ask_age, judge_with_store, look};
use crate::claim::vacate::vacate;
use crate::error::Error;
use crate::record::Record;
use crate::record::ending::{Ending, Mark};
use crate::record::history;
use crate::record::holder::Holder;
use crate::record::key::Part;
use crate::store::interface::{Care, Content, Reading, RecordHandle};
use crate::store::parts::RoleParts;
use crate::sys::clock::Clock;

/// A holder writes its history just after its release.
const HISTORY_PAUSES_MS: [u64; 4] = [0, 10, 50, 200];

pub(super) struct Asked {
    slot: u16,
    handle: Arc<dyn RecordHandle>,
    pub(super) tenure: Record,
    /// It is a turn that is to be ended without waiting for its release.
    pub(super) is_forced: bool,
    watch: Watch,
    /// Since when its record has been missing or damaged.
    unseen_since: Option<Duration>,
    pub(super) outcome: Option<Stopped>,
}

impl Asked {
    pub(super) fn new(slot: u16, handle: Arc<dyn RecordHandle>, tenure: &Record) -> Self {
        Self {
            slot,
            handle,
            tenure: tenure.clone(),
            is_forced: false,
            watch: Watch::default(),
            unseen_since: None,
            outcome: (tenure.epoch == 0).then_some(Stopped::CannotBeAsked),
        }
    }

    /// On a server the request changes the record's entry, so its age is asked for first.
    pub(super) fn begin_watch(&mut self, seen: &Reading, clock: &dyn Clock) {
        self.watch.observe(seen, clock.awake(), clock.awake());
        let verdict = judge(seen, &self.watch, Policy::default(), None, clock.wall());
        if let Verdict::Watch(Reason::Overdue, _) = verdict {
            ask_age(&*self.handle, clock, seen, &mut self.watch);
        }
    }

    /// A request whose answer was lost can be repeated, since it names its tenure.
    pub(super) fn ask(&self) -> Result<(), Error> {
        if self.tenure.is_turn {
            return Ok(());
        }
        match self.handle.request_stop(&self.tenure) {
            Err(trouble) if trouble.is_passing() => self.handle.request_stop(&self.tenure),
            answer => answer,
        }
    }

    pub(super) fn look(
        &mut self,
        claim: &Claim,
        parts: &RoleParts,
        is_last_look: bool,
    ) -> Result<Option<Stopped>, Error> {
        let clock = &*parts.environment.clock;
        let (seen, now) = look((&*self.handle, Care::Usual), clock, &mut self.watch)?;
        let Some(record) = seen.tenure() else {
            // Its holder works on until it notices, which takes a TTL at most.
            let unseen = clock
                .awake()
                .saturating_sub(*self.unseen_since.get_or_insert(clock.awake()));
            let is_over = unseen >= self.tenure.liveness.pace().ttl();
            return match &seen.content {
                Content::Unjudgeable(damage) if is_over || is_last_look => {
                    Err(parts.refusing(damage, &*self.handle))
                }
                _ => Ok(is_over.then_some(Stopped::Vanished)),
            };
        };
        self.unseen_since = None;
        if record.token != self.tenure.token {
            // A claim in place shows its token before it has emptied the guard.
            if record.ceiling.is_some() {
                self.handle.evict_writers(&self.tenure)?;
            }
            return Ok(Some(self.as_history_tells(parts)));
        }
        if record.released {
            let was_killed = record.report.mark == Some(Mark::Said(Ending::Killed));
            return Ok(Some(if was_killed {
                Stopped::Killed
            } else {
                Stopped::SteppedDown
            }));
        }
        let (store, policy) = ((&*self.handle, clock), Policy::default());
        let verdict = judge_with_store(store, (&seen, now), &mut self.watch, policy, None);
        let has_vanished = matches!(verdict, Verdict::Claim(_));
        if !has_vanished && !self.is_forced {
            return Ok(None);
        }
        let is_ended = vacate(
            claim,
            &Judged {
                slot: self.slot,
                seen,
                verdict,
                now,
            },
        )?;
        Ok(is_ended.then_some(if has_vanished {
            Stopped::Vanished
        } else {
            Stopped::Forced
        }))
    }

    /// For a tenure whose record a successor has replaced already.
    fn as_history_tells(&self, parts: &RoleParts) -> Stopped {
        let holder = Holder::of(&self.tenure);
        let told = HISTORY_PAUSES_MS.into_iter().find_map(|pause| {
            parts.environment.clock.sleep(Duration::from_millis(pause));
            let past = history::merged(&parts.read(Part::History).ok()??, []);
            past.into_iter().find(|tenure| tenure.is_of(&holder))
        });
        match told {
            Some(tenure) if tenure.killed => Stopped::Killed,
            Some(tenure) if tenure.outcome == Some(history::Outcome::Vanished) => Stopped::Vanished,
            _ => Stopped::SteppedDown,
        }
    }
}
