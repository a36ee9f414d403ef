//! Asks tenures to end, through the store, and waits until they have.

use std::sync::Arc;
use std::time::Duration;

use super::survey::Survey;
use crate::claim::builder::{Claim, Observer};
use crate::claim::judge::{Policy, Reason, Verdict, Watch, judge};
use crate::claim::slots::{Judged, ask_age, judge_with_store, look};
use crate::claim::vacate::vacate;
use crate::error::Error;
use crate::record::Record;
use crate::record::ending::{Ending, Mark};
use crate::record::history;
use crate::record::holder::Holder;
use crate::record::key::{MAX_SLOTS, Part};
use crate::record::role::Role;
use crate::record::ticket::{CHOSEN, Place};
use crate::store::Store;
use crate::store::backend::NewTicket;
use crate::store::interface::{Care, Content, Reading, RecordHandle};
use crate::store::parts::RoleParts;
use crate::sys::clock::Clock;

const FIRST_POLL: Duration = Duration::from_millis(2);
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(5);
/// A holder writes its history just after its release.
const HISTORY_PAUSES_MS: [u64; 4] = [0, 10, 50, 200];
const FIRST_CHOSEN: u64 = 1_000_000;

/// A request that holders step down, begun by [`Store::stop`].
#[derive(Debug)]
#[must_use = "nobody is asked until `send`"]
pub struct StopRequest {
    /// With it, a vanished tenure is ended.
    claim: Claim,
    slot: Option<u16>,
    successor: Option<String>,
    limit: Duration,
    on_request: Option<Observer<Holder>>,
}

/// What came of a [`StopRequest`] for one holder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stopped {
    /// Its tenure was released or replaced.
    SteppedDown,
    /// Its command did not end when it was asked to, and was killed.
    Killed,
    /// It had died or fallen silent. Its tenure has been ended, so that its late writes fail.
    Vanished,
    /// It is another program, which does not look for such requests.
    CannotBeAsked,
    /// It goes on after the time limit, and the request stands.
    StillHolds,
}

pub(crate) fn stop(store: &Store, role: &Role) -> StopRequest {
    StopRequest {
        claim: store.claim(role),
        slot: None,
        successor: None,
        limit: Duration::MAX,
        on_request: None,
    }
}

impl StopRequest {
    /// Asks only the holder of this slot.
    pub fn slot(mut self, slot: u16) -> Self {
        self.slot = Some(slot);
        self
    }

    /// First moves the standby with this owner to the front of the queue. Letter case does not matter.
    pub fn to(mut self, owner: impl Into<String>) -> Self {
        self.successor = Some(owner.into());
        self
    }

    /// Gives up waiting after this long.
    pub fn wait_for(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    /// Calls `observer` for each holder that has been asked.
    pub fn on_request(mut self, observer: impl Fn(&Holder) + Send + Sync + 'static) -> Self {
        self.on_request = Some(Observer(Arc::new(observer)));
        self
    }

    /// Asks, waits, and says what came of it for each holder.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the [chosen](StopRequest::to) standby is not there, and then nobody was
    /// asked. [`Error::Unjudgeable`] if a record is damaged, so that nobody can tell. Those of the store.
    pub fn send(self) -> Result<Vec<(Holder, Stopped)>, Error> {
        let survey = Survey::of_role(&self.claim.store, &self.claim.role)?;
        let (mut tenures, mut damaged) = (Vec::new(), None);
        // A share's listing can lack the newest slots, and those are taken in order.
        let last_listed = survey.records.last().map_or(0, |it| it.slot);
        for slot in self.slot.map_or(0..=MAX_SLOTS, |slot| slot..=slot) {
            let handle = survey.parts.record(slot);
            let listed = survey.records.iter().find(|it| it.slot == slot);
            let seen = match (self.claim.store.path(), listed) {
                (Some(_), _) => handle.look(Care::Fresh)?,
                (None, Some(found)) => found.seen.clone(),
                (None, None) => Reading::absent(),
            };
            match &seen.content {
                Content::Record(record) if !record.released => {
                    let mut asked = Asked::new(slot, handle, record);
                    asked.begin_watch(&seen, &*survey.parts.environment.clock);
                    tenures.push(asked);
                }
                Content::Unjudgeable(damage) => {
                    damaged = Some(survey.parts.refusing(damage, &*handle))
                }
                Content::Absent if slot > last_listed => break,
                Content::Record(_) | Content::Absent => {}
            }
        }
        if let Some(owner) = &self.successor {
            move_to_front(&survey, owner.trim(), self.slot.unwrap_or(0))?;
        }
        for asked in tenures.iter_mut().filter(|it| it.outcome.is_none()) {
            match asked.ask() {
                Ok(()) => self
                    .on_request
                    .iter()
                    .for_each(|it| (it.0)(&Holder::of(&asked.tenure))),
                // What has become of it shows at the next look.
                Err(Error::Lost { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        self.await_ends(&survey.parts, &mut tenures)?;
        let outcome = |it: Asked| {
            (
                Holder::of(&it.tenure),
                it.outcome.unwrap_or(Stopped::StillHolds),
            )
        };
        damaged.map_or_else(|| Ok(tenures.into_iter().map(outcome).collect()), Err)
    }

    fn await_ends(&self, parts: &RoleParts, tenures: &mut [Asked]) -> Result<(), Error> {
        let (clock, pace) = (&*parts.environment.clock, self.claim.store.about.pace);
        let (began, mut asked_at, mut poll) = (clock.awake(), clock.awake(), FIRST_POLL);
        loop {
            let is_late = clock.awake().saturating_sub(began) >= self.limit;
            let asks_again = clock.awake().saturating_sub(asked_at) >= ASK_AGAIN_AFTER;
            for asked in tenures.iter_mut().filter(|it| it.outcome.is_none()) {
                match asked.look(&self.claim, parts, is_late) {
                    Err(trouble) if trouble.is_passing() && !is_late => {}
                    outcome => asked.outcome = outcome?,
                }
                if asks_again && asked.outcome.is_none() {
                    // A predecessor that was paused in its sweep may have removed the request.
                    let _ = asked.handle.request_stop(&asked.tenure);
                    asked_at = clock.awake();
                }
            }
            if is_late || tenures.iter().all(|it| it.outcome.is_some()) {
                return Ok(());
            }
            clock.sleep(poll);
            poll = (poll * 2).min(pace.poll / 5);
        }
    }
}

fn move_to_front(survey: &Survey, owner: &str, slot: u16) -> Result<(), Error> {
    let standbys = survey.standbys();
    let named = |is_same: fn(&str, &str) -> bool| {
        standbys
            .iter()
            .find(|it| is_same(&it.1.standby.owner, owner))
    };
    let found = named(|one, other| one == other)
        .or_else(|| named(|one, other| one.to_lowercase() == other.to_lowercase()));
    let (Some((place, ticket)), Some(mut tickets)) = (found, survey.parts.tickets()) else {
        return Err(Error::invalid(format!(
            "no standby has the owner '{owner}', so nobody was asked to stop: {} lists them",
            survey.parts.command("status", &[])
        )));
    };
    if place.slots <= slot {
        return Err(Error::invalid(format!(
            "'{owner}' does not wait for slot {slot}, so nobody was asked to stop: choose a slot below {}",
            place.slots
        )));
    }
    let chosen = standbys.iter().filter(|it| it.0.rank == CHOSEN);
    let number = chosen
        .map(|it| it.0.number)
        .min()
        .unwrap_or(FIRST_CHOSEN)
        .saturating_sub(1);
    let (name, content) = (
        Place {
            rank: CHOSEN,
            number,
            ..place.clone()
        }
        .name(),
        ticket.encode(),
    );
    tickets.change(
        Some(NewTicket {
            name: &name,
            content: &content,
            is_own: false,
        }),
        &[place.name()],
    )
}

/// One tenure that should end.
struct Asked {
    slot: u16,
    handle: Arc<dyn RecordHandle>,
    tenure: Record,
    watch: Watch,
    /// Since when its record has been missing or damaged.
    unseen_since: Option<Duration>,
    outcome: Option<Stopped>,
}

impl Asked {
    fn new(slot: u16, handle: Arc<dyn RecordHandle>, tenure: &Record) -> Self {
        Self {
            slot,
            handle,
            tenure: tenure.clone(),
            watch: Watch::default(),
            unseen_since: None,
            outcome: (tenure.epoch == 0).then_some(Stopped::CannotBeAsked),
        }
    }

    /// On a server the request changes the record's entry, so its age is asked for first.
    fn begin_watch(&mut self, seen: &Reading, clock: &dyn Clock) {
        self.watch.observe(seen, clock.awake(), clock.awake());
        let verdict = judge(seen, &self.watch, Policy::default(), None, clock.wall());
        if let Verdict::Watch(Reason::Overdue, _) = verdict {
            ask_age(&*self.handle, clock, seen, &mut self.watch);
        }
    }

    /// A request whose answer was lost can be repeated, since it names its tenure.
    fn ask(&self) -> Result<(), Error> {
        match self.handle.request_stop(&self.tenure) {
            Err(trouble) if trouble.is_passing() => self.handle.request_stop(&self.tenure),
            answer => answer,
        }
    }

    fn look(
        &mut self,
        claim: &Claim,
        parts: &RoleParts,
        is_last_look: bool,
    ) -> Result<Option<Stopped>, Error> {
        let clock = &*parts.environment.clock;
        let (seen, now) = look(&*self.handle, clock, &mut self.watch)?;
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
        if !matches!(verdict, Verdict::Claim(_)) {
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
        Ok(is_ended.then_some(Stopped::Vanished))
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
