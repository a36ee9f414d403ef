//! Reads what a decision has asked for.

use super::Claimant;
use crate::claim::circle;
use crate::claim::decision::turn::Delays;
use crate::claim::decision::{Look, Seen};
use crate::claim::slots::Judged;
use crate::error::Error;
use crate::record::Record;
use crate::record::dismissal::Dismissal;
use crate::record::key::Part;
use crate::record::pause::{Pause, PauseDocument};
use crate::store::interface::Care;
use crate::sys::clock::system_time;
use crate::sys::tree_marks::TreeMark;

impl Claimant {
    pub(super) fn look(&mut self, look: Look, seen: &mut Seen) -> Result<(), Error> {
        match look {
            Look::NextSlot if std::mem::take(&mut self.may_guess) => {
                if let Some(released) = self.slots.get(0).handle.last_release() {
                    seen.slots.push(Judged::at_a_glance(
                        0,
                        released,
                        self.parts.environment.clock.wall(),
                    ));
                    seen.is_guessed = true;
                }
            }
            Look::NextSlot => {
                let slot = seen.slots.len() as u16;
                let judged =
                    self.slots
                        .judge((slot, Care::Usual), self.claim.policy, &self.tokens)?;
                seen.add_slot(judged, &mut self.queue.line);
            }
            Look::Key { may_write } => self.look_at_key(may_write, seen)?,
            Look::Extent => {
                let extent = *seen.extent.insert(self.parts.extent()?);
                self.slots.expect(extent);
                self.terms.delays = Delays::new(self.terms.pace, extent);
            }
            Look::Pause => {
                let (pause, dismissal) = self.read_pause()?;
                (seen.pause, seen.dismissal) = (Some(pause), dismissal);
            }
            Look::Queue => {
                self.memory.wakeups = self.wakeup.count();
                self.list(seen);
                // A ticket also looks dead when its standby has just replaced it with a new one.
                if self.queue.pass_abandoned() {
                    self.list(seen);
                }
            }
            Look::SlotAgain => {
                let (free, clock) = (&seen.slots[0].seen, &*self.parts.environment.clock);
                seen.is_still_free = Some(self.slots.get(0).is_still(free, clock)?);
            }
            Look::Ancestors => {
                let held = seen.slots.iter().filter(|it| !it.is_free());
                let mut holders = held.filter_map(|it| it.seen.record());
                seen.is_inside_holder = Some(holders.any(|it| self.is_started_by(it)));
            }
            Look::FirstTicket(slots) => {
                seen.first = Some(
                    self.queue
                        .first_within(slots)
                        .map(|it| it.standby.as_holder()),
                );
            }
            Look::DeadTickets => {
                if self.queue.pass_dead(None) {
                    self.list(seen);
                }
                seen.is_swept = true;
            }
            Look::Circle => {
                let (id, ticket) = (&self.queue.line.place.id, &self.queue.ticket);
                seen.circle = Some(circle::find(&self.claim.store, id, ticket)?);
            }
        }
        Ok(())
    }

    fn list(&mut self, seen: &mut Seen) {
        self.queue.list();
        seen.note_listing(&mut self.queue.line);
    }

    /// The pause that is in force, and why this claimant has to leave.
    pub(super) fn read_pause(&mut self) -> Result<(Option<Pause>, Option<Dismissal>), Error> {
        let document = self.parts.get(Part::Pause)?;
        let (bytes, now) = (
            document.as_ref().map(|it| &*it.bytes),
            self.parts.environment.clock.wall(),
        );
        let (pause, id) = (
            bytes.and_then(|it| Pause::in_force(it, now)),
            &self.queue.line.place.id,
        );
        let dismissal = PauseDocument::of(bytes)
            .and_then(|it| it.dismissals.of(id, self.has_superseded, system_time(now)));
        if pause.is_none() && dismissal.is_none() {
            self.ended_pause = document.map(|it| it.version);
            // A store without versions can check only that there is no such document.
            self.terms.pace.checks_claim &= self.ended_pause.as_deref() != Some("");
        }
        Ok((pause, dismissal))
    }

    /// The key stays open to change until the claim `may_write` the role's time zone.
    fn look_at_key(&mut self, may_write: bool, seen: &mut Seen) -> Result<(), Error> {
        let parts = self.claim.asked_for(&self.parts);
        if let Some(once) = self
            .claim
            .once
            .as_ref()
            .filter(|_| self.draft.key.is_none())
        {
            let entrypoint = self.draft.entrypoint.as_deref().unwrap_or_default();
            let key = self.key.insert(parts.key_of(once, entrypoint, may_write)?);
            self.draft.key = may_write.then(|| key.text.clone());
        }
        if let Some(key) = &self.key {
            let first = parts.keys(Part::Keys)?;
            seen.key = Some(parts.state_of(key, &first, Some(&self.tokens[0]))?.0);
        }
        Ok(())
    }

    fn is_started_by(&self, holder: &Record) -> bool {
        let processes = &self.parts.environment.processes;
        let is_ancestor = |mark| processes.is_ancestor(holder.pid, mark);
        (holder.process.as_ref().is_some_and(is_ancestor)
            || TreeMark::Orphan.is_inherited(&holder.token))
            && !TreeMark::Left.is_inherited(&holder.token)
    }
}
