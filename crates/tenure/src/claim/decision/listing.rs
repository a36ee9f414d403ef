//! When the queue has to be listed. A crowd makes each listing costly, so as seldom as will do.

use super::{Obstacle, Situation};
use crate::claim::slots::Judged;

/// With so many standbys between the last holder and us, a handover is none of our business.
const FAR_BEHIND: usize = 4;

impl Situation<'_> {
    /// A free slot calls for one, unless a routine look has only caught it between two holders who
    /// are far ahead of us.
    pub(super) fn must_list_at(&self, free: &Judged) -> bool {
        let released = free.seen.record().filter(|it| it.released);
        let is_distant = !self.terms.pace.lists_cheaply
            && self.terms.bound.slots == 1
            && self.waits()
            && !self.is_woken()
            && !self.is_listing_old()
            && self
                .memory
                .vacancy
                .is_new(free, self.terms.delays, self.now)
            && released.and_then(|it| self.line.count_behind(it)) >= Some(FAR_BEHIND);
        !self.seen.is_listed && !is_distant
    }

    /// A standby needs one only when something may have changed for it.
    pub(super) fn must_list_to_keep_place(&self) -> bool {
        let position = self.count_behind_holders();
        // Somebody has got in out of turn, so our ticket may be gone.
        let was_overtaken =
            self.has_changed_hands() && (position.is_none() || self.line.before().is_empty());
        // On a share nothing wakes a standby when the one before it is served.
        let may_have_moved_up = self.terms.pace.lists_cheaply && matches!(position, Some(..=1));
        let has_news = (self.is_woken() || may_have_moved_up) && !self.is_next();
        !self.seen.is_listed && (self.is_listing_old() || was_overtaken || has_news)
    }

    /// The one before us holds the role. Whoever has got ahead since is found when it comes free.
    pub(super) fn is_next(&self) -> bool {
        self.terms.bound.slots == 1 && self.is_woken() && self.count_behind_holders() == Some(0)
    }

    /// How many standbys are still ahead of us, if one of the holders was in the last listing.
    pub(super) fn count_behind_holders(&self) -> Option<usize> {
        let holders = self.held().filter_map(|it| it.seen.record());
        holders.filter_map(|it| self.line.count_behind(it)).min()
    }

    /// Whether the tenure that we last waited for has a successor.
    pub(super) fn has_changed_hands(&self) -> bool {
        let Some(Obstacle::Tenure(token)) = &self.memory.awaited else {
            return false;
        };
        let has_it = |it: &Judged| it.seen.record().is_some_and(|it| it.is_current(token));
        self.held()
            .any(|it| it.seen.tenure().is_some_and(|it| it.token != *token))
            && !self.seen.slots.iter().any(has_it)
    }

    fn is_woken(&self) -> bool {
        self.wakeups != self.memory.wakeups
    }

    /// After a sleep we may have been passed over, and a renewal must know where our ticket is.
    fn is_listing_old(&self) -> bool {
        self.has_slept() || self.line.has_just_joined || self.line.is_due(self.now)
    }

    fn has_slept(&self) -> bool {
        self.now > self.memory.due_back.saturating_add(self.terms.delays.poll)
    }
}
