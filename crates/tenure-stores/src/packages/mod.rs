//! What the packages for Python and Node ask, and are told, as JSON. They have checked the types.

mod exit;
mod following;
mod open_stores;
mod query;

use std::num::NonZeroU32;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tenure::internals::{OnceSettings, catching};
use tenure::{Claim, Error, Event, Once, Role, Store, Timing};

pub use exit::{Ended, end_all, termination};
pub use following::Following;
pub use open_stores::{name_of, open};
pub use query::Query;

/// Reads a request.
pub fn parse<T: DeserializeOwned>(request: &str) -> Result<T, Error> {
    serde_json::from_str(request).map_err(|why| Error::invalid(format!("bad options: {why}")))
}

/// The options of a claim.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    role: String,
    ttl_ms: Option<f64>,
    pulse_ms: Option<f64>,
    /// `None` waits for ever.
    wait_ms: Option<f64>,
    slots: Option<u16>,
    #[serde(default)]
    shared: bool,
    #[serde(default)]
    with: Vec<String>,
    #[serde(default)]
    supersede: bool,
    /// The role and the token of each block that awaits the claim.
    #[serde(default)]
    inside: Vec<(String, String)>,
    priority: Option<i32>,
    once: Option<String>,
    once_per: Option<String>,
    zone: Option<String>,
    offset_ms: Option<f64>,
    attempts: Option<NonZeroU32>,
    #[serde(default)]
    on_commit: bool,
    owner: Option<String>,
    entrypoint: Option<String>,
    reason: Option<String>,
    hint: Option<String>,
    address: Option<String>,
}

fn duration(milliseconds: f64) -> Duration {
    Duration::try_from_secs_f64(milliseconds / 1000.0).unwrap_or(Duration::MAX)
}

impl Settings {
    /// Finds all mistakes that need no store, and gives the role.
    pub fn check(&self) -> Result<Role, Error> {
        Timing::new(self.ttl(), self.pulse_ms.map_or(self.ttl() / 20, duration))?;
        if self.shared && self.slots > Some(1) {
            return Err(Error::invalid(
                "a shared claim admits any number of others: leave the slots out",
            ));
        }
        self.with
            .iter()
            .try_for_each(|it| Role::named(it).map(drop))?;
        self.once().and_then(|_| Role::named(&self.role))
    }

    fn ttl(&self) -> Duration {
        self.ttl_ms.map_or(Timing::default().ttl(), duration)
    }

    fn once(&self) -> Result<Option<Once>, Error> {
        let period = self.once_per.as_deref().map(str::parse).transpose()?;
        OnceSettings {
            key: self.once.as_deref(),
            period,
            zone: self.zone.as_deref(),
            offset: self.offset_ms.map(duration),
            attempts: self.attempts,
            on_commit: self.on_commit,
        }
        .once()
    }

    /// A period's key is that of this moment.
    pub fn claim(&self, store: &Store) -> Result<Claim, Error> {
        let text = |it: &Option<String>| it.clone().unwrap_or_default();
        let claim = store
            .claim(&Role::named(&self.role)?)
            .wait_for(self.wait_ms.map_or(Duration::MAX, duration))
            .stop_on(termination())
            .slots(self.slots.unwrap_or(1))
            .priority(self.priority.unwrap_or(0))
            .owner(text(&self.owner))
            .entrypoint(text(&self.entrypoint))
            .reason(text(&self.reason))
            .address(text(&self.address))
            .hint(text(&self.hint));
        let claim = if self.shared { claim.shared() } else { claim };
        let mut claim = if self.supersede {
            claim.supersede()
        } else {
            claim
        };
        for role in &self.with {
            claim = claim.with(&Role::named(role)?);
        }
        for (role, token) in &self.inside {
            claim = claim.inside(&Role::named(role)?, token);
        }
        let claim = match self.pulse_ms {
            Some(pulse) => claim.timing(Timing::new(self.ttl(), duration(pulse))?),
            None => claim.ttl(self.ttl())?,
        };
        Ok(self.once()?.into_iter().fold(claim, Claim::once))
    }
}

/// Runs a call, and [describes](describe) its error or its panic.
pub fn caught<T>(call: impl FnOnce() -> Result<T, Error>) -> Result<T, Value> {
    let result = catching(call).map_err(|message| json!({"code": "panic", "message": message}))?;
    result.map_err(|error| describe(&error))
}

/// The name of an event, and the words that go with it.
pub fn news_of(role: &Role, event: &Event) -> (&'static str, String) {
    match event {
        Event::Unverified(why) => ("unverified", format!("role '{role}' is {why}")),
        Event::Lost(why) => ("lost", why.to_string()),
        Event::Verified => ("verified", format!("role '{role}' is verified again")),
        _ => (
            "stop",
            format!("the holder of role '{role}' was asked to stop"),
        ),
    }
}

/// Its `code`, the `message` without the `advice` that follows that, and perhaps `details`.
pub fn describe(error: &Error) -> Value {
    let (code, details) = match error {
        Error::Held(refusal) => {
            let mut details = json!(refusal);
            details["cause"] = format!("{:?}", refusal.cause).to_lowercase().into();
            ("held", details)
        }
        Error::AlreadyDone { role, key, .. } => ("done", json!({"role": role, "key": key})),
        Error::Lost { role, .. } => ("lost", json!({"role": role})),
        Error::Io { cause, .. } => ("io", json!({"errno": cause.raw_os_error()})),
        Error::Unverified { .. } => ("unverified", Value::Null),
        Error::Unjudgeable { .. } => ("unjudgeable", Value::Null),
        Error::Denied { .. } => ("denied", Value::Null),
        Error::Invalid { .. } => ("invalid", Value::Null),
        Error::Unsupported { .. } => ("unsupported", Value::Null),
        Error::Uncommitted { .. } => ("uncommitted", Value::Null),
        Error::Stopped => ("stopped", Value::Null),
        _ => ("failed", Value::Null),
    };
    let (message, advice) = error.facts_and_advice();
    json!({"code": code, "message": message, "advice": advice, "details": details})
}
