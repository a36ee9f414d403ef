//! The tables and functions, and what to tell a user who may not make or use them. There is no I/O here.

use std::io::{self, ErrorKind};

use postgres_protocol::escape::escape_identifier;
use tenure::Error;
use tenure::text::Printable;

use crate::config::Settings;
use crate::failure::Failure;

pub(crate) const VERSION: &str = "1";
/// The first half of the key of each advisory lock: "tenu" in ASCII.
pub(crate) const LOCKS: &str = "1952804469";

fn filled(parts: &[&str], schema: &str) -> String {
    (parts.join("\n"))
        .replace("@schema@", &escape_identifier(schema))
        .replace("@version@", VERSION)
        .replace("@locks@", LOCKS)
}

pub(crate) fn creation(schema: &str) -> String {
    filled(
        &[include_str!("schema.sql"), include_str!("age.sql")],
        schema,
    )
}

/// No row without the table. Otherwise: whether the rest is up to date, and whether this user may mend it.
pub(crate) fn survey(schema: &str) -> String {
    filled(&[include_str!("survey.sql")], schema)
}

/// It runs as the table's owner, who would otherwise be left with functions that are another's.
pub(crate) fn mending(schema: &str) -> String {
    const AS_OWNER: &str = "SELECT pg_catalog.pg_advisory_xact_lock(@locks@, 0), \
        pg_catalog.set_config('role', pg_catalog.pg_get_userbyid(relowner), true) \
        FROM pg_catalog.pg_class WHERE oid = '@schema@.tenure_entries'::pg_catalog.regclass;";
    filled(&[AS_OWNER, include_str!("age.sql")], schema)
}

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

pub(crate) fn may_not_create(settings: &Settings, failure: &Failure) -> Error {
    let advice = format!(
        "{}. Have an administrator run this in that database:\n\n\
         BEGIN;\nCREATE SCHEMA IF NOT EXISTS {};\n\n{}{}\nCOMMIT;",
        Printable(failure),
        escape_identifier(&settings.schema),
        creation(&settings.schema),
        grants(settings).join("\n"),
    );
    // No other kind of error shows a long text whole, and on its lines.
    let cause = io::Error::new(ErrorKind::PermissionDenied, advice);
    Error::io("make tenure's tables in", settings.location.as_ref(), cause)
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
