//! What JavaScript asks for, in the library's terms. `lib/options.cjs` has checked the types.

use std::env;
use std::num::NonZeroU32;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tenure::internals::once_of;
use tenure::{Claim, Error, Once, Role, Store, Timing};

pub fn parse<T: DeserializeOwned>(request: &str) -> Result<T, Error> {
    serde_json::from_str(request).map_err(|why| Error::invalid(format!("bad options: {why}")))
}

/// What a call says about its store.
#[derive(Deserialize)]
pub struct StoreRequest {
    named: Option<String>,
    /// `TENURE_STORE` as the caller saw it. A worker thread has an environment of its own.
    variable: Option<String>,
}

impl StoreRequest {
    fn open(&self) -> Result<Store, Error> {
        let location = self.named.as_ref().or(self.variable.as_ref());
        location.map_or_else(tenure_stores::open_default, tenure_stores::open)
    }

    fn open_for(&self, role: &Role) -> Result<Store, Error> {
        if self.is_handed_down() {
            // Only as a check, since the program may change its environment at any moment.
            tenure_stores::open_default_for(role)?;
        }
        self.open()
    }

    /// Whether it may be only the `--store` of a run around this process.
    fn is_handed_down(&self) -> bool {
        let is_own = |it: &String| env::var("TENURE_STORE").as_ref() != Ok(it);
        self.named.is_none()
            && !self.variable.as_ref().is_some_and(is_own)
            && env::var_os(tenure_stores::OTHER_STORES).is_some()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaimRequest {
    role: String,
    store: StoreRequest,
    ttl_ms: Option<u64>,
    pulse_ms: Option<u64>,
    /// `None` waits for ever.
    wait_ms: Option<u64>,
    slots: Option<u16>,
    priority: Option<i32>,
    once: Option<String>,
    once_per: Option<String>,
    zone: Option<String>,
    attempts: Option<NonZeroU32>,
    owner: Option<String>,
    entrypoint: Option<String>,
    reason: Option<String>,
    hint: Option<String>,
}

impl ClaimRequest {
    pub fn prepare(self) -> Result<(Store, Claim), Error> {
        let (role, period) = (
            Role::named(&self.role)?,
            self.once_per.map(|it| it.parse()).transpose()?,
        );
        let once = once_of(
            self.once.as_deref(),
            period,
            self.zone.as_deref(),
            self.attempts,
        )?;
        let store = self.store.open_for(&role)?;
        let mut claim = store
            .claim(&role)
            .slots(self.slots.unwrap_or(1))
            .priority(self.priority.unwrap_or(0))
            .owner(self.owner.unwrap_or_default())
            .entrypoint(self.entrypoint.unwrap_or_default())
            .reason(self.reason.unwrap_or_default())
            .hint(self.hint.unwrap_or_default());
        let ttl = self
            .ttl_ms
            .map_or(Timing::default().ttl(), Duration::from_millis);
        claim = match self.pulse_ms {
            Some(pulse) => claim.timing(Timing::new(ttl, Duration::from_millis(pulse))?),
            None => claim.ttl(ttl)?,
        };
        claim = match self.wait_ms {
            Some(limit) => claim.wait_for(Duration::from_millis(limit)),
            None => claim.wait(),
        };
        Ok((store, once.into_iter().fold(claim, Claim::once)))
    }
}

/// What can be asked of a store without a claim.
#[derive(Deserialize)]
#[serde(tag = "query", rename_all = "camelCase")]
pub enum Query {
    Status {
        role: String,
        store: StoreRequest,
    },
    Statuses {
        store: StoreRequest,
    },
    History {
        role: String,
        store: StoreRequest,
    },
    Forget {
        role: String,
        key: String,
        store: StoreRequest,
    },
}

impl Query {
    pub fn answer(self) -> Result<Value, Error> {
        Ok(match self {
            Self::Status { role, store } => {
                let role = Role::named(&role)?;
                json!(store.open_for(&role)?.status(&role)?)
            }
            Self::Statuses { store } => json!(store.open()?.statuses()?),
            Self::History { role, store } => {
                let role = Role::named(&role)?;
                json!(store.open_for(&role)?.history(&role)?)
            }
            Self::Forget { role, key, store } => {
                let (role, key) = (Role::named(&role)?, Once::key(&key)?);
                json!(store.open_for(&role)?.forget(&role, Some(&key))?)
            }
        })
    }
}
