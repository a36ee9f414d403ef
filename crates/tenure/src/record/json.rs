//! How times and the parts beside a record are written as JSON.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::damage::Damage;

const FORMAT_VERSION: u64 = 1;

/// A longer part cannot be understood. Kubernetes holds no more than 256 KiB.
pub const MAX_DOCUMENT_BYTES: usize = 240 * 1024;

/// What a store writes over a byte that it erases.
pub(crate) const ERASED: u8 = b'-';

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Versioned<T> {
    format_version: u64,
    /// Some stores tell versions apart by their bytes, so no two may have the same.
    #[serde(default)]
    nonce: String,
    #[serde(flatten)]
    body: T,
}

pub(crate) fn encode(body: &impl Serialize, nonce: String) -> Vec<u8> {
    let document = Versioned {
        format_version: FORMAT_VERSION,
        nonce,
        body,
    };
    let mut bytes = serde_json::to_vec(&document).unwrap_or_default();
    bytes.push(b'\n');
    bytes
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Damage> {
    #[derive(Deserialize)]
    struct Nothing {}
    let invalid = |error| Damage::corrupt(format!("it is not valid ({error})"));
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let Versioned::<Nothing> { format_version, .. } =
        serde_json::from_slice(bytes).map_err(invalid)?;
    if format_version > FORMAT_VERSION {
        return Err(Damage::untouchable(format!(
            "it has format version {format_version} and this tenure reads up to {FORMAT_VERSION}, so upgrade tenure"
        )));
    }
    serde_json::from_slice(bytes).map_err(invalid)
}

pub(crate) fn millis(span: std::time::Duration) -> u64 {
    u64::try_from(span.as_millis()).unwrap_or(u64::MAX)
}

/// A time as ISO 8601, in UTC, to the millisecond.
pub(crate) mod time {
    use std::time::SystemTime;

    use jiff::Timestamp;
    use serde::{Deserialize, Deserializer, Serializer};

    pub(crate) fn serialize<S: Serializer>(time: &SystemTime, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&format_args!(
            "{:.3}",
            Timestamp::try_from(*time).unwrap_or_default()
        ))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<SystemTime, D::Error> {
        Timestamp::deserialize(from).map(crate::sys::clock::system_time)
    }
}

/// The same, or null.
pub(crate) mod optional_time {
    use std::time::SystemTime;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Deserialize, Serialize)]
    struct Time(#[serde(with = "super::time")] SystemTime);

    pub(crate) fn serialize<S: Serializer>(
        time: &Option<SystemTime>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        time.map(Time).serialize(to)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<SystemTime>, D::Error> {
        Ok(Option::<Time>::deserialize(from)?.map(|time| time.0))
    }
}

/// A duration as whole milliseconds, or null.
pub(crate) mod optional_millis {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(crate) fn serialize<S: Serializer>(
        span: &Option<Duration>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        span.map(super::millis).serialize(to)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<Duration>, D::Error> {
        Ok(Option::deserialize(from)?.map(Duration::from_millis))
    }
}
