//! Reads a record that anyone may have written.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::damage::Damage;
use super::ending::Report;
use super::key::MAX_SLOTS;
use super::{Ceiling, FORMAT_VERSION, Liveness, MAX_EPOCH, MAX_RECORD_BYTES, Record};
use crate::record::timing::Timing;

impl Record {
    /// Understands a record, or says why not. Unknown fields are ignored.
    ///
    /// The limits are [`MAX_RECORD_BYTES`] and 127 levels of nesting.
    pub fn decode(bytes: &[u8]) -> Result<Self, Damage> {
        let mut fields = Fields::parse(bytes).map_err(Damage::corrupt)?;
        match fields.take("formatVersion") {
            None => {}
            Some(known) if known.as_u64().is_some_and(|n| n <= FORMAT_VERSION) => {}
            Some(other) => {
                return Err(Damage::untouchable(format!(
                    "it has format version {other} and this tenure reads up to {FORMAT_VERSION}, so upgrade tenure"
                )));
            }
        }
        fields.record().map_err(Damage::corrupt)
    }
}

/// Every claim reads records, so the names are not copied into a map.
struct Fields<'a>(Vec<(Name<'a>, Value)>);

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Visitor<'a> for Fields<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}

impl<'a> Fields<'a> {
    fn parse(bytes: &'a [u8]) -> Result<Self, String> {
        if bytes.len() > MAX_RECORD_BYTES {
            return Err(format!("it is over {} KiB", MAX_RECORD_BYTES / 1024));
        }
        // Some editors put a byte order mark first.
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        if bytes.trim_ascii().is_empty() {
            return Err("it is empty".into());
        }
        let mut parser = serde_json::Deserializer::from_slice(bytes.trim_ascii_end());
        let fields = parser.deserialize_map(Self(Vec::with_capacity(32)));
        match fields.and_then(|it| parser.end().map(|()| it)) {
            Ok(fields) => Ok(fields),
            Err(error) if error.is_data() => Err("it is not a JSON object".into()),
            Err(error) => Err(format!("it is not valid JSON ({error})")),
        }
    }

    /// Of several with one name, the last counts.
    fn take(&mut self, name: &str) -> Option<Value> {
        let field = self.0.iter_mut().rfind(|it| it.0.0 == name)?;
        Some(field.1.take())
    }

    fn record(&mut self) -> Result<Record, String> {
        let started_at: Timestamp = self.required("startedAt")?;
        let last_pulse = self.optional("lastPulse")?.unwrap_or(started_at);
        let released = self.optional("released")?.unwrap_or(false);
        let released_at = self.optional("releasedAt")?.filter(|_| released);
        let epoch = self.optional("epoch")?.unwrap_or(0);
        if epoch > MAX_EPOCH {
            return Err(format!("its epoch is above {MAX_EPOCH}"));
        }
        let epoch_floor = self.optional("epochFloor").unwrap_or_default().unwrap_or(0);
        let is_synced = self.optional("floorSynced").unwrap_or_default();
        Ok(Record {
            token: self.required("ownerToken")?,
            role: self.optional("profile")?.unwrap_or_default(),
            owner: self.optional("owner")?.unwrap_or_default(),
            pid: self.required("pid")?,
            host: self.optional("host")?,
            entrypoint: self.optional("entrypoint")?,
            hint: self.optional("hint")?,
            reason: self.optional("reason")?,
            address: self.optional("address").unwrap_or_default(),
            key: self.optional("key").unwrap_or_default(),
            within: self.optional("within").unwrap_or_default(),
            ticket: self.optional("ticket").unwrap_or_default(),
            // A bound that cannot be understood admits nobody else.
            bound: (self.optional("slots").unwrap_or(Some(1))).map(|it| it.clamp(1, MAX_SLOTS)),
            shared: self.flag("shared"),
            is_turn: self.flag("turn"),
            epoch,
            epoch_floor,
            ceiling: is_synced.map(|is_synced| Ceiling {
                epoch: epoch_floor,
                is_synced,
            }),
            beat: self.optional("beat")?.unwrap_or(0),
            started_at,
            last_pulse: released_at.unwrap_or(last_pulse),
            released,
            // A later version may know further endings, which must not make the record unjudgeable.
            report: Report {
                mark: self.optional("outcome").unwrap_or_default(),
                exit_code: self.optional("exitCode").unwrap_or_default(),
                cause: self.optional("cause").unwrap_or_default(),
                previous: self.optional("after").unwrap_or_default(),
            },
            supervised: self.flag("supervised"),
            liveness: self.liveness()?,
            witness: self.optional("witness")?,
            process: self.optional("process")?,
        })
    }

    fn liveness(&mut self) -> Result<Liveness, String> {
        match self.optional::<String>("liveness")?.as_deref() {
            None | Some("pulse") => {}
            Some("process") => return Ok(Liveness::Process),
            Some(other) => return Err(format!("its liveness \"{other}\" is unknown")),
        }
        let ttl = self.optional("ttlMs")?.map(Duration::from_millis);
        let ttl = ttl.unwrap_or(Timing::default().ttl());
        let pulse = self.optional("pulseMs")?.map(Duration::from_millis);
        Timing::checked(ttl, pulse).map(Liveness::Pulse)
    }

    fn flag(&mut self, name: &str) -> bool {
        self.optional(name) == Ok(Some(true))
    }

    fn optional<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>, String> {
        let value = self.take(name).unwrap_or(Value::Null);
        serde_json::from_value(value).map_err(|error| format!("its {name} is wrong ({error})"))
    }

    fn required<T: DeserializeOwned>(&mut self, name: &str) -> Result<T, String> {
        self.optional(name)?
            .ok_or_else(|| format!("it has no {name}"))
    }
}
