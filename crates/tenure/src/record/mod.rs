//! What a store keeps about a tenure. The first six fields on disk are those of Neo.mjs's lease.

pub(crate) mod damage;
mod decode;
pub(crate) mod dismissal;
pub mod duration;
mod encode;
pub(crate) mod ending;
pub(crate) mod history;
pub(crate) mod holder;
pub(crate) mod json;
pub(crate) mod key;
pub(crate) mod key_list;
pub(crate) mod leftovers;
pub(crate) mod once;
pub(crate) mod pause;
pub(crate) mod period;
pub(crate) mod role;
pub(crate) mod ticket;
pub(crate) mod timing;
pub(crate) mod totals;
pub(crate) mod zone;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::record::timing::Timing;
pub use crate::sys::environment::ProcessMark;
pub(crate) use encode::HEAD_BYTES;
use ending::{Mark, Report};

/// The newest format that this version reads, and the one that it writes.
const FORMAT_VERSION: u64 = 1;

/// A longer record is unjudgeable.
pub const MAX_RECORD_BYTES: usize = 64 * 1024;

/// Epochs fit the signed 64-bit columns that databases have.
pub(crate) const MAX_EPOCH: u64 = i64::MAX as u64;

/// One tenure of a role.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The tenure's identity.
    pub token: String,
    /// The role.
    pub role: String,
    /// Who holds it, for people.
    pub owner: String,
    /// The holder's pid in its own namespace; 0 where there is none.
    pub pid: u32,
    /// The holder's host name.
    pub host: Option<String>,
    /// The holder's program.
    pub entrypoint: Option<String>,
    /// The holder's advice to whoever is refused.
    pub hint: Option<String>,
    /// Why the role is held.
    pub reason: Option<String>,
    /// Where the holder can be reached.
    pub address: Option<String>,
    /// The key that it runs once.
    pub key: Option<String>,
    /// For a nested run's own record, the token of the tenure that it is inside.
    pub within: Option<String>,
    /// The id of the ticket that its holder waited with, where that is not made of the token.
    pub ticket: Option<String>,
    /// How many holders of the role it admits, itself included. Other programs do not say.
    pub bound: Option<u16>,
    /// Whether it was claimed as shared.
    pub shared: bool,
    /// Whether it is a turn from `tenure acquire`, which no process holds.
    pub is_turn: bool,
    /// The fencing number; 0 where there is none.
    pub epoch: u64,
    /// An epoch that a successor must exceed too: that of an earlier tenure, where this one is another
    /// program's, or the ceiling, unless the store knows that no write has been lost.
    pub epoch_floor: u64,
    /// Only a record that has one may be overwritten by its successor's.
    pub ceiling: Option<Ceiling>,
    /// Counts pulses, so that each changes the record whatever the clock does.
    pub beat: u64,
    /// When the tenure began, by the holder's clock.
    pub started_at: Timestamp,
    /// When it last pulsed or was released, by the holder's clock.
    pub last_pulse: Timestamp,
    /// Whether the holder gave the role up.
    pub released: bool,
    /// What the holder said on release.
    pub report: Report,
    /// Whether the holder is a `tenure run`, which only the members of its process tree may join.
    pub supervised: bool,
    /// How the holder shows that it lives.
    pub liveness: Liveness,
    /// The lock whose coming free means that the holder's work has ended.
    pub witness: Option<Witness>,
    /// What tells the holder from other processes with its pid.
    pub process: Option<ProcessMark>,
}

/// Epochs up to this may be handed out without a sync, since a successor after a power cut goes above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ceiling {
    /// The highest of them.
    pub epoch: u64,
    /// Whether it is known to survive a power cut, together with the file's name.
    pub is_synced: bool,
}

/// How a holder shows that it lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    /// By pulsing.
    Pulse(Timing),
    /// By being a running process, which only its own kernel can see.
    Process,
}

impl Liveness {
    /// The holder's timing; for a process, the one that paces polling and patience.
    pub fn pace(self) -> Timing {
        match self {
            Self::Pulse(timing) => timing,
            Self::Process => Timing::default(),
        }
    }
}

/// The file that a holder locked, as it saw it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Witness {
    /// The kernel that keeps the lock.
    pub boot_id: Option<String>,
    /// The file system's number there.
    pub device: u64,
    /// The file's number.
    pub inode: u64,
    /// Whether the file system was local to the holder.
    pub local: bool,
}

impl Record {
    /// A record with nothing but a token and a time, to fill in.
    pub fn blank(token: String, now: Timestamp) -> Self {
        Self {
            token,
            role: String::new(),
            owner: String::new(),
            pid: 0,
            host: None,
            entrypoint: None,
            hint: None,
            reason: None,
            address: None,
            key: None,
            within: None,
            ticket: None,
            bound: None,
            shared: false,
            is_turn: false,
            epoch: 0,
            epoch_floor: 0,
            ceiling: None,
            beat: 0,
            started_at: now,
            last_pulse: now,
            released: false,
            report: Report::default(),
            supervised: false,
            liveness: Liveness::Pulse(Timing::default()),
            witness: None,
            process: None,
        }
    }

    /// Whether this is the unreleased record of the tenure with `token`.
    pub fn is_current(&self, token: &str) -> bool {
        self.token == token && !self.released
    }

    /// Whether it only marks the place of a record that was missing. What a Kubernetes Lease's other
    /// users release has no epoch either, but it has no pid.
    pub(crate) fn is_placeholder(&self) -> bool {
        self.released && self.epoch == 0 && self.pid != 0
    }

    /// Whether it was given back before any work began.
    pub(crate) fn is_unused(&self) -> bool {
        self.report.mark == Some(Mark::Unused)
    }

    /// This record as it begins a tenure at `now`, after one with the epoch `previous`. `None` once
    /// the epochs have run out.
    pub(crate) fn succeeding(&self, previous: u64, now: Timestamp) -> Option<Self> {
        let by_clock = u64::try_from(now.as_microsecond()).unwrap_or(0);
        (previous < MAX_EPOCH).then(|| Self {
            epoch: by_clock.max(previous + 1),
            started_at: now,
            last_pulse: now,
            ..self.clone()
        })
    }
}
