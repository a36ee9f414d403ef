//! How many may hold a role. Each holder admits so many, and a tenure begins only within every bound.
//!
//! A claimant counts the holders before it writes its record, so that a refusal writes nothing, and again
//! afterwards. Of any that work together, the last to write has then seen all the rest.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::{Look, Situation};
use crate::claim::slots::Judged;
use crate::record::key::MAX_SLOTS;
use crate::record::ticket::Place;
use crate::store::interface::Content;

/// Those with fewer ahead read every slot, since all who are ahead of them may have died.
const NEAR_THE_FRONT: usize = 8;

/// What a claim admits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bound {
    /// So many holders, itself included.
    pub(crate) slots: u16,
    pub(crate) is_shared: bool,
}

impl Bound {
    pub(crate) const ALONE: Self = Self {
        slots: 1,
        is_shared: false,
    };

    /// What the holder of a slot admits, for a claim with this bound.
    pub(crate) fn of(self, held: &Judged) -> u16 {
        // Slots are older than bounds, so a record that does not say sets none for them.
        let unsaid = if self.slots == 1 || self.is_shared {
            1
        } else {
            MAX_SLOTS
        };
        match (held.seen.tenure(), &held.seen.content) {
            (Some(record), _) => record.bound.unwrap_or(unsaid),
            // One that wants to be alone is always in the first slot.
            (None, Content::Unjudgeable(_)) if held.slot > 0 => unsaid,
            (None, _) => 1,
        }
    }

    /// Whether the claim may hold beside all of these.
    pub(crate) fn fits<'a>(self, holders: impl IntoIterator<Item = &'a Judged>) -> bool {
        admit(
            holders
                .into_iter()
                .map(|it| self.of(it))
                .chain([self.slots]),
        )
    }
}

/// Whether holders with these bounds may work together.
pub(crate) fn admit(bounds: impl IntoIterator<Item = u16>) -> bool {
    let tally = |(count, least): (usize, u16), bound| (count + 1, least.min(bound));
    let (count, least) = bounds.into_iter().fold((0, MAX_SLOTS), tally);
    count <= least.into()
}

/// Whether the first slot shows that no other is in use: its last holder was alone, and has released it.
///
/// That stays true, since whoever claims another slot first replaces such a record. So the claims of a
/// role that is never shared read nothing more.
pub(crate) fn proves_all_free(first: &Judged) -> bool {
    first.slot == 0
        && first.seen.tenure().is_some_and(|it| {
            it.released && it.bound == Some(1) && it.report.mark.is_some() && !it.is_unused()
        })
}

/// Whether a power cut could bring such a record back, because a plain claim has overwritten it without a sync.
fn may_hide_proof(first: &Judged) -> bool {
    first.slot == 0
        && first
            .seen
            .tenure()
            .is_some_and(|it| it.bound == Some(1) && it.ceiling.is_some())
}

/// What a claimant has to do about another slot before its work begins.
#[derive(Debug, PartialEq)]
pub(crate) enum Clearance<'a> {
    /// Replace its record, so that its holder cannot go on.
    Replace(&'a Judged),
    /// Evict the writers of its released tenure.
    Evict(&'a Judged),
}

/// Decides by the second reading, which has all the `others`. With `None`, the claim has to give way.
pub(crate) fn clearances(own: Bound, others: &[Judged]) -> Option<Vec<Clearance<'_>>> {
    if !own.fits(others.iter().filter(|it| !it.is_free())) {
        return None;
    }
    let was_used = |it: &Judged| it.seen.tenure().is_some_and(|it| !it.is_unused());
    let is_crowded = !own.fits(others.iter().filter(|it| !it.is_free() || was_used(it)));
    let clearance = |it| match it {
        // A record that proves all free may be on its way out, with a successor who relies on it.
        &Judged { slot: 0, .. } if it.seen.content == Content::Absent => {
            Some(Clearance::Replace(it))
        }
        _ if matches!(it.seen.content, Content::Unjudgeable(_)) => Some(Clearance::Replace(it)),
        _ if may_hide_proof(it) => Some(Clearance::Replace(it)),
        _ if !is_crowded || !was_used(it) => None,
        _ if proves_all_free(it) || !it.seen.is_released() => Some(Clearance::Replace(it)),
        _ => Some(Clearance::Evict(it)),
    };
    Some(
        others
            .iter()
            .filter(|it| it.is_free())
            .filter_map(clearance)
            .collect(),
    )
}

impl Situation<'_> {
    /// What is still to be read before the holders are counted.
    pub(super) fn uncounted(&self) -> Option<Look> {
        let (slots, own) = (&self.seen.slots, self.terms.bound);
        let (first, last) = slots.first().zip(slots.last())?;
        // If this guess is wrong, the second reading shows that. But nobody is passed over on a guess.
        let was_alone = first
            .seen
            .tenure()
            .is_none_or(|it| it.bound == Some(1) && !it.is_unused());
        let may_guess = !self.memory.has_met_others
            && (self.memory.vacancy).is_new(first, self.terms.delays, self.now);
        let is_enough = self.terms.is_lock
            || (own.slots == 1 && was_alone && may_guess)
            || proves_all_free(first)
            || (!first.is_free() && own.of(first) == 1)
            || self.is_surely_kept_out();
        // Those who say no bound raise no extent either, but they take the slots in order.
        let may_go_on =
            last.seen.tenure().is_some_and(|it| it.bound.is_none()) && last.slot + 1 < MAX_SLOTS;
        match self.seen.extent {
            _ if is_enough => None,
            None => Some(Look::Extent),
            Some(extent) => (last.slot + 1 < extent || may_go_on).then_some(Look::NextSlot),
        }
    }

    /// A standby near the front reads on even so, since it has to watch all dead holders at once.
    fn is_surely_kept_out(&self) -> bool {
        let (ahead, own) = (self.line.before(), self.terms.bound);
        let slots = ahead.iter().map(|it| it.slots).fold(own.slots, u16::min);
        let living = self
            .held()
            .filter(|it| !it.is_watched())
            .map(|it| own.of(it));
        (!self.waits() || ahead.len() >= NEAR_THE_FRONT) && !admit(living.chain([slots]))
    }

    /// If the holders keep this claim out, the one of them to name and to wait for.
    pub(super) fn holder_in_the_way(&self) -> Option<&Judged> {
        let own = self.terms.bound;
        if own.fits(self.held()) {
            None
        } else if !own.fits(self.held().filter(|it| self.is_hopeless(it))) {
            self.held().find(|it| self.is_hopeless(it))
        } else if !own.fits(self.held().filter(|it| !it.is_watched())) {
            let living = self.held().filter(|it| !it.is_watched());
            living.min_by_key(|it| (self.is_hopeless(it), own.of(it), it.frees_in()))
        } else {
            self.held()
                .filter(|it| it.is_watched())
                .min_by_key(|it| it.frees_in())
        }
    }

    /// The first of those ahead who waits for holders to go, as a writer does for readers.
    pub(super) fn standby_in_the_way(&self) -> Option<&Place> {
        let count = self.held().count();
        self.line
            .before()
            .iter()
            .find(|it| count >= it.slots.into())
    }

    /// Whether the holders, all who are ahead, and this claim may work together.
    pub(super) fn has_room_behind_the_queue(&self) -> bool {
        let (ahead, own) = (self.line.before().iter(), self.terms.bound);
        let held = self.held().map(|it| own.of(it));
        admit(held.chain(ahead.map(|it| it.slots)).chain([own.slots]))
    }

    /// Those ahead are left the lower slots. `None` if the one that is due has not been read yet.
    pub(super) fn slot_to_take(&self) -> Option<&Judged> {
        let (slots, mut skipped) = (&self.seen.slots, self.line.before().len());
        if let Some((races, _)) = self.memory.races {
            let tried = slots.get(usize::from(self.memory.last_tried));
            if tried.is_some_and(Judged::is_free) {
                return tried;
            }
            // Those who have lost one slot spread out, or a crowd would get in one by one.
            let (held, room) = (self.held().count(), usize::from(self.terms.bound.slots));
            let choices = room.saturating_sub(held + skipped).clamp(1, 2 * held + 1);
            let chance =
                BuildHasherDefault::<DefaultHasher>::new().hash_one((&self.line.place.id, races));
            skipped += chance as usize % choices;
        }
        slots.iter().filter(|it| it.is_free()).nth(skipped)
    }

    pub(super) fn held(&self) -> impl Iterator<Item = &Judged> {
        self.seen.slots.iter().filter(|it| !it.is_free())
    }
}
