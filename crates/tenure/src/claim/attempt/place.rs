//! Keeps a claimant's place in the queue, with as few listings as will do. A crowd makes each one costly.

use super::Claimant;
use crate::claim::slots::Judged;
use crate::record::ticket::Place;

/// With so many standbys between the last holder and us, a handover is none of our business.
const FAR_BEHIND: usize = 4;

impl Claimant {
    pub(super) fn ahead_for(&mut self, free: &Judged, taken: &[Judged]) -> Vec<Place> {
        if self.leaves_queue_to_the_claim(free.slot) {
            return Vec::new();
        }
        if !self.has_met_a_distant_handover(free) {
            self.list_queue(taken);
        }
        if let Some(record) = free.seen.record().filter(|_| self.is_listed_in_this_step) {
            self.queue.note_served(record);
        }
        self.queue.ahead(free.slot)
    }

    /// Whether a routine look at a server has only caught the role between two holders who are far ahead of us.
    fn has_met_a_distant_handover(&self, free: &Judged) -> bool {
        let version = (free.slot, &*free.seen.version);
        let released = free.seen.record().filter(|it| it.released);
        self.claim.store.path().is_none()
            && self.claim.slots == 1
            && !self.wait_left().is_zero()
            && !self.is_woken()
            && !self.is_listing_old()
            && self.vacancy.is_new(version, self.delays, self.now())
            && released.and_then(|it| self.queue.count_behind(it)) >= Some(FAR_BEHIND)
    }

    /// Joins the queue, or stays in it. It is listed again only when something may have changed for us.
    pub(super) fn keep_place(&mut self, taken: &[Judged]) {
        let nearest = self.count_behind_holders(taken);
        if self.is_listing_old() {
            self.list_queue(taken);
        } else if self.claim.slots == 1 && self.is_woken() && nearest == Some(0) {
            // Whoever has got ahead since then is found when the role comes free.
            self.listed.0 = self.wakeup.count();
            self.queue.assume_first();
        } else {
            // On a share nothing wakes a standby when the one before it is served.
            let may_have_moved_up =
                self.claim.store.path().is_some() && matches!(nearest, Some(..=1));
            if self.is_woken() || may_have_moved_up {
                self.list_queue(taken);
            }
        }
        if self.queue.until_due().is_zero() {
            self.queue.write();
        }
    }

    /// How many standbys are still ahead of us, if one of the holders was in the last listing.
    pub(super) fn count_behind_holders(&self, taken: &[Judged]) -> Option<usize> {
        let holders = taken.iter().filter_map(|it| it.seen.record());
        holders.filter_map(|it| self.queue.count_behind(it)).min()
    }

    fn is_woken(&self) -> bool {
        self.wakeup.count() != self.listed.0
    }

    /// After a sleep we may have been passed over, and a renewal must know where our ticket is.
    fn is_listing_old(&self) -> bool {
        let has_slept = self.now() > self.listed.1.saturating_add(self.delays.poll);
        has_slept || self.queue.has_just_joined() || self.queue.until_due().is_zero()
    }

    pub(super) fn list_queue(&mut self, taken: &[Judged]) {
        if !std::mem::replace(&mut self.is_listed_in_this_step, true) {
            self.listed.0 = self.wakeup.count();
            self.queue.list();
            taken
                .iter()
                .filter_map(|it| it.seen.record())
                .for_each(|it| self.queue.note_served(it));
        }
    }
}
