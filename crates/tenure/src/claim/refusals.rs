//! Puts what is in a claim's way into words. There is no I/O here.

use std::time::Duration;

use jiff::Timestamp;

use super::circle::Circle;
use super::judge::{Reason, Verdict};
use super::slots::Judged;
use crate::error::Error;
use crate::error::refusal::{Cause, Life, Refusal, Requester};
use crate::record::Record;
use crate::record::dismissal::Dismissal;
use crate::record::holder::Holder;
use crate::record::key_list::KeyState;
use crate::record::once::Key;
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
            store: self.parts.about.location.display().to_string(),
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
            key: None,
            life: Life::Shown,
            at: system_time(now),
        }
    }

    /// For a slot that is in the way, as one of `count` that were seen held. `encloses` says that its
    /// holder has started this process.
    pub(super) fn held(
        &self,
        judged: &Judged,
        handle: &dyn RecordHandle,
        count: usize,
        encloses: bool,
    ) -> Error {
        let record = match &judged.seen.content {
            Content::Record(record) if !record.is_placeholder() => record,
            Content::Unjudgeable(damage) => return self.parts.refusing(damage, handle),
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
        let (ours, theirs) = (self.draft.bound.unwrap_or(1), record.bound.unwrap_or(1));
        let detail = match (ours, theirs) {
            (1, 1) => None,
            (1, _) => Some("that holder admits others, but this claim does not".into()),
            _ if count >= ours.into() => Some(format!("all {ours} are taken")),
            (_, 1) => Some("that holder admits nobody else".into()),
            _ => Some(format!("that holder admits only {theirs}")),
        };
        Error::Held(Box::new(Refusal {
            frees_in,
            detail: detail.map(|it| ("slots", it)),
            life: match (reason, judged.seen.evidence) {
                _ if encloses => Life::Encloses,
                _ if record.within.is_some() => Life::Beside,
                _ if record.is_turn => Life::Turn,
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

    /// For a claim that wants to be alone inside this shared tenure.
    pub(super) fn inside_shared(&self, outer: &Record, now: Timestamp) -> Error {
        Error::Held(Box::new(Refusal {
            life: Life::SharesWithUs,
            ..self.refusal(Cause::Held, Holder::of(outer), now)
        }))
    }

    pub(super) fn dismissed(&self, dismissal: Dismissal, now: Timestamp) -> Error {
        Error::Held(Box::new(match dismissal {
            Dismissal::Superseded(newer) => self.refusal(Cause::Superseded, newer, now),
            Dismissal::Cancelled(operator) => self.refusal(Cause::Cancelled, operator, now),
        }))
    }

    pub(super) fn deadlocked(&self, circle: Circle, now: Timestamp) -> Error {
        Error::Held(Box::new(Refusal {
            detail: Some(("circle", circle.waits.join("; "))),
            ..self.refusal(Cause::Deadlock, circle.holder, now)
        }))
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

    /// Passes if the key is open. `last` is the record of whoever held the role last.
    pub(crate) fn heed(
        &self,
        key: &Key,
        state: KeyState,
        last: Option<&Record>,
        now: Timestamp,
    ) -> Result<(), Error> {
        let role = self.parts.role.clone();
        match state {
            KeyState::Open => Ok(()),
            KeyState::Done(done, note) => match note.and_then(|it| key.doubt(&role, &done, &it)) {
                Some(doubt) => Err(doubt),
                None => Err(Error::AlreadyDone { role, key: done }),
            },
            KeyState::UsedUp(key, made) => {
                let holder = Holder {
                    ttl: None,
                    ..Holder::of(last.unwrap_or(self.draft))
                };
                let detail = format!("{made} with the key '{key}', and none succeeded");
                Err(Error::Held(Box::new(Refusal {
                    detail: Some(("attempts", detail)),
                    key: Some(key),
                    ..self.refusal(Cause::Attempts, holder, now)
                })))
            }
        }
    }
}
