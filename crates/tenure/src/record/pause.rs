//! An operator's word that no new tenure may begin.

use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::dismissal::Dismissals;
use super::holder::Holder;
use super::json;
use crate::sys::clock::system_time;

/// Who has [paused](crate::Store::pause) a role, and why. Escape the text before you show it.
///
/// ```
/// # use tenure::{Role, Store};
/// # let directory = tempfile::tempdir()?;
/// # let (store, role) = (Store::directory(&directory)?, Role::new("api")?);
/// store.pause(&role).reason("disk swap").send()?;
/// let pause = store.status(&role)?.paused.unwrap();
/// assert_eq!(pause.reason.as_deref(), Some("disk swap"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[non_exhaustive]
pub struct Pause {
    /// Who paused it.
    pub owner: String,
    /// Why.
    pub reason: Option<String>,
    /// When, by that owner's clock.
    #[serde(with = "json::time")]
    pub since: SystemTime,
    /// When the pause ends by itself. Each contender goes by its own clock.
    #[serde(with = "json::optional_time")]
    pub until: Option<SystemTime>,
}

pub(crate) const STANDING: &str = "standing";

/// What a store keeps. After a resumption it has no pause.
#[derive(Default, Deserialize, Serialize)]
pub(crate) struct PauseDocument {
    /// [`STANDING`], unless a full store has ended the pause by erasing that word's first letter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) state: Option<String>,
    pub(crate) role: String,
    // Never taken for absent, so that a document with another content does not lift a pause.
    #[serde(deserialize_with = "Option::deserialize")]
    pub(crate) paused: Option<Pause>,
    #[serde(flatten)]
    pub(crate) dismissals: Dismissals,
}

impl PauseDocument {
    /// An empty one where there is none, and `None` for one that cannot be understood.
    pub(crate) fn of(document: Option<&[u8]>) -> Option<Self> {
        document.map_or(Some(Self::default()), |it| json::decode(it).ok())
    }

    pub(crate) fn is_erased(&self) -> bool {
        self.state
            .as_ref()
            .is_some_and(|it| it.as_bytes().first() == Some(&json::ERASED))
    }
}

impl Pause {
    /// The pause that a document puts in force at `now`. One that cannot be understood counts as a pause.
    pub(crate) fn in_force(document: &[u8], now: Timestamp) -> Option<Self> {
        let now = system_time(now);
        match json::decode::<PauseDocument>(document) {
            Ok(document) if document.is_erased() => None,
            Ok(document) => document
                .paused
                .filter(|it| it.until.is_none_or(|until| now < until)),
            Err(damage) => Some(Self {
                owner: "somebody".into(),
                reason: Some(format!("its pause cannot be understood: {}", damage.why)),
                since: now,
                until: None,
            }),
        }
    }

    /// Whoever paused, as a refusal names them.
    pub(crate) fn as_holder(&self) -> Holder {
        Holder {
            reason: self.reason.clone(),
            ..Holder::only(self.owner.clone(), None, self.since)
        }
    }
}
