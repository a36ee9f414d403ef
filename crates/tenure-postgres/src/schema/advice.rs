//! What to tell a user whose tables cannot be made, used or trusted. There is no I/O here.

use std::fmt::Display;
use std::io;

use postgres_protocol::escape::escape_identifier;
use tenure::Error;
use tenure::text::Printable;

use super::{ENTRIES, KEYS, REST, VERSION, filled};
use crate::config::Settings;
use crate::failure::Failure;

const MAKE: &str = "make tenure's tables in";

fn grants(settings: &Settings) -> [String; 2] {
    let (schema, user) = (
        escape_identifier(&settings.schema),
        escape_identifier(&settings.user),
    );
    let user = Printable(user);
    [
        format!("GRANT USAGE ON SCHEMA {schema} TO {user};"),
        format!("GRANT SELECT, INSERT, UPDATE, DELETE ON {schema}.tenure_entries TO {user};"),
    ]
}

fn creation(settings: &Settings) -> String {
    let objects = filled(&[ENTRIES, REST], &settings.schema);
    let grants = grants(settings).join("\n");
    format!("BEGIN;\n{objects}\n{grants}\nCOMMIT;")
}

/// No other kind of error shows a long text whole, and on its lines.
fn with_sql(action: &'static str, settings: &Settings, advice: String) -> Error {
    let cause = io::Error::new(io::ErrorKind::PermissionDenied, advice);
    Error::io(action, settings.location.as_ref(), cause)
}

pub(crate) fn may_not_create(settings: &Settings, failure: &Failure) -> Error {
    let (why, sql) = (Printable(failure), creation(settings));
    let advice = format!("{why}. Have an administrator run this in that database:\n\n{sql}");
    with_sql(MAKE, settings, advice)
}

pub(crate) fn would_be_published(settings: &Settings, publications: &Failure) -> Error {
    let advice = format!(
        "the publication {} would take in the new table, and a subscriber that lacks it would stop. \
         Have an administrator run this:\n\n\
         -- First, in the database of each subscriber:\n{}\n\
         -- Then, in the database that publishes:\n{}",
        Printable(publications),
        filled(&[ENTRIES], &settings.schema),
        creation(settings),
    );
    with_sql(MAKE, settings, advice)
}

pub(crate) fn would_be_a_second_store(settings: &Settings, schemas: &Failure) -> Error {
    let on_purpose = match &*settings.schema {
        "public" => "create a schema for it, and name that".into(),
        schema => format!("first run CREATE SCHEMA {};", escape_identifier(schema)),
    };
    Error::denied(format!(
        "{} would be a second store in its database, which has one in the schema {schemas}. \
         Name that with schema= in the URL. To have a second store on purpose, {on_purpose}",
        settings.location
    ))
}

pub(crate) fn needs_mending(settings: &Settings, fault: impl Display) -> Error {
    let (fault, sql) = (Printable(fault), filled(&[KEYS, REST], &settings.schema));
    let advice = format!(
        "{fault}. Have their owner or an administrator run this in that database:\n\nBEGIN;\n{sql}COMMIT;"
    );
    with_sql("rely on tenure's tables in", settings, advice)
}

pub(crate) fn may_not_use(settings: &Settings, failure: &Failure) -> Error {
    Error::denied(format!(
        "{}: {failure}. Have an administrator run this in that database: {}",
        settings.location,
        grants(settings).join(" ")
    ))
}

pub(crate) fn other_version(settings: &Settings, found: &str) -> Error {
    Error::unsupported(format!(
        "the tables in {} have schema version {found} and this tenure knows version {VERSION}, so upgrade tenure",
        settings.location
    ))
}
