//! The queue as one claimant last saw it, and its own place in it.

use std::time::Duration;

use crate::record::Record;
use crate::record::ticket::Place;

#[derive(Debug)]
pub(crate) struct Line {
    /// Before the first ticket, its number is above every other.
    pub(crate) place: Place,
    /// The others at the last listing, in order.
    pub(crate) others: Vec<Place>,
    /// The names that our ticket may have in the store.
    pub(crate) own_names: Vec<String>,
    /// Tickets that no longer count. They are removed with our next write.
    pub(crate) passed: Vec<String>,
    /// When our ticket must next be written.
    pub(crate) due: Duration,
    /// Others who joined in the same moment may be ahead of us, and not yet in `others`.
    pub(crate) has_just_joined: bool,
    /// Another has removed our ticket since we last wrote it.
    pub(crate) was_dropped: bool,
}

impl Line {
    /// Without a priority the claimant does not wait, and so ranks after all who do.
    pub(crate) fn new(token: &str, priority: Option<i32>, slots: u16) -> Self {
        Self {
            place: Place {
                rank: priority.map_or(u64::MAX, Place::rank_of),
                number: u64::MAX,
                id: Place::id_of(token),
                slots,
                beat: 0,
            },
            others: Vec::new(),
            own_names: Vec::new(),
            passed: Vec::new(),
            due: Duration::ZERO,
            has_just_joined: false,
            was_dropped: false,
        }
    }

    pub(crate) fn note_listing(&mut self, names: &[String]) {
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
            None if !self.own_names.is_empty() => {
                (self.due, self.was_dropped) = (Duration::ZERO, true)
            }
            _ => {}
        }
        // A listing from a cache can lack our latest.
        let unknown = own.iter().map(Place::name);
        let unknown = Vec::from_iter(unknown.filter(|it| !self.own_names.contains(it)));
        self.own_names.extend(unknown);
        self.others = others;
    }

    /// A standby that has become this record's holder waits no more, though its ticket may still be there.
    pub(crate) fn note_served(&mut self, record: &Record) {
        if !self.others.is_empty() && !record.is_unused() {
            let id = Place::id_of_holder(record);
            self.pass(|place| place.id == id);
        }
    }

    pub(crate) fn pass(&mut self, is_passed: impl Fn(&Place) -> bool) {
        let passed = self.others.extract_if(.., |place| is_passed(place));
        self.passed.extend(passed.map(|place| place.name()));
    }

    /// Takes all who were ahead of us to have been served, until the next listing.
    pub(crate) fn move_up(&mut self) {
        self.others.retain(|other| *other > self.place);
    }

    /// All who are served before us, in order.
    pub(crate) fn before(&self) -> &[Place] {
        &self.others[..self.others.partition_point(|it| *it < self.place)]
    }

    /// If this holder was ahead of us at the last listing, how many standbys were in between.
    pub(crate) fn count_behind(&self, holder: &Record) -> Option<usize> {
        let id = Place::id_of_holder(holder);
        self.before().iter().rev().position(|place| place.id == id)
    }

    /// The name of our ticket, if nobody was ahead of it at the last listing. A plain claimant that has
    /// none, and has seen none, gets a name that sorts after all.
    pub(crate) fn own_if_first(&self) -> Option<&str> {
        match &self.own_names[..] {
            [own] if self.before().is_empty() => Some(own),
            [] if self.place.slots == 1 && self.others.is_empty() && self.passed.is_empty() => {
                Some("~")
            }
            _ => None,
        }
    }

    pub(crate) fn outranks_any(&self) -> bool {
        self.others
            .last()
            .is_some_and(|it| it.rank > self.place.rank)
    }

    pub(crate) fn is_due(&self, now: Duration) -> bool {
        now >= self.due
    }
}
