//! The claims of this process that wait for one role.
//!
//! They join the role's queue in the order in which they were made. Only the first few have a ticket, and
//! the rest cost the store nothing until they move up.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::Store;
use crate::error::refusal::Refusal;
use crate::record::key::Stem;
use crate::sys::clock::Clock;
use crate::sys::per_process::PerProcess;
use crate::sys::wakeup::{Wakeup, locked};

const MOST_TICKETS: usize = 32;

/// Those of all roles of a store.
pub(crate) type Waiters = PerProcess<Mutex<BTreeMap<Stem, Line>>>;

#[derive(Debug, Default)]
pub(crate) struct Line {
    /// By rank and arrival.
    members: BTreeMap<(u64, u64), Member>,
    arrivals: u64,
    /// What the latest of them has found in its way.
    obstacle: Option<Box<Refusal>>,
}

#[derive(Debug)]
struct Member {
    wakeup: Wakeup,
    /// The tenures that cannot end while it waits.
    inside: Vec<(Stem, String)>,
    /// It has written its ticket, or has tried to.
    has_joined: bool,
    was_told: bool,
}

pub(crate) enum Standing {
    /// It makes its own rounds.
    Active,
    /// It will be woken. With what is in the way, the first time that this is known.
    Back(Option<Box<Refusal>>),
}

/// One claim's place. Dropping it lets the next move up.
pub(crate) struct Seat {
    waiters: Arc<Waiters>,
    clock: Arc<dyn Clock>,
    stem: Stem,
    key: (u64, u64),
}

impl Seat {
    pub(crate) fn take(
        store: &Store,
        stem: &Stem,
        rank: u64,
        wakeup: &Wakeup,
        inside: &[(Stem, String)],
    ) -> Self {
        let mut all = locked(store.waiters.get());
        let line = all.entry(stem.clone()).or_default();
        line.arrivals += 1;
        let key = (rank, line.arrivals);
        line.members.insert(
            key,
            Member {
                wakeup: wakeup.clone(),
                inside: inside.into(),
                has_joined: false,
                was_told: false,
            },
        );
        Self {
            waiters: store.waiters.clone(),
            clock: store.environment.clock.clone(),
            stem: stem.clone(),
            key,
        }
    }

    /// `act` also gives those to wake.
    fn with_line<T: Default>(&self, act: impl FnOnce(&mut Line, &mut Vec<Wakeup>) -> T) -> T {
        let (mut all, mut woken) = (locked(self.waiters.get()), Vec::new());
        // A forked child has no line.
        let result = all.get_mut(&self.stem).map(|line| act(line, &mut woken));
        if all.get(&self.stem).is_some_and(|it| it.members.is_empty()) {
            all.remove(&self.stem);
        }
        drop(all);
        woken.iter().for_each(|it| self.clock.wake(it));
        result.unwrap_or_default()
    }

    pub(crate) fn standing(&self) -> Standing {
        let back = self.with_line(|line, _| {
            let own = line.members.get(&self.key).filter(|it| !it.has_joined)?;
            let ahead = || {
                line.members
                    .range(..self.key)
                    .map(|it| it.1)
                    .take(MOST_TICKETS)
            };
            if ahead().count() < MOST_TICKETS {
                return ahead().any(|it| !it.has_joined).then_some(None);
            }
            // A circle of waits is found by the tickets, so one of them has to name each such tenure.
            if !own.inside.is_empty() && ahead().all(|it| it.inside != own.inside) {
                return None;
            }
            let news = line.obstacle.as_ref().filter(|_| !own.was_told).cloned();
            line.members.get_mut(&self.key)?.was_told |= news.is_some();
            Some(news)
        });
        back.map_or(Standing::Active, Standing::Back)
    }

    pub(crate) fn is_first(&self) -> bool {
        self.with_line(|line, _| line.members.range(..self.key).next().is_none())
    }

    pub(crate) fn join(&self) {
        self.with_line(|line, woken| {
            let own = line.members.get_mut(&self.key);
            if own.is_some_and(|it| !std::mem::replace(&mut it.has_joined, true)) {
                woken.extend(line.next_to_join());
            }
        });
    }

    /// Tells those without a ticket what is in the way.
    pub(crate) fn share(&self, refusal: &Refusal) {
        self.with_line(|line, woken| {
            if line.obstacle.replace(Box::new(refusal.clone())).is_none() {
                woken.extend(
                    line.members
                        .values()
                        .skip(MOST_TICKETS)
                        .map(|it| it.wakeup.clone()),
                );
            }
        });
    }
}

impl Line {
    fn next_to_join(&self) -> Option<Wakeup> {
        let next = self
            .members
            .values()
            .take(MOST_TICKETS)
            .find(|it| !it.has_joined)?;
        Some(next.wakeup.clone())
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.with_line(|line, woken| {
            line.members.remove(&self.key);
            let first = line
                .members
                .first_key_value()
                .filter(|it| *it.0 > self.key && it.1.has_joined);
            woken.extend(first.map(|it| it.1.wakeup.clone()));
            woken.extend(line.next_to_join());
        });
    }
}
