//! Decides whether a record may be replaced. There is no I/O and no clock here.

use std::time::Duration;

use jiff::Timestamp;

use crate::record::timing::Timing;
use crate::record::{Liveness, Record};
use crate::store::interface::{Content, Damage, Evidence, Reading};
use crate::sys::clock::age;

/// What a claim does about a record that cannot be understood.
///
/// A newer format, and anything that is not a regular file, is refused under either policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnCorrupt {
    /// Fail with [`Error::Unjudgeable`](crate::Error::Unjudgeable).
    #[default]
    Refuse,
    /// Replace it once it has been watched, unchanged, for the claimant's TTL, and for at least a
    /// minute while a holder still has its lock.
    Reclaim,
}

/// The claimant's side of a judgement.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// The claimant's own. It counts only where the record's cannot be read.
    pub liveness: Liveness,
    /// What to do about a broken record.
    pub on_corrupt: OnCorrupt,
    /// Whether to wait out a whole TTL whatever the timestamps say.
    pub ignore_clock: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            liveness: Liveness::Pulse(Timing::default()),
            on_corrupt: OnCorrupt::default(),
            ignore_clock: false,
        }
    }
}

/// What a claimant has seen of one tenure over time.
#[derive(Clone, Debug, Default)]
pub struct Watch {
    last: Option<Sighting>,
    unchanged_for: Duration,
    seen_to_change: bool,
    /// The holder pulsed while its lock looked free.
    witness_misleads: bool,
}

#[derive(Clone, Debug)]
struct Sighting {
    token: Option<String>,
    version: Vec<u8>,
    evidence: Evidence,
    since: Duration,
}

impl Watch {
    /// Adds a reading that was made between two times on the claimant's waking clock.
    ///
    /// Only the time between readings counts, so a slow read never shortens a holder's TTL.
    pub fn observe(&mut self, reading: &Reading, began: Duration, ended: Duration) {
        let token = reading.record().map(|record| &record.token);
        match &mut self.last {
            Some(last) if last.token.as_ref() != token => *self = Self::default(),
            Some(last) if last.version == reading.version => {
                last.evidence = reading.evidence;
                self.unchanged_for = began.saturating_sub(last.since);
                return;
            }
            Some(last) => {
                self.witness_misleads |= last.evidence == Evidence::SuggestsDeath;
                self.seen_to_change = true;
                self.unchanged_for = Duration::ZERO;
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

/// What a claimant does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Replace the record.
    Claim(Reason),
    /// Too early to say. If the record stays as it is for this long, it may be claimed.
    Watch(Reason, Duration),
    /// Give up, or wait. If the holder never pulses again, the role comes free after this long.
    Refuse(Reason, Option<Duration>),
}

/// The evidence behind a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// There is no record.
    Vacant,
    /// The holder gave the role up.
    Released,
    /// The record is from an earlier attempt of this claimant.
    OwnToken,
    /// The record cannot be understood.
    Unjudgeable,
    /// The store proves that the holder has died.
    Dead,
    /// The server has let the holder's time run out.
    Expired,
    /// The store vouches for the holder.
    Vouched,
    /// The holder has no TTL, and its process cannot be seen from here.
    OutOfSight,
    /// The record was watched, unchanged, for a TTL.
    Silent,
    /// The record was seen to change.
    Pulsing,
    /// The holder's lock looks free.
    LockFree,
    /// The last pulse is dated a TTL ago or more.
    Overdue,
    /// The last pulse is dated in the future.
    FromTheFuture,
    /// The last pulse is dated within the TTL.
    Recent,
}

impl Reason {
    /// Whether a claim that watches for this reason expects to find the holder gone.
    pub(crate) fn suggests_death(self) -> bool {
        matches!(self, Self::LockFree | Self::Overdue)
    }
}

/// Judges the newest reading of a watch, for the claimant with `token`, at its time of day `now`.
pub fn judge(
    reading: &Reading,
    watch: &Watch,
    policy: Policy,
    token: Option<&str>,
    now: Timestamp,
) -> Verdict {
    let record = match &reading.content {
        Content::Absent if reading.evidence == Evidence::Alive => {
            return Verdict::Refuse(Reason::Vacant, None);
        }
        Content::Absent => return Verdict::Claim(Reason::Vacant),
        Content::Unjudgeable(damage) => {
            return judge_damage(damage, reading.evidence, watch, policy);
        }
        Content::Record(record) => record,
    };
    match (reading.evidence, record.liveness) {
        _ if record.released => Verdict::Claim(Reason::Released),
        _ if token == Some(&record.token) => Verdict::Claim(Reason::OwnToken),
        (Evidence::Dead, _) => Verdict::Claim(Reason::Dead),
        (Evidence::Expired, _) => Verdict::Claim(Reason::Expired),
        (Evidence::Alive, Liveness::Pulse(timing)) => {
            let left = timing.ttl().saturating_sub(age(record.last_pulse, now));
            Verdict::Refuse(Reason::Vouched, Some(left.max(timing.pulse())))
        }
        (Evidence::Alive | Evidence::Locked, Liveness::Process) => {
            Verdict::Refuse(Reason::Vouched, None)
        }
        (_, Liveness::Process) => Verdict::Refuse(Reason::OutOfSight, None),
        (evidence, Liveness::Pulse(_)) => judge_pulses(record, evidence, watch, policy, now),
    }
}

fn judge_damage(damage: &Damage, evidence: Evidence, watch: &Watch, policy: Policy) -> Verdict {
    let refuse = Verdict::Refuse(Reason::Unjudgeable, None);
    if policy.on_corrupt == OnCorrupt::Refuse || !damage.replaceable || evidence == Evidence::Alive
    {
        return refuse;
    }
    let ttl = match (policy.liveness, evidence) {
        // Such a holder never pulses, so it does not learn of the damage and goes on.
        (Liveness::Process, Evidence::Locked) => return refuse,
        (Liveness::Process, _) => Duration::ZERO,
        // A holder exists, and its TTL cannot be read. It lets go of the lock once it has stopped.
        (Liveness::Pulse(own), Evidence::Locked) => own.ttl().max(Timing::default().ttl()),
        (Liveness::Pulse(own), _) => own.ttl(),
    };
    match claim_after(ttl, watch, Reason::Unjudgeable) {
        Verdict::Watch(..) if watch.seen_to_change => refuse,
        verdict => verdict,
    }
}

fn judge_pulses(
    record: &Record,
    evidence: Evidence,
    watch: &Watch,
    policy: Policy,
    now: Timestamp,
) -> Verdict {
    let timing = record.liveness.pace();
    let (ttl, pulse) = (timing.ttl(), timing.pulse());
    let confirmation = if policy.ignore_clock { ttl } else { 2 * pulse };
    let until_watched = |span: Duration| span.saturating_sub(watch.unchanged_for);
    let until_overdue = ttl.saturating_sub(age(record.last_pulse, now));

    if watch.unchanged_for >= ttl {
        Verdict::Claim(Reason::Silent)
    } else if evidence == Evidence::SuggestsDeath && !watch.witness_misleads {
        claim_after(confirmation, watch, Reason::LockFree)
    } else if watch.seen_to_change {
        Verdict::Refuse(Reason::Pulsing, Some(until_watched(ttl)))
    } else if until_overdue.is_zero() {
        claim_after(confirmation, watch, Reason::Overdue)
    } else if age(now, record.last_pulse) > pulse {
        claim_after(ttl, watch, Reason::FromTheFuture)
    } else {
        let frees_in = until_overdue.max(until_watched(confirmation));
        Verdict::Refuse(Reason::Recent, Some(frees_in.min(until_watched(ttl))))
    }
}

fn claim_after(span: Duration, watch: &Watch, reason: Reason) -> Verdict {
    match span.saturating_sub(watch.unchanged_for) {
        Duration::ZERO => Verdict::Claim(reason),
        left => Verdict::Watch(reason, left),
    }
}
