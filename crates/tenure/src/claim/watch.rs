//! What a claimant remembers of one record between its readings. There is no I/O and no clock here.

use std::time::Duration;

use crate::record::Record;
use crate::store::interface::{Content, Evidence, Reading};

/// What a claimant has seen of one record over time.
#[derive(Clone, Debug, Default)]
pub struct Watch {
    pub(super) silence: Silence,
    /// The last tenure that was seen, unless it was seen to be over.
    holder: Option<Record>,
    gap: Option<Gap>,
}

/// How long the present content has been as it is.
#[derive(Clone, Debug, Default)]
pub(super) struct Silence {
    last: Option<Sighting>,
    pub(super) watched: Duration,
    /// How long before the watch it was written, at least. `None` until the store has been asked.
    pub(super) before_watch: Option<Duration>,
    pub(super) seen_to_change: bool,
    /// The holder pulsed while its lock looked free.
    pub(super) witness_misleads: bool,
}

#[derive(Clone, Debug)]
struct Sighting {
    token: Option<String>,
    version: Vec<u8>,
    evidence: Evidence,
    since: Duration,
}

/// A run of readings that showed no tenure.
#[derive(Clone, Copy, Debug)]
struct Gap {
    since: Duration,
    length: Duration,
    is_locked: bool,
}

impl Watch {
    /// Adds a reading that was made between two times on the claimant's waking clock.
    ///
    /// Only the time between readings counts, so a slow read never shortens a holder's TTL.
    pub fn observe(&mut self, reading: &Reading, began: Duration, ended: Duration) {
        self.silence.observe(reading, began, ended);
        if let Some(record) = reading.tenure() {
            let is_gone = matches!(reading.evidence, Evidence::Dead | Evidence::Expired);
            self.holder = (!record.released && !is_gone).then(|| record.clone());
            self.gap = None;
            return;
        }
        let is_locked = matches!(reading.evidence, Evidence::Locked | Evidence::Displaced);
        // A lock that was not there before is that of a tenure which came and went unseen.
        let going_on = self.gap.filter(|gap| gap.is_locked || !is_locked);
        let since = going_on.map_or(ended, |gap| gap.since);
        self.gap = Some(Gap {
            since,
            length: began.saturating_sub(since),
            is_locked,
        });
    }

    /// Adds the store's answer on the age of the last reading, which came at `ended`.
    pub fn observe_age(&mut self, age: Option<Duration>, ended: Duration) {
        let since = self.silence.last.as_ref().map(|last| last.since);
        let before = |(age, since): (Duration, _)| age.saturating_sub(ended.saturating_sub(since));
        self.silence.before_watch = Some(age.zip(since).map_or(Duration::ZERO, before));
    }

    /// The holder whose record has been deleted or damaged since it was seen.
    pub(super) fn missing_holder(&self) -> Option<&Record> {
        self.gap.and(self.holder.as_ref())
    }

    /// Somebody has ended this tenure, and may be at work although no reading has shown it.
    pub(super) fn suspect_successor(&mut self, lost: Record) {
        (self.holder, self.gap) = (Some(lost), None);
    }

    pub(super) fn forget_holder(&mut self) {
        self.holder = None;
    }

    /// For how long no tenure has been on record.
    pub(super) fn missing_for(&self) -> Duration {
        self.gap.map_or(Duration::ZERO, |gap| gap.length)
    }
}

impl Silence {
    fn observe(&mut self, reading: &Reading, began: Duration, ended: Duration) {
        let token = reading.record().map(|record| &record.token);
        match &mut self.last {
            Some(last) if last.token.as_ref() != token => *self = Self::default(),
            Some(last) if last.version == reading.version => {
                last.evidence = reading.evidence;
                self.watched = began.saturating_sub(last.since);
                return;
            }
            Some(last) => {
                self.witness_misleads |= last.evidence == Evidence::SuggestsDeath;
                self.seen_to_change = true;
                (self.watched, self.before_watch) = (Duration::ZERO, None);
            }
            None => {}
        }
        self.last = (reading.content != Content::Absent).then(|| Sighting {
            token: token.cloned(),
            version: reading.version.clone(),
            evidence: reading.evidence,
            since: ended,
        });
    }
}
