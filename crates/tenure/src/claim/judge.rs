//! Decides whether a record may be replaced. There is no I/O and no clock here.

use std::time::Duration;

use jiff::Timestamp;

use super::watch::Silence;
pub use super::watch::Watch;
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
    /// The record was deleted under a holder that may still be at work.
    Deleted,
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
    /// The same, and two pulses were missed. Ask the store for the record's age, and judge again.
    Unconfirmed,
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
    let left = left_to_missing_holder(reading.evidence, watch, policy);
    let record = match &reading.content {
        Content::Absent if reading.evidence == Evidence::Alive => {
            return Verdict::Refuse(Reason::Vacant, None);
        }
        Content::Unjudgeable(damage) => {
            return judge_damage(damage, reading.evidence, &watch.silence, policy, left);
        }
        _ if !left.is_zero() => return Verdict::Watch(Reason::Deleted, left),
        Content::Absent => return Verdict::Claim(Reason::Vacant),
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
        (evidence, Liveness::Pulse(_)) => {
            judge_pulses(record, evidence, &watch.silence, policy, now)
        }
    }
}

/// How much longer a holder that is no longer on record may be at work.
fn left_to_missing_holder(evidence: Evidence, watch: &Watch, policy: Policy) -> Duration {
    let Liveness::Pulse(own) = policy.liveness else {
        return Duration::ZERO;
    };
    let as_seen = watch.missing_holder().map(|it| it.liveness.pace().ttl());
    let by_lock = (evidence == Evidence::Displaced).then(|| unknown_ttl(own));
    let ttl = as_seen.max(by_lock).unwrap_or_default();
    ttl.saturating_sub(watch.missing_for())
}

/// What a holder gets whose TTL cannot be read. It lets go of its locks once it has stopped.
fn unknown_ttl(own: Timing) -> Duration {
    own.ttl().max(Timing::default().ttl())
}

fn judge_damage(
    damage: &Damage,
    evidence: Evidence,
    silence: &Silence,
    policy: Policy,
    left_to_holder: Duration,
) -> Verdict {
    let refuse = Verdict::Refuse(Reason::Unjudgeable, None);
    if policy.on_corrupt == OnCorrupt::Refuse || !damage.replaceable || evidence == Evidence::Alive
    {
        return refuse;
    }
    let ttl = match (policy.liveness, evidence) {
        // Such a holder never pulses, so it does not learn of the damage and goes on.
        (Liveness::Process, Evidence::Locked) => return refuse,
        (Liveness::Process, _) => Duration::ZERO,
        (Liveness::Pulse(own), Evidence::Locked) => unknown_ttl(own),
        (Liveness::Pulse(own), _) => own.ttl(),
    };
    let left = ttl.saturating_sub(silence.watched).max(left_to_holder);
    match claim_in(left, Reason::Unjudgeable) {
        Verdict::Watch(..) if silence.seen_to_change => refuse,
        verdict => verdict,
    }
}

fn judge_pulses(
    record: &Record,
    evidence: Evidence,
    silence: &Silence,
    policy: Policy,
    now: Timestamp,
) -> Verdict {
    let timing = record.liveness.pace();
    let (ttl, pulse) = (timing.ttl(), timing.pulse());
    let until_watched = |span: Duration| span.saturating_sub(silence.watched);
    let until_suspect = until_watched(if policy.ignore_clock { ttl } else { 2 * pulse });
    let until_overdue = ttl.saturating_sub(age(record.last_pulse, now));

    if silence.watched >= ttl {
        Verdict::Claim(Reason::Silent)
    } else if evidence == Evidence::SuggestsDeath && !silence.witness_misleads {
        claim_in(until_suspect, Reason::LockFree)
    } else if silence.seen_to_change {
        Verdict::Refuse(Reason::Pulsing, Some(until_watched(ttl)))
    } else if until_overdue.is_zero() {
        match silence.before_watch {
            // Asking may write to the store, which a rival of a live holder must not do.
            _ if !until_suspect.is_zero() => Verdict::Watch(Reason::Overdue, until_suspect),
            None => Verdict::Watch(Reason::Unconfirmed, until_watched(ttl)),
            Some(before) => claim_in(until_watched(ttl.saturating_sub(before)), Reason::Overdue),
        }
    } else if age(now, record.last_pulse) > pulse {
        claim_in(until_watched(ttl), Reason::FromTheFuture)
    } else {
        let frees_in = until_overdue.max(until_suspect);
        Verdict::Refuse(Reason::Recent, Some(frees_in.min(until_watched(ttl))))
    }
}

fn claim_in(left: Duration, reason: Reason) -> Verdict {
    match left {
        Duration::ZERO => Verdict::Claim(reason),
        left => Verdict::Watch(reason, left),
    }
}
