//! Puts what is in a claim's way into words. There is no I/O here.

use std::time::Duration;

use jiff::Timestamp;

use super::judge::{Reason, Verdict};
use super::slots::Judged;
use crate::error::Error;
use crate::error::refusal::{Cause, Life, Refusal, Requester};
use crate::record::Record;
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
        Error::Held(Box::new(Refusal {
            frees_in,
            detail: (slots > 1).then(|| ("slots", format!("all {slots} are taken"))),
            life: match (reason, judged.seen.evidence) {
                _ if encloses => Life::Encloses,
                _ if record.within.is_some() => Life::Beside,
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
