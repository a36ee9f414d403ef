use std::fmt;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde::Serialize;

use super::advice::Advice;
use super::suggestion::{self, word};
use crate::record::holder::Holder;
use crate::record::holder::process;
use crate::record::json;
use crate::record::role::Role;
use crate::sys::text::{Printable, Span};

/// Leftovers that alone have kept a role for this long were probably forgotten.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(10 * 60);

/// Who holds a role that was asked for. Its `Display` says what to do, on several lines.
///
/// ```
/// # use tenure::{Error, Role, Store};
/// # let directory = tempfile::tempdir()?;
/// # let (store, role) = (Store::directory(&directory)?, Role::new("backup")?);
/// let _lease = store.claim(&role).owner("nightly").acquire()?;
/// let Err(Error::Held(refusal)) = store.claim(&role).acquire() else { unreachable!() };
/// assert_eq!(refusal.holder.owner, "nightly");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Refusal {
    /// The role.
    pub role: Role,
    /// The store's path or URL.
    pub store: String,
    /// What is in the way.
    pub cause: Cause,
    /// Who holds the role or, as the cause may be, who is next for it, paused it, tried last, is newer or cancelled.
    pub holder: Holder,
    /// Who asked for it.
    pub requester: Requester,
    /// How soon the role comes free if the holder never pulses again, where that is known.
    pub frees_in: Option<Duration>,
    pub(crate) hint: Option<String>,
    /// What more there is to say of the cause, as a label and its text.
    pub(crate) detail: Option<(&'static str, String)>,
    /// The key whose attempts are used up.
    pub(crate) key: Option<String>,
    pub(crate) life: Life,
    pub(crate) at: SystemTime,
}

/// Why a claim was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The role is held by as many as its holders or the claim admit.
    Held,
    /// The holders would admit the claim, but a standby came first.
    Queued,
    /// The role is [paused](crate::Store::pause).
    Paused,
    /// The [attempts](crate::Once::attempts) for the key are used up.
    Attempts,
    /// A newer claim has [superseded](crate::Claim::supersede) this one.
    Superseded,
    /// An operator has [cancelled](crate::StopRequest::standby) the wait.
    Cancelled,
    /// The claim is [inside](crate::Claim::inside) a tenure that its role's holder waits for.
    Deadlock,
}

impl Cause {
    /// The `error` in JSON.
    #[doc(hidden)]
    pub fn code(self) -> &'static str {
        match self {
            Self::Held | Self::Queued => "held",
            Self::Paused => "paused",
            Self::Attempts => "attempts",
            Self::Superseded => "superseded",
            Self::Cancelled => "cancelled",
            Self::Deadlock => "deadlock",
        }
    }
}

/// The process that was refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Requester {
    /// Who it is: `user@host`, unless it chose a name.
    pub owner: String,
    /// Its pid.
    pub pid: u32,
    /// Its program's name.
    pub entrypoint: String,
}

/// How sure a refusal is that the holder lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Life {
    Shown,
    /// Only its record speaks for it.
    Presumed,
    /// It has no TTL, and its process cannot be seen from here.
    OutOfSight,
    /// It is a `tenure run` that has started the requester.
    Encloses,
    /// It is a run beside the requester, inside one tenure.
    Beside,
    /// It is a shared tenure that the requester is inside.
    SharesWithUs,
    /// It is a turn, which no process holds.
    Turn,
}

impl Refusal {
    /// Whether it will last until somebody acts, so that a job which skips its turn should still say
    /// so: the attempts are used up, the claim is in its own way, or [leftovers](Holder::leftovers) have held the role for ten minutes.
    #[doc(hidden)]
    pub fn needs_attention(&self) -> bool {
        let since = self.holder.leftovers.as_ref().map(|it| it.since);
        let kept = since.and_then(|since| self.at.duration_since(since).ok());
        matches!(self.cause, Cause::Attempts | Cause::Deadlock)
            || self.life == Life::SharesWithUs
            || kept >= Some(FORGOTTEN_AFTER)
    }

    fn ago(&self, then: SystemTime) -> String {
        match self.at.duration_since(then) {
            Ok(age) => format!("{} ago", Span(age)),
            Err(ahead) => format!("{} ahead of this clock", Span(ahead.duration())),
        }
    }

    fn may_be_predecessor(&self) -> bool {
        self.holder.owner == self.requester.owner
            || self.holder.entrypoint.as_ref() == Some(&self.requester.entrypoint)
    }

    pub(crate) fn advice(&self) -> Advice {
        let command = |verb, more: &[&str]| {
            suggestion::command(verb, &self.role, more, self.store.as_ref()) + "."
        };
        let mut advice = Advice::default();
        match (self.cause, self.life) {
            (Cause::Queued, _) => return advice.and("Stand by behind it with {wait}."),
            (Cause::Paused, _) => {
                return advice
                    .and("Stand by with {wait}, or end the pause with ")
                    .text(command("resume", &[]));
            }
            (Cause::Attempts, _) => {
                let forget = command("forget", &[&word(self.key.as_deref().unwrap_or_default())]);
                return advice
                    .and("Allow more with {attempts}, or start afresh with ")
                    .text(forget);
            }
            (Cause::Superseded, _) => return advice.and("The newer one runs in its place."),
            (Cause::Cancelled, _) => return advice.and("Its work has not begun."),
            (Cause::Deadlock, _) => {
                return advice.and(
                    "Nobody in that circle could go on. Take the roles together, with {with}.",
                );
            }
            (_, Life::SharesWithUs) => {
                return advice.and(
                    "This process is inside that shared tenure, so it could never be alone. \
                     Give {shared} here too, or leave it out there.",
                );
            }
            (_, Life::Turn) => {
                let left = self
                    .frees_in
                    .map(|it| format!(" It runs out in {}, unless it is extended.", Span(it)));
                return advice
                    .text(format!("It is a turn from `tenure acquire`.{}\n", left.unwrap_or_default()))
                    .and("Stand by for it with {wait}. If nobody works under it any more, end it with ")
                    .text(command("stop", &["--force"]));
            }
            (_, Life::Beside) => {
                return advice.and("Both run inside one tenure of the role, where they take turns. Stand by for it with {wait}.");
            }
            (_, Life::Encloses) => {
                return Advice::to_join(
                    "That run started this process, which would wait for it for ever. \
                     Only a `tenure run` can join its tenure, and it must keep the TENURE_ variables, as `sudo -E` does.",
                );
            }
            (_, Life::OutOfSight) => {
                return advice.and(
                    "Its process cannot be seen from here and it has no TTL, so its death cannot be shown. \
                     If you are sure that it is gone, delete its record.",
                );
            }
            (_, Life::Presumed) => {
                if self.may_be_predecessor() {
                    advice = advice.and("This may be your own predecessor, if that crashed. ");
                }
                if let Some(frees_in) = self.frees_in.map(Span) {
                    advice = advice.text(format!(
                        "If it is dead, the role frees itself in {frees_in}."
                    ));
                }
                advice = advice.and("\n");
            }
            (_, Life::Shown) => {}
        }
        match (self.holder.ttl, self.holder.epoch) {
            (Some(_), Some(_)) => advice
                .and("Stand by for it with {wait}, or ask it to step down with ")
                .text(command("stop", &[])),
            // Only tenure writes epochs, and only tenure looks for requests to stop.
            (Some(_), None) => advice.and("Stand by for it with {wait}, or end that program."),
            (None, _) => advice.and("Wait until it has finished, or end that process."),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            role,
            holder,
            requester,
            ..
        } = self;
        let line = |f: &mut fmt::Formatter<'_>, label: &str, text: &str| {
            writeln!(f, "  {label:<12}{}", Printable(text))
        };
        match self.cause {
            Cause::Held => writeln!(f, "role '{role}' is held by {holder}"),
            Cause::Queued => writeln!(f, "role '{role}' goes next to {holder}, who came first"),
            Cause::Paused => writeln!(f, "role '{role}' is paused by {holder}"),
            Cause::Superseded => {
                writeln!(f, "the wait for role '{role}' was superseded by {holder}")
            }
            Cause::Cancelled => writeln!(f, "the wait for role '{role}' was cancelled by {holder}"),
            Cause::Deadlock => writeln!(
                f,
                "role '{role}' is held by {holder}, and waiting for it would be a deadlock"
            ),
            Cause::Attempts => writeln!(
                f,
                "role '{role}' has used up its attempts; its last holder was {holder}"
            ),
        }?;
        let since = Timestamp::try_from(holder.started_at).unwrap_or_default();
        let ago = self.ago(holder.started_at);
        line(f, "since", &format!("{since:.0} ({ago})"))?;
        if holder.ttl.is_some() {
            line(f, "last pulse", &self.ago(holder.last_pulse))?;
        }
        if let Some(address) = &holder.address {
            line(f, "address", address)?;
        }
        if let Some(reason) = &holder.reason {
            line(f, "reason", reason)?;
        }
        if let Some(left) = &holder.leftovers {
            let (processes, ago) = (&left.processes, self.ago(left.since));
            line(
                f,
                "leftovers",
                &format!("{processes}; the command exited {ago}"),
            )?;
        }
        if let Some((label, text)) = &self.detail {
            line(f, label, text)?;
        }
        line(f, "store", &self.store)?;
        let entrypoint = Some(requester.entrypoint.as_str());
        let who = process(&requester.owner, Some(requester.pid), entrypoint);
        line(f, "asked by", &who)?;
        let own_hint = self.hint.as_ref().filter(|_| self.hint != holder.hint);
        for hint in holder.hint.iter().chain(own_hint) {
            line(f, "hint", hint)?;
        }
        self.advice().fmt(f)
    }
}

/// As the command prints it with `--json`.
impl Serialize for Refusal {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let shape = serde_json::json!({
            "error": self.cause.code(),
            "message": self.to_string(),
            "role": self.role,
            "store": self.store,
            "holder": self.holder,
            "requester": self.requester,
            "freesInMs": self.frees_in.map(json::millis),
        });
        shape.serialize(serializer)
    }
}
