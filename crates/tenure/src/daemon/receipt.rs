//! The file that says which tenure has authority.

use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value};

use super::posting;
use crate::error::Error;
use crate::lease::fence::Fence;

const SCHEMA_VERSION: u32 = 1;

/// Writes a receipt with the caller's `fields` beside the tenure's.
pub fn write(fence: &Fence, path: &Path, fields: impl Serialize) -> Result<(), Error> {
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
