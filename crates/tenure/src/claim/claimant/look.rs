//! Reads what a decision has asked for.

use super::Claimant;
use crate::claim::decision::{Look, Seen};
use crate::error::Error;
use crate::record::Record;
use crate::record::key::Part;
use crate::record::pause::Pause;
use crate::sys::tree_marks::TreeMark;

impl Claimant {
    pub(super) fn look(&mut self, look: Look, seen: &mut Seen) -> Result<(), Error> {
        match look {
            Look::NextSlot => {
                let slot = seen.slots.len() as u16;
                let judged = self.slots.judge(slot, self.claim.policy, &self.tokens)?;
                seen.add_slot(judged, &mut self.queue.line);
            }
            Look::Key { may_write } => self.look_at_key(may_write, seen)?,
            Look::Pause => {
                let document = self.parts.get(Part::Pause)?;
                let now = self.parts.environment.clock.wall();
                let pause = (document.as_ref()).and_then(|it| Pause::in_force(&it.bytes, now));
                if pause.is_none() {
                    self.ended_pause = document.map(|it| it.version);
                }
                seen.pause = Some(pause);
            }
            Look::Queue => {
                self.memory.wakeups = self.wakeup.count();
                self.queue.list();
                seen.note_listing(&mut self.queue.line);
                self.queue.pass_abandoned();
            }
            Look::SlotAgain => {
                let now = self.slots.get(0).handle.read()?;
                seen.is_still_free =
                    Some(seen.slots.iter().all(|it| it.seen.version == now.version));
            }
            Look::Ancestors => {
                let mut holders = seen.slots.iter().filter_map(|it| it.seen.record());
                seen.is_inside_holder = Some(holders.any(|it| self.is_started_by(it)));
            }
            Look::FirstTicket(slot) => {
                seen.first = Some(self.queue.first_for(slot).map(|it| it.as_holder()));
            }
        }
        Ok(())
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
