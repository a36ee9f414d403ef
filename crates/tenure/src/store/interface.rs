//! What a store does with one record: read it, replace it if unchanged, pulse it, and wake a standby.
//!
//! Every call ends in bounded time. A store that cannot be reached answers [`Error::Unverified`].

use std::fmt::Debug;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::error::Error;
use crate::record::Record;
pub use crate::record::damage::Damage;
use crate::record::ending::Report;
use crate::record::role::Role;
use crate::sys::fs::File;
use crate::sys::wakeup::Wakeup;

/// The place of one record.
pub trait RecordHandle: Debug + Send + Sync {
    /// Its path or key, for messages.
    fn describe(&self) -> String;

    /// What is there now. This changes nothing.
    fn look(&self, care: Care<'_>) -> Result<Reading, Error>;

    /// For how long, at least, the handle has held what was `seen`, by the store's own clock. `None`
    /// if it has changed, or if the store cannot tell. This may make a file, and removes it again.
    fn age(&self, _seen: &Reading) -> Result<Option<Duration>, Error> {
        Ok(None)
    }

    /// The release that this process has made here, given once. It may have been replaced since.
    fn last_release(&self) -> Option<Reading> {
        None
    }

    /// Begins one claimant's attempts. This does no I/O.
    fn attempt(self: Arc<Self>, take_witness: bool) -> Box<dyn ClaimAttempt>;

    /// A hold on a current tenure that another process has published, for one pulse.
    fn adopt(self: Arc<Self>, token: &str) -> Result<Box<dyn HeldRecord>, Error>;

    /// Returns once no [write](RecordHandle::write) of this tenure, which is marked as released, can land.
    fn evict_writers(&self, _ended: &Record) -> Result<(), Error> {
        Ok(())
    }

    /// Leaves a request that only this tenure's pulses will report.
    fn request_stop(&self, tenure: &Record) -> Result<(), Error>;

    /// Sees to it that the damaged content that was `seen` outlives its replacement, and says where.
    fn keep_copy(&self, seen: &Reading) -> Result<String, Error>;

    /// Removes the record if it is still as it was `seen`, and says whether it was. However late this
    /// comes, it must not remove another.
    fn remove(&self, seen: &Reading) -> Result<bool, Error>;

    /// Replaces `target` with `content`, in one step with checking that the tenure is current.
    fn write(
        &self,
        _tenure: &Record,
        _target: &Path,
        _content: &mut dyn Read,
    ) -> Result<(), Error> {
        Err(Error::unsupported(
            "a file write cannot be atomic with a remote store: \
             use `tenure check` before the effect, and pass the epoch to whatever receives it",
        ))
    }
}

impl dyn RecordHandle + '_ {
    /// Looks with [`Care::Usual`].
    pub fn read(&self) -> Result<Reading, Error> {
        self.look(Care::Usual)
    }
}

/// What a reading must be sure of. A server's every reading is sure of all this.
#[derive(Clone, Copy, Debug)]
pub enum Care<'a> {
    /// Nothing more.
    Usual,
    /// No cache shows a record that has been replaced.
    Fresh,
    /// No claim that was judged before this tenure's last pulse can still land.
    Settled(&'a Record),
}

/// One claimant's attempts on a handle. Dropping it clears away what it prepared.
pub trait ClaimAttempt: Send {
    /// Publishes `record` if the handle still holds exactly what was `seen`. `None` means "read again".
    ///
    /// The store may choose another epoch, as long as that is above every earlier one.
    fn replace(
        &mut self,
        seen: &Reading,
        record: &Record,
        conditions: Conditions<'_>,
    ) -> Result<Option<Box<dyn HeldRecord>>, Error>;

    /// Arranges for a wakeup when the role may have come free. Called before every wait.
    fn stand_by(&mut self, standby: &Standby<'_>) -> Wake;

    /// Whether a holder that this claimant stood by for is known to have stopped, although what is
    /// `seen` now in the place of its record does not say so.
    fn has_ended(&mut self, _holder: &Record, _seen: &Reading) -> bool {
        false
    }

    /// A reading that came unasked, given once: a release of which a notification told, or the last
    /// holder that a claim, a pulse or a release has come across.
    fn overheard(&mut self) -> Option<Reading> {
        None
    }
}

/// What a store that [checks claims](super::backend::Pace::checks_claim) checks in a claim's own write,
/// which spares the claimant reads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conditions<'a> {
    /// The version that the role's pause must have, where the inner `None` is no pause.
    pub pause: Option<Option<&'a str>>,
    /// The ticket before which no other may sort. It is removed with the claim. For a claimant without
    /// one it sorts after all, and only that is asked of a store that [cannot remove it](super::backend::Pace::removes_ticket).
    pub first_ticket: Option<&'a str>,
}

/// A claimant that is about to wait.
#[derive(Debug)]
pub struct Standby<'a> {
    /// What it last read.
    pub seen: &'a Reading,
    /// What wakes it.
    pub wakeup: &'a Wakeup,
    /// What it would publish now. Given only if it can never be refused, and so may prepare in the store.
    pub record: Option<&'a Record>,
    /// Whether others wait behind it, so that tenures are likely to be short.
    pub is_crowded: bool,
}

/// When a standby should read again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wake {
    /// At the wakeup, and once a pulse in case that fails.
    Woken,
    /// After this long at the latest.
    Within(Duration),
}

/// A holder's hold on the record that it published.
pub trait HeldRecord: Debug + Send {
    /// The record as it was last written.
    fn record(&self) -> &Record;

    /// Since when the store counts the first TTL, on [`Clock::elapsed`](crate::internals::Clock::elapsed),
    /// where that may be before the claim began.
    fn counted_since(&self) -> Option<Duration> {
        None
    }

    /// Renews the tenure. Success means that nobody who is unaware of this pulse can replace it.
    /// [`Error::Lost`] is final; any other error leaves the tenure unverified.
    fn pulse(&mut self, now: Timestamp, after_gap: bool) -> Result<Renewal, Error>;

    /// Gives the role up without touching a successor. Called once, also after a loss.
    /// [`Error::Lost`] means that the tenure was over already.
    fn release(&mut self, now: Timestamp, report: Report) -> Result<(), Error>;

    /// The same, and adds a line to the history where one write can do both. Then it gives the history's length.
    fn release_with_history(
        &mut self,
        now: Timestamp,
        report: Report,
        _line: &[u8],
    ) -> Result<Option<u64>, Error> {
        self.release(now, report).map(|()| None)
    }

    /// Arranges for a wakeup when somebody asks this tenure to stop, where the store can tell.
    /// Called before every wait for the next pulse.
    fn wake_on_stop(&mut self, _wakeup: &Wakeup) {}

    /// In a forked child, closes what would show rivals that the holder lives.
    fn disown(&mut self) {}

    /// Does what the claim put off for the sake of speed. A pulse or the release does it otherwise.
    fn tidy(&mut self) {}

    /// The locked files that show rivals this holder.
    fn locks(&self) -> Locks<'_> {
        Locks::default()
    }
}

/// The locked files of a holder.
#[derive(Debug, Default)]
pub struct Locks<'a> {
    /// Its closing tells rivals that the holder has died.
    pub witness: Option<&'a dyn File>,
    /// It shows rivals the holder if its record is deleted.
    pub presence: Option<&'a dyn File>,
}

/// What a held pulse learned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Renewal {
    /// Somebody has asked this tenure to step down.
    pub asked_to_stop: bool,
}

/// One look at a handle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    /// What was there.
    pub content: Content,
    /// Equal between two readings only if nothing changed. For a directory, the file's bytes.
    pub version: Vec<u8>,
    /// What the store knows of the holder beyond its record.
    pub evidence: Evidence,
}

impl Reading {
    /// An empty handle.
    pub fn absent() -> Self {
        Self {
            content: Content::Absent,
            version: Vec::new(),
            evidence: Evidence::Unknown,
        }
    }

    /// The record, if there is one that can be understood.
    pub fn record(&self) -> Option<&Record> {
        match &self.content {
            Content::Record(record) => Some(record),
            Content::Absent | Content::Unjudgeable(_) => None,
        }
    }

    /// The same, unless it is a placeholder, which says no more than a missing record does.
    pub(crate) fn tenure(&self) -> Option<&Record> {
        self.record().filter(|record| !record.is_placeholder())
    }

    /// Whether it shows a tenure that its holder has given up.
    pub fn is_released(&self) -> bool {
        self.tenure().is_some_and(|it| it.released)
    }

    /// The time of day to judge by, for a reading made between `began` and `ended`: the one nearest
    /// to its last pulse, so that a slow read makes the record look neither old nor early.
    pub(crate) fn moment(&self, began: Timestamp, ended: Timestamp) -> Timestamp {
        let pulsed = self.record().map_or(began, |record| record.last_pulse);
        pulsed.min(ended).max(began)
    }

    /// The record if the tenure with `token` is current, and otherwise what became of that tenure.
    pub fn current(&self, role: &Role, token: &str) -> Result<&Record, Error> {
        let why = match &self.content {
            Content::Record(record) if record.is_current(token) => return Ok(record),
            Content::Record(record) if record.token == token => "it was released".into(),
            Content::Record(record) if record.released => "it was replaced".into(),
            Content::Record(Record { owner, pid: 0, .. }) => format!("{owner} has taken over"),
            Content::Record(Record { owner, pid, .. }) => {
                format!("{owner} (pid {pid}) has taken over")
            }
            Content::Absent => "its record is gone".into(),
            Content::Unjudgeable(damage) => format!("its record is damaged: {}", damage.why),
        };
        Err(Error::lost(role, why))
    }
}

/// What a handle holds.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::large_enum_variant, reason = "a record is the usual case")]
pub enum Content {
    /// Nothing.
    Absent,
    /// A record.
    Record(Record),
    /// Something that cannot be understood.
    Unjudgeable(Damage),
}

impl From<Result<Record, Damage>> for Content {
    fn from(decoded: Result<Record, Damage>) -> Self {
        decoded.map_or_else(Self::Unjudgeable, Self::Record)
    }
}

/// What a store knows of a holder beyond its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// Nothing.
    Unknown,
    /// It has certainly stopped acting.
    Dead,
    /// The server has let its time run out. If nobody claims, it may yet go on.
    Expired,
    /// Its lock on a local disk is free, but it was taken before a reboot or a remount.
    SuggestsDeath,
    /// Its lock is held: it exists, though it may be frozen.
    Locked,
    /// Its record is gone or damaged, but it has not let go: it exists, though it may be frozen.
    Displaced,
    /// The store vouches for it, and alone decides when that ends.
    Alive,
}
