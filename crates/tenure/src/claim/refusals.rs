//! Puts what is in a claim's way into words. There is no I/O here.

use std::time::Duration;

use jiff::Timestamp;

use super::judge::{Reason, Verdict};
use super::slots::Judged;
use crate::error::Error;
use crate::error::refusal::{Cause, Life, Refusal, Requester};
use crate::record::Record;
use crate::record::holder::Holder;
use crate::record::once::Once;
use crate::record::pause::Pause;
use crate::store::interface::{Content, Evidence, RecordHandle};
use crate::store::parts::RoleParts;
use crate::sys::clock::system_time;

/// Who asks for what.
pub(crate) struct Request<'a> {
    pub(crate) parts: &'a RoleParts,
    pub(crate) draft: &'a Record,
}

impl Request<'_> {
    fn refusal(&self, cause: Cause, holder: Holder, now: Timestamp) -> Refusal {
        Refusal {
            role: self.parts.role.clone(),
            store: self.parts.backend.location().display().to_string(),
            cause,
            holder,
            requester: Requester {
                owner: self.draft.owner.clone(),
                pid: self.draft.pid,
                entrypoint: self.draft.entrypoint.clone().unwrap_or_default(),
            },
            frees_in: None,
            hint: self.draft.hint.clone(),
            detail: None,
            life: Life::Shown,
            at: system_time(now),
        }
    }

    /// For a slot that cannot be claimed. `encloses` says that its holder has started this process.
    pub(super) fn held(
        &self,
        judged: &Judged,
        handle: &dyn RecordHandle,
        slots: u16,
        encloses: bool,
    ) -> Error {
        let record = match &judged.seen.content {
            Content::Record(record) if !record.is_placeholder() => record,
            Content::Unjudgeable(damage) => return damage.refusing(handle),
            Content::Record(_) | Content::Absent => {
                return Error::unverified(
                    "the record was deleted, and its holder has not let go yet",
                );
            }
        };
        let (reason, frees_in) = match judged.verdict {
            Verdict::Claim(reason) => (reason, Some(Duration::ZERO)),
            Verdict::Watch(reason, left) => (reason, Some(left)),
            Verdict::Refuse(reason, left) => (reason, left),
        };
        Error::Held(Box::new(Refusal {
            frees_in,
            detail: (slots > 1).then(|| ("slots", format!("all {slots} are taken"))),
            life: match (reason, judged.seen.evidence) {
                _ if encloses => Life::Encloses,
                (Reason::OutOfSight, _) => Life::OutOfSight,
                (Reason::Pulsing, _) | (_, Evidence::Locked) => Life::Shown,
                _ if frees_in.is_none() => Life::Shown,
                _ => Life::Presumed,
            },
            ..self.refusal(Cause::Held, Holder::of(record), judged.now)
        }))
    }

    pub(super) fn queued(&self, first: Holder, now: Timestamp) -> Error {
        Error::Held(Box::new(self.refusal(Cause::Queued, first, now)))
    }

    pub(super) fn paused(&self, pause: &Pause, now: Timestamp) -> Error {
        let until = pause
            .until
            .and_then(|until| Timestamp::try_from(until).ok());
        Error::Held(Box::new(Refusal {
            frees_in: pause
                .until
                .and_then(|until| until.duration_since(system_time(now)).ok()),
            detail: until.map(|until| ("until", format!("{until:.0}"))),
            ..self.refusal(Cause::Paused, pause.as_holder(), now)
        }))
    }

    /// `last` is the record of whoever held the role last.
    pub(crate) fn used_up(
        &self,
        once: &Once,
        made: u32,
        last: Option<&Record>,
        now: Timestamp,
    ) -> Error {
        let holder = Holder {
            ttl: None,
            ..Holder::of(last.unwrap_or(self.draft))
        };
        let key = once.as_str();
        Error::Held(Box::new(Refusal {
            detail: Some((
                "attempts",
                format!("{made} with the key '{key}', and none succeeded"),
            )),
            ..self.refusal(Cause::Attempts, holder, now)
        }))
    }
}
