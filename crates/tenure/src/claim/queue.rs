//! Reads the queue into a claimant's [`Line`], and writes its ticket.
//!
//! Nothing here fails. Where tickets cannot be read there is nobody ahead, and where one cannot be
//! written its standby waits behind all that have one.

use std::collections::BTreeSet;
use std::time::Duration;

use super::decision::line::Line;
use crate::error::Error;
use crate::record::ticket::{Place, Standby, Ticket};
use crate::record::{Record, json};
use crate::store::backend::{NewTicket, StoredTicket, Tickets};
use crate::store::interface::{Evidence, Wake};
use crate::store::parts::RoleParts;
use crate::sys::clock::system_time;
use crate::sys::environment::Environment;
use crate::sys::wakeup::Wakeup;

const MIN_RENEWAL: Duration = Duration::from_secs(5);
const MIN_SLOW_RENEWAL: Duration = Duration::from_secs(15);
const RETRY_WRITE: Duration = Duration::from_secs(1);
/// A newcomer reads all tickets only in a queue as short as this, or once in so many arrivals.
const SHORT_QUEUE: usize = 16;

/// Another's ticket.
pub(crate) struct Queued {
    pub(crate) place: Place,
    pub(crate) ticket: Ticket,
    /// Its lock is held, or it has not expired.
    pub(crate) seems_alive: bool,
}

/// One ticket for each standby that is not known to be dead, in the order of service.
pub(crate) fn read(parts: &RoleParts) -> Vec<Queued> {
    let stored = parts.tickets().and_then(|mut it| it.list(true).ok());
    let (now, mut known) = (parts.environment.clock.wall(), BTreeSet::new());
    let mut queued = Vec::from_iter(stored.into_iter().flatten().filter_map(|it| {
        let (place, ticket) = Place::parse(&it.name).zip(Ticket::decode(&it.content))?;
        let seems_alive = it.evidence == Evidence::Locked || !ticket.is_expired(now);
        (it.evidence != Evidence::Dead).then_some(Queued {
            place,
            ticket,
            seems_alive,
        })
    }));
    queued.sort_by(|one, other| {
        (!one.seems_alive, &one.place).cmp(&(!other.seems_alive, &other.place))
    });
    queued.retain(|it| known.insert(it.place.id.clone()));
    queued
}

/// Dropping it leaves the queue.
pub(crate) struct Queue {
    tickets: Option<Box<dyn Tickets>>,
    environment: Environment,
    pub(crate) ticket: Ticket,
    pub(crate) line: Line,
    renewal: Duration,
    times_dropped: u32,
    is_slow: bool,
    has_won: bool,
}

impl Queue {
    pub(crate) fn new(parts: &RoleParts, draft: &Record, priority: Option<i32>) -> Self {
        let tickets = parts.tickets();
        let shortest = match parts.about.pace.has_slow_tickets {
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
            shared: draft.shared,
            reason: draft.reason.clone(),
            since: system_time(draft.started_at),
            process: None,
        };
        let mut line = Line::new(&draft.token, priority, draft.bound.unwrap_or(1));
        if tickets.is_none() {
            line.due = Duration::MAX;
        }
        Self {
            tickets,
            environment: parts.environment.clone(),
            ticket: Ticket {
                standby,
                process: draft.process.clone(),
                renewed_at: draft.started_at,
                renew_every_ms: json::millis(renewal),
                inside: Vec::new(),
            },
            line,
            renewal,
            times_dropped: 0,
            is_slow: parts.about.pace.has_slow_tickets,
            has_won: false,
        }
    }

    pub(crate) fn list(&mut self) {
        self.line.others.clear();
        self.line.has_just_joined = false;
        if let Some(Ok(listed)) = self.tickets.as_mut().map(|tickets| tickets.list(false)) {
            self.line
                .note_listing(&Vec::from_iter(listed.into_iter().map(|it| it.name)));
        }
    }

    /// Sees to it that the last of those ahead is not known to be dead, nor any that admits fewer than it.
    /// Says whether any was.
    pub(crate) fn pass_abandoned(&mut self) -> bool {
        let (mut narrowest, mut dead) = (u16::MAX, Vec::new());
        for place in self.line.before().iter().rev() {
            match &mut self.tickets {
                Some(tickets) if place.slots < narrowest => {
                    match tickets.is_abandoned(&place.name()) {
                        true => dead.push(place.clone()),
                        false => narrowest = place.slots,
                    }
                }
                _ => {}
            }
        }
        dead.reverse();
        self.line.pass(|place| dead.binary_search(place).is_ok());
        !dead.is_empty()
    }

    /// The store has removed our ticket together with our claim.
    pub(crate) fn note_removed(&mut self) {
        (self.line.due, self.line.own_names) = (Duration::ZERO, Vec::new());
    }

    /// Writes our ticket anew: to join, to come back, or to show that we live.
    pub(crate) fn write(&mut self) {
        let line = &mut self.line;
        if line.place.number == u64::MAX {
            let in_rank = line.others.iter().filter(|it| it.rank == line.place.rank);
            line.place.number = in_rank.map(|other| other.number).max().unwrap_or(0) + 1;
            line.has_just_joined = true;
            // A standby that crashes again and again would fill the queue.
            let is_cheap = (line.others.len() <= SHORT_QUEUE && !self.is_slow)
                || line.place.number.is_multiple_of(SHORT_QUEUE as u64);
            if is_cheap {
                // One on this host has our clock.
                self.pass_dead(self.ticket.standby.host.clone());
            }
        }
        // A full queue has to lose some, and a live standby that a wrong clock drops comes back.
        if matches!(self.try_write(), Err(Error::Unsupported { .. })) && self.pass_dead(None) {
            let _ = self.try_write();
        }
    }

    fn try_write(&mut self) -> Result<(), Error> {
        let (Some(tickets), line) = (&mut self.tickets, &mut self.line) else {
            return Ok(());
        };
        line.place.beat += 1;
        self.times_dropped += u32::from(line.was_dropped);
        if std::mem::take(&mut line.was_dropped) && self.times_dropped > 1 {
            // If our clock is behind, every newcomer takes the ticket for expired until it lasts long enough.
            self.ticket.renew_every_ms = self.ticket.renew_every_ms.saturating_mul(2);
        }
        self.ticket.renewed_at = self.environment.clock.wall();
        let (name, content) = (line.place.name(), self.ticket.encode());
        let ticket = NewTicket {
            name: &name,
            content: &content,
            is_own: true,
        };
        let written = tickets.change(Some(ticket), &[&line.own_names[..], &line.passed].concat());
        let rest = match &written {
            Ok(()) => {
                line.own_names = vec![name];
                self.renewal
            }
            Err(why) => {
                tracing::debug!("no ticket could be written: {why}");
                // It may have landed. The next listing shows any earlier one that has.
                line.own_names.truncate(1);
                line.own_names.push(name);
                RETRY_WRITE
            }
        };
        line.due = self.environment.clock.awake().saturating_add(rest);
        written
    }

    /// Passes the tickets that are dead, or have expired on that host or any. Says whether there were some.
    ///
    /// It also passes those that have gone: SMB lists a removed file until its last reader has closed it.
    pub(crate) fn pass_dead(&mut self, host: Option<String>) -> bool {
        if self.line.others.is_empty() {
            return false;
        }
        let now = self.environment.clock.wall();
        let is_dead = |stored: &StoredTicket| match stored.evidence {
            Evidence::Unknown => Ticket::decode(&stored.content).is_some_and(|it| {
                (host.is_none() || it.standby.host == host) && it.is_expired(now)
            }),
            evidence => evidence == Evidence::Dead,
        };
        let Some(stored) = self.read_all() else {
            return false;
        };
        let living = stored.iter().filter(|it| !is_dead(it));
        let living = BTreeSet::from_iter(living.filter_map(|it| Some(Place::parse(&it.name)?.id)));
        let count = self.line.others.len();
        self.line.pass(|place| !living.contains(&place.id));
        self.line.others.len() < count
    }

    fn read_all(&mut self) -> Option<Vec<StoredTicket>> {
        self.tickets.as_mut()?.list(true).ok()
    }

    /// The first ticket that can still be read, of those ahead who admit at most so many.
    pub(crate) fn first_within(&mut self, slots: u16) -> Option<Ticket> {
        let mut stored = self.read_all()?;
        stored.retain(|it| it.evidence != Evidence::Dead);
        self.line
            .before()
            .iter()
            .filter(|it| it.slots <= slots)
            .find_map(|place| {
                let is_theirs =
                    |it: &&StoredTicket| Place::parse(&it.name).is_some_and(|it| it.id == place.id);
                Ticket::decode(&stored.iter().find(is_theirs)?.content)
            })
    }

    pub(crate) fn wake_when_gone(&mut self, place: &Place, ahead: usize, wakeup: &Wakeup) -> Wake {
        (self.tickets.as_mut()).map_or(Wake::Woken, |it| {
            it.wake_when_gone(&place.name(), ahead, wakeup)
        })
    }

    /// Hands the ticket to a winner, which drops it once its work has started.
    pub(crate) fn take_for_winner(&mut self) -> Self {
        Self {
            tickets: self.tickets.take(),
            environment: self.environment.clone(),
            ticket: self.ticket.clone(),
            line: Line {
                place: self.line.place.clone(),
                others: Vec::new(),
                own_names: std::mem::take(&mut self.line.own_names),
                passed: std::mem::take(&mut self.line.passed),
                ..self.line
            },
            has_won: true,
            ..*self
        }
    }

    /// Takes the old place again, after a win that came to nothing.
    pub(crate) fn return_to(&mut self, parts: &RoleParts) {
        self.tickets = parts.tickets();
        if self.tickets.is_some() {
            self.line.due = Duration::ZERO;
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // One that is refused without having waited writes nothing.
        let may_write = self.has_won || !self.line.own_names.is_empty();
        if may_write && !self.has_won {
            // An operator may have moved our ticket since the last listing.
            self.list();
        }
        let names = [&self.line.own_names[..], &self.line.passed].concat();
        if let Some(tickets) = &mut self.tickets
            && may_write
            && !names.is_empty()
        {
            let _ = tickets.change(None, &names);
        }
    }
}
