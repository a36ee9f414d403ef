//! The file that says which tenure has authority.

use std::collections::HashMap;
use std::path::Path;

use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::posting::{self, Kind};
use crate::error::Error;
use crate::lease::fence::Fence;

const SCHEMA_VERSION: u32 = 1;

/// Neo.mjs's receipt, which ours may succeed, has these two fields too.
const RECEIPT: Kind = Kind {
    name: "a receipt",
    recognises: |content| match serde_json::from_reader::<_, HashMap<String, IgnoredAny>>(content) {
        Ok(fields) => Ok(fields.is_empty()
            || (fields.contains_key("schemaVersion") && fields.contains_key("role"))),
        Err(error) if error.is_io() => Err(error.into()),
        Err(_) => Ok(false),
    },
};

/// Finds a wrong path for [`write()`] before the claim. This changes nothing.
///
/// ```
/// # let directory = tempfile::tempdir()?;
/// let settings = directory.path().join("settings.json");
/// std::fs::write(&settings, r#"{"port": 8080}"#)?;
/// assert!(tenure::internals::check_receipt_path(&settings).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// [`Error::Invalid`] if the file holds anything but white space, `{}` or a JSON object with
/// `schemaVersion` and `role`, and [`Error::Io`] if it cannot be read.
pub fn check_path(path: impl AsRef<Path>) -> Result<(), Error> {
    RECEIPT.may_replace(path.as_ref())
}

/// Writes a receipt: a JSON file that tells other programs which tenure has authority.
///
/// It has `schemaVersion`, `role`, `owner`, `epoch` and `writtenAt`, and the fields of `fields`, which
/// is a struct, a map or `()`. On the store's mount this is a [fenced write](Fence::write). Elsewhere
/// it follows a check, and never replaces what a successor has written.
///
/// ```
/// # use tenure::{Role, Store};
/// # let directory = tempfile::tempdir()?;
/// # let (store, path) = (Store::directory(&directory)?, directory.path().join("api.json"));
/// let lease = store.claim(&Role::new("api")?).acquire()?;
/// tenure::internals::write_receipt(&lease.fence(), &path, serde_json::json!({"port": 8080}))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// Those of [`check_path`] and of [`Fence::write`], and
/// [`Error::Invalid`] if `fields` has one of the five names.
pub fn write(fence: &Fence, path: impl AsRef<Path>, fields: impl Serialize) -> Result<(), Error> {
    let path = path.as_ref();
    check_path(path)?;
    let mut receipt = serde_json::to_value(fields)
        .and_then(serde_json::from_value::<Option<Map<_, _>>>)
        .map_err(|why| Error::invalid(format!("a receipt's fields are a struct or a map: {why}")))?
        .unwrap_or_default();
    let own_fields: [(&str, Value); 5] = [
        ("schemaVersion", SCHEMA_VERSION.into()),
        ("role", fence.role().as_str().into()),
        ("owner", fence.owner().into()),
        ("epoch", fence.epoch().into()),
        ("writtenAt", format!("{:.3}", fence.clock().wall()).into()),
    ];
    for (name, value) in own_fields {
        if receipt.insert(name.into(), value).is_some() {
            let why = format!("a receipt has its own field \"{name}\": rename yours");
            return Err(Error::invalid(why));
        }
    }
    posting::post(fence, path, &format!("{:#}\n", Value::Object(receipt)))
}
