//! Arguments that are paths.

use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};

pub fn parser() -> impl TypedValueParser<Value = PathBuf> {
    OsStringValueParser::new().map(tenure_stores::path_as_meant)
}
