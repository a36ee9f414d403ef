//! Reads YAML and JSON as Go's programs do, for which an empty field is one that is not set. No I/O.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

/// The fields that are true or false. All others that hold one value hold text.
const FLAGS: [&str; 3] = [
    "insecure-skip-tls-verify",
    "disable-compression",
    "provideClusterInfo",
];

/// The documents of a file. No error is told, since it would quote the file, secrets and all.
pub(crate) fn documents(content: &[u8]) -> Option<Vec<Value>> {
    let (text, ..) = encoding_rs::UTF_8.decode(content);
    let mut options = serde_saphyr::Options::default();
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    options.with_snippet = false;
    serde_saphyr::from_multiple_with_options(&text, options).ok()
}

/// A part of a document, as the type that it should have.
pub(crate) fn typed<T: DeserializeOwned>(part: &Value) -> Option<T> {
    serde_json::from_value(tidied(part)).ok()
}

fn tidied(value: &Value) -> Value {
    let field = |(name, value): (&String, &Value)| {
        let value = tidied(value);
        let is_unset = value == "" || value.as_object().is_some_and(|it| it.is_empty());
        let flag = value.as_str().filter(|_| FLAGS.contains(&&**name));
        let flag = flag.and_then(|it| serde_saphyr::from_str::<bool>(it).ok());
        // They may hold anything, and nothing in them is for tenure.
        (!is_unset && name != "extensions").then(|| (name.clone(), flag.map_or(value, Value::Bool)))
    };
    match value {
        Value::Object(fields) => Value::Object(fields.iter().filter_map(field).collect()),
        Value::Array(items) => items.iter().map(tidied).collect(),
        Value::Null => "".into(),
        Value::String(_) => value.clone(),
        Value::Bool(_) | Value::Number(_) => value.to_string().into(),
    }
}
