//! One claimant's view of the queue, and its own ticket.
//!
//! Nothing here fails. Where tickets cannot be read there is nobody ahead, and where one cannot be
//! written its standby waits behind all that have one.

use std::time::Duration;

use crate::record::Record;
use crate::record::ending::Mark;
use crate::record::ticket::{Place, Standby, Ticket};
use crate::store::backend::{NewTicket, StoredTicket, Tickets};
use crate::store::interface::Evidence;
use crate::store::parts::RoleParts;
use crate::sys::clock::system_time;
use crate::sys::environment::Environment;
use crate::sys::wakeup::Wakeup;

const MIN_RENEWAL: Duration = Duration::from_secs(5);
const MIN_SLOW_RENEWAL: Duration = Duration::from_secs(15);
const RETRY_WRITE: Duration = Duration::from_secs(1);
/// A newcomer reads all tickets only in a queue as short as this, or once in so many arrivals.
const SHORT_QUEUE: usize = 16;

/// Dropping it leaves the queue.
pub(crate) struct Queue {
    tickets: Option<Box<dyn Tickets>>,
    environment: Environment,
    ticket: Ticket,
    /// Before the first ticket, its number is above every other.
    place: Place,
    /// The others at the last listing, in order.
    others: Vec<Place>,
    /// The names that our ticket may have in the store.
    own_names: Vec<String>,
    /// Tickets that no longer count. They are removed with our next write.
    passed: Vec<String>,
    /// When our ticket must next be written.
    due: Duration,
    /// Others who joined in the same moment may be ahead of us, and not yet in `others`.
    has_just_joined: bool,
    has_won: bool,
}

impl Queue {
    /// Without a priority the claimant does not wait, and so ranks after all who do.
    pub(crate) fn new(
        parts: &RoleParts,
        draft: &Record,
        priority: Option<i32>,
        slots: u16,
    ) -> Self {
        let tickets = parts.handle.tickets();
        let shortest = match tickets.as_ref().is_some_and(|it| it.is_slow()) {
            true => MIN_SLOW_RENEWAL,
            false => MIN_RENEWAL,
        };
        let renewal = (draft.liveness.pace().ttl() / 2).max(shortest);
        let standby = Standby {
            owner: draft.owner.clone(),
            pid: draft.pid,
            host: draft.host.clone(),
            entrypoint: draft.entrypoint.clone(),
            priority: priority.unwrap_or(0),
            since: system_time(draft.started_at),
            process: None,
        };
        Self {
            tickets,
            environment: parts.environment.clone(),
            ticket: Ticket {
                standby,
                process: draft.process.clone(),
                renewed_at: draft.started_at,
                renew_every_ms: renewal.as_millis().try_into().unwrap_or(u64::MAX),
            },
            place: Place {
                rank: priority.map_or(u64::MAX, Place::rank_of),
                number: u64::MAX,
                id: Place::id_of(&draft.token),
                slots,
                beat: 0,
            },
            others: Vec::new(),
            own_names: Vec::new(),
            passed: Vec::new(),
            due: Duration::ZERO,
            has_just_joined: false,
            has_won: false,
        }
    }

    pub(crate) fn list(&mut self) {
        self.others.clear();
        self.has_just_joined = false;
        let Some(Ok(names)) = self.tickets.as_mut().map(|tickets| tickets.names()) else {
            return;
        };
        self.passed.retain(|name| names.contains(name));
        let current = names.iter().filter(|name| !self.passed.contains(name));
        let mut places = Vec::from_iter(current.filter_map(|name| Place::parse(name)));
        places.sort_unstable();
        let (own, others): (Vec<_>, _) = places.into_iter().partition(|it| it.id == self.place.id);
        match own.first() {
            // An operator may have moved it to the front.
            Some(best) if (best.rank, best.number) < (self.place.rank, self.place.number) => {
                (self.place.rank, self.place.number) = (best.rank, best.number);
                self.due = Duration::ZERO;
            }
            // We were passed over, and come back at the same place.
            None if !self.own_names.is_empty() => self.due = Duration::ZERO,
            _ => {}
        }
        // A listing from a cache can lack our latest.
        let unknown = Vec::from_iter(
            own.iter()
                .map(Place::name)
                .filter(|it| !self.own_names.contains(it)),
        );
        self.own_names.extend(unknown);
        self.others = others;
    }

    /// A standby that has become this record's holder waits no more, though its ticket may still be there.
    pub(crate) fn note_served(&mut self, record: &Record) {
        if !self.others.is_empty() && record.report.mark != Some(Mark::Unused) {
            let id = Place::id_of(&record.token);
            self.pass(|place| place.id == id);
        }
    }

    /// If this holder was ahead of us at the last listing, how many standbys were in between.
    pub(crate) fn count_behind(&self, holder: &Record) -> Option<usize> {
        let ahead = &self.others[..self.others.partition_point(|it| *it < self.place)];
        let id = Place::id_of(&holder.token);
        ahead.iter().rev().position(|place| place.id == id)
    }

    /// Takes all who were ahead of us to have been served, until the next listing.
    pub(crate) fn assume_first(&mut self) {
        self.others.retain(|other| *other > self.place);
    }

    /// Those who would be served before us in this slot, in order. The last of them is not known to be dead.
    pub(crate) fn ahead(&mut self, slot: u16) -> Vec<Place> {
        let before = self.others.iter().take_while(|other| **other < self.place);
        let mut ahead = Vec::from_iter(before.filter(|other| other.slots > slot).cloned());
        while let Some(tickets) = &mut self.tickets
            && let Some(dead) = ahead.pop_if(|last| tickets.is_abandoned(&last.name()))
        {
            self.pass(|place| *place == dead);
        }
        ahead
    }

    /// The name of our ticket, if nobody was ahead of it at the last listing.
    pub(crate) fn own_if_first(&self) -> Option<&str> {
        let is_first = self.others.first().is_none_or(|it| *it > self.place);
        match &self.own_names[..] {
            [own] if is_first => Some(own),
            _ => None,
        }
    }

    /// The store has removed our ticket together with our claim.
    pub(crate) fn note_removed(&mut self) {
        (self.due, self.own_names) = (Duration::ZERO, Vec::new());
    }

    pub(crate) fn has_just_joined(&self) -> bool {
        self.has_just_joined
    }

    pub(crate) fn has_others(&self) -> bool {
        !self.others.is_empty()
    }

    pub(crate) fn pass(&mut self, is_passed: impl Fn(&Place) -> bool) {
        let passed = self.others.extract_if(.., |place| is_passed(place));
        self.passed.extend(passed.map(|place| place.name()));
    }

    pub(crate) fn until_due(&self) -> Duration {
        match self.tickets {
            Some(_) => self.due.saturating_sub(self.environment.clock.awake()),
            None => Duration::MAX,
        }
    }

    /// Writes our ticket anew: to join, to come back, or to show that we live.
    pub(crate) fn write(&mut self) {
        if self.place.number == u64::MAX {
            let in_rank = self
                .others
                .iter()
                .filter(|other| other.rank == self.place.rank);
            self.place.number = in_rank.map(|other| other.number).max().unwrap_or(0) + 1;
            self.has_just_joined = true;
            self.pass_dead_neighbours();
        }
        let Some(tickets) = &mut self.tickets else {
            return;
        };
        self.place.beat += 1;
        self.ticket.renewed_at = self.environment.clock.wall();
        let (name, content) = (self.place.name(), self.ticket.encode());
        let ticket = NewTicket {
            name: &name,
            content: &content,
            is_own: true,
        };
        let written = tickets.change(Some(ticket), &[&self.own_names[..], &self.passed].concat());
        let rest = match written {
            Ok(()) => {
                self.own_names = vec![name];
                Duration::from_millis(self.ticket.renew_every_ms)
            }
            Err(why) => {
                tracing::debug!("no ticket could be written: {why}");
                // It may have landed. The next listing shows any earlier one that has.
                self.own_names.truncate(1);
                self.own_names.push(name);
                RETRY_WRITE
            }
        };
        self.due = self.environment.clock.awake().saturating_add(rest);
    }

    /// A standby that crashes again and again would fill the queue. One on this host has our clock.
    fn pass_dead_neighbours(&mut self) {
        let is_slow = self.tickets.as_ref().is_some_and(|it| it.is_slow());
        let is_cheap = (self.others.len() <= SHORT_QUEUE && !is_slow)
            || self.place.number.is_multiple_of(SHORT_QUEUE as u64);
        if self.others.is_empty() || !is_cheap {
            return;
        }
        let (now, host) = (
            self.environment.clock.wall(),
            self.ticket.standby.host.clone(),
        );
        let is_dead = |stored: &StoredTicket| match stored.evidence {
            Evidence::Unknown => Ticket::decode(&stored.content)
                .is_some_and(|it| it.standby.host == host && it.is_expired(now)),
            evidence => evidence == Evidence::Dead,
        };
        let dead = Vec::from_iter(
            self.read_all()
                .into_iter()
                .filter(is_dead)
                .map(|it| it.name),
        );
        self.pass(|place| dead.contains(&place.name()));
    }

    fn read_all(&mut self) -> Vec<StoredTicket> {
        let read = self
            .tickets
            .as_mut()
            .and_then(|tickets| tickets.read_all().ok());
        read.unwrap_or_default()
    }

    /// The ticket of the first of these that can still be read.
    pub(crate) fn first_of(&mut self, ahead: &[Place]) -> Option<Ticket> {
        let mut stored = self.read_all();
        stored.retain(|it| it.evidence != Evidence::Dead);
        ahead.iter().find_map(|place| {
            let is_theirs =
                |it: &&StoredTicket| Place::parse(&it.name).is_some_and(|it| it.id == place.id);
            Ticket::decode(&stored.iter().find(is_theirs)?.content)
        })
    }

    pub(crate) fn wake_when_gone(&mut self, place: &Place, wakeup: &Wakeup) {
        if let Some(tickets) = &mut self.tickets {
            tickets.wake_when_gone(&place.name(), wakeup);
        }
    }

    /// Hands the ticket to a winner, which drops it once its work has started.
    pub(crate) fn take_for_winner(&mut self) -> Self {
        Self {
            tickets: self.tickets.take(),
            environment: self.environment.clone(),
            ticket: self.ticket.clone(),
            place: self.place.clone(),
            others: Vec::new(),
            own_names: std::mem::take(&mut self.own_names),
            passed: std::mem::take(&mut self.passed),
            due: self.due,
            has_just_joined: false,
            has_won: true,
        }
    }

    /// Takes the old place again, after a win that came to nothing.
    pub(crate) fn return_to(&mut self, parts: &RoleParts) {
        (self.tickets, self.due) = (parts.handle.tickets(), Duration::ZERO);
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // One that is refused without having waited writes nothing.
        let may_write = self.has_won || !self.own_names.is_empty();
        if may_write && !self.has_won {
            // An operator may have moved our ticket since the last listing.
            self.list();
        }
        let names = [&self.own_names[..], &self.passed].concat();
        if let Some(tickets) = &mut self.tickets
            && may_write
            && !names.is_empty()
        {
            let _ = tickets.change(None, &names);
        }
    }
}
