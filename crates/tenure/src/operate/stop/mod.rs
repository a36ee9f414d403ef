//! Asks tenures to end, through the store, and waits until they have.

mod asked;
mod standbys;

use std::sync::Arc;
use std::time::Duration;

use super::survey::Survey;
use crate::claim::builder::{Claim, Observer};
use crate::claim::slots::Judged;
use crate::error::Error;
use crate::record::holder::Holder;
use crate::record::key::{MAX_SLOTS, split_token};
use crate::record::role::Role;
use crate::record::ticket::Place;
use crate::store::Store;
use crate::store::interface::{Care, Content, Reading};
use crate::store::parts::RoleParts;
use asked::Asked;

const FIRST_POLL: Duration = Duration::from_millis(2);
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(5);

/// A request that holders step down, begun by [`Store::stop`].
#[derive(Debug)]
#[must_use = "nobody is asked until `send`"]
pub struct StopRequest {
    /// With it, a vanished tenure is ended.
    claim: Claim,
    slot: Option<u16>,
    successor: Option<String>,
    standby: Option<String>,
    is_forced: bool,
    /// Only the runs inside the tenure with this token are meant.
    within: Option<String>,
    limit: Duration,
    on_request: Option<Observer<Holder>>,
}

/// What came of a [`StopRequest`] for one holder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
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
    /// It was a turn, and has been [ended](StopRequest::force) without its release.
    Forced,
    /// It was a [standby](StopRequest::standby), and its work will not begin.
    Cancelled,
}

pub(crate) fn stop(store: &Store, role: &Role) -> StopRequest {
    StopRequest {
        claim: store.claim(role),
        slot: None,
        successor: None,
        standby: None,
        is_forced: false,
        within: None,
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

    /// First moves the standby with this owner to the front of the queue, and then asks only as many
    /// holders as keep it out. Letter case does not matter.
    pub fn to(mut self, owner: impl Into<String>) -> Self {
        self.successor = Some(owner.into());
        self
    }

    /// Makes the standbys with this owner leave, in place of asking the holders. One of them that gets the
    /// role meanwhile is asked to step down. Letter case does not matter.
    pub fn standby(mut self, owner: impl Into<String>) -> Self {
        self.standby = Some(owner.into());
        self
    }

    /// Ends a turn from `tenure acquire` as soon as the runs that have joined it have ended, although other
    /// steps may still be at work. Other holders are asked as always.
    pub fn force(mut self) -> Self {
        self.is_forced = true;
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
    /// [`Error::Invalid`] if the standby that was named is not there, and then nobody was
    /// asked. [`Error::Unjudgeable`] if a record is damaged, so that nobody can tell. Those of the store.
    pub fn send(self) -> Result<Vec<(Holder, Stopped)>, Error> {
        let (store, role) = (&self.claim.store, &self.claim.role);
        let (began, mut survey) = (
            store.environment.clock.awake(),
            Survey::of_role(store, role)?,
        );
        let (mut outcomes, mut cancelled) = (Vec::new(), None);
        if let Some(owner) = &self.standby {
            let leaving = standbys::owned_by(&survey, survey.tickets(), owner)?;
            let ids =
                cancelled.insert(Vec::from_iter(leaving.iter().map(|it| it.place.id.clone())));
            standbys::cancel(&self.claim, &survey.parts, ids, false)?;
            let names = Vec::from_iter(leaving.iter().map(|it| it.place.name()));
            // Each takes its own away too, when it notices.
            let _ = survey.parts.tickets().map(|mut it| it.change(None, &names));
            outcomes.extend(
                leaving
                    .iter()
                    .map(|it| (it.place.id.clone(), it.ticket.standby.as_holder())),
            );
            survey = Survey::of_role(store, role)?;
        }
        let (holders, damaged) = self.holders(&survey)?;
        let mut slots = self.slot.map(|it| vec![it]);
        if let Some(owner) = &self.successor {
            let successor = &standbys::owned_by(&survey, survey.standbys(), owner)?[0];
            slots = Some(standbys::in_the_way(
                successor,
                holders.iter().collect(),
                self.slot,
            )?);
            standbys::move_to_front(&survey, successor)?;
        }
        let mut tenures = Vec::new();
        for Judged { slot, seen, .. } in &holders {
            let Some(record) = seen.record() else {
                continue;
            };
            let id = Place::id_of_holder(record);
            if slots.as_ref().is_none_or(|it| it.contains(slot))
                && cancelled.as_ref().is_none_or(|it| it.contains(&id))
                && (self.within.is_none() || self.within == record.within)
            {
                outcomes.retain(|it| it.0 != id);
                let mut asked = Asked::new(*slot, survey.parts.record(*slot), record);
                asked.begin_watch(seen, &*store.environment.clock);
                tenures.push(asked);
            }
        }
        self.ask(&survey.parts, &mut tenures, began)?;
        self.await_ends(&survey.parts, &mut tenures, began)?;
        let of_holders = tenures.iter().map(|it| {
            (
                Holder::of(&it.tenure),
                it.outcome.unwrap_or(Stopped::StillHolds),
            )
        });
        let all = of_holders.chain(outcomes.into_iter().map(|it| (it.1, Stopped::Cancelled)));
        damaged
            .filter(|_| cancelled.is_none())
            .map_or_else(|| Ok(all.collect()), Err)
    }

    /// The slots with a tenure that has not been released, and the error for one that is damaged.
    fn holders(&self, survey: &Survey) -> Result<(Vec<Judged>, Option<Error>), Error> {
        let (parts, mut holders, mut damaged) = (&survey.parts, Vec::new(), None);
        let (is_directory, mut last) = (
            self.claim.store.path().is_some(),
            survey.records.last().map_or(0, |it| it.slot),
        );
        if is_directory {
            // A share's listing can lack the newest slots.
            last = last.max(parts.extent()? - 1);
        }
        let only = self.slot.filter(|_| self.successor.is_none());
        for slot in only.map_or(0..=MAX_SLOTS - 1, |slot| slot..=slot) {
            let handle = parts.record(slot);
            let seen = match survey.records.binary_search_by_key(&slot, |it| it.slot) {
                _ if is_directory => handle.look(Care::Fresh)?,
                Ok(listed) => survey.records[listed].seen.clone(),
                Err(_) => Reading::absent(),
            };
            match &seen.content {
                Content::Record(record) if !record.released => {
                    holders.push(Judged::at_a_glance(
                        slot,
                        seen,
                        parts.environment.clock.wall(),
                    ));
                }
                Content::Unjudgeable(damage) => damaged = Some(parts.refusing(damage, &*handle)),
                Content::Absent if slot > last => break,
                Content::Record(_) | Content::Absent => {}
            }
        }
        Ok((holders, damaged))
    }

    fn ask(&self, parts: &RoleParts, tenures: &mut [Asked], began: Duration) -> Result<(), Error> {
        // Nobody pulses a turn, so its checks look for the request.
        let turns = tenures.iter().filter(|it| it.tenure.is_turn);
        let turns = Vec::from_iter(turns.map(|it| Place::id_of(&it.tenure.token)));
        if !turns.is_empty() {
            standbys::cancel(&self.claim, parts, &turns, true)?;
        }
        for asked in tenures.iter().filter(|it| it.outcome.is_none()) {
            match asked.ask() {
                Ok(()) => {
                    (self.on_request.iter()).for_each(|it| (it.0)(&Holder::of(&asked.tenure)))
                }
                // What has become of it shows at the next look.
                Err(Error::Lost { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        for asked in tenures.iter_mut().filter(|it| it.tenure.is_turn) {
            let spent = parts.environment.clock.awake().saturating_sub(began);
            let runs = parts.role.nested(split_token(&asked.tenure.token).0);
            let mut request =
                stop(&self.claim.store, &runs).wait_for(self.limit.saturating_sub(spent));
            request.within = Some(asked.tenure.token.clone());
            let have_ended = request.send()?.iter().all(|it| it.1 != Stopped::StillHolds);
            asked.is_forced = self.is_forced && have_ended;
        }
        Ok(())
    }

    fn await_ends(
        &self,
        parts: &RoleParts,
        tenures: &mut [Asked],
        began: Duration,
    ) -> Result<(), Error> {
        let (clock, pace) = (&*parts.environment.clock, self.claim.store.about.pace);
        let (mut asked_at, mut poll) = (clock.awake(), FIRST_POLL);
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
                    let _ = asked.ask();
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
