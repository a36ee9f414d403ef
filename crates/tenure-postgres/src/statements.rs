//! The SQL of each request. There is no I/O here.
//!
//! A write is conditional on the whole value, which never repeats. A counter would, after a restore.

use std::time::Duration;

use postgres_protocol::escape::{escape_identifier, escape_literal};
use serde_json::Value;
use tenure::internals::{Part, Stem};

use crate::schema::LOCKS;

pub(crate) const CHANNEL: &str = "tenure";

/// The key that a notification is about, if it is one of this schema's.
pub(crate) fn changed_key<'a>(schema: &str, payload: &'a str) -> Option<&'a str> {
    payload.strip_prefix(schema)?.strip_prefix(' ')
}

/// A stricter level, which a database may have as its default, would turn a lost race into an error.
pub(crate) fn transaction(lock_timeout: Duration, statements: &str) -> String {
    format!(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {}; {statements}",
        lock_timeout.as_millis().max(1)
    )
}

/// It overrides a setting that would lose the write in a crash, and keeps a stricter one.
const DURABLY: &str = "SELECT WHERE pg_catalog.current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') \
    AND pg_catalog.set_config('synchronous_commit', 'on', true) IS NULL;";
const HURRIEDLY: &str = "SET LOCAL synchronous_commit = off;";

pub(crate) struct Statements {
    schema: String,
    quoted: String,
}

impl Statements {
    pub(crate) fn new(schema: &str) -> Self {
        Self {
            schema: schema.into(),
            quoted: escape_identifier(schema),
        }
    }

    pub(crate) fn get(&self, key: &str) -> String {
        self.select(&format!("key = {}", escape_literal(key)))
    }

    pub(crate) fn list(&self, prefix: &str) -> String {
        let (first, beyond) = (
            escape_literal(prefix),
            escape_literal(&format!("{prefix}\x7f")),
        );
        self.select(&format!("key >= {first} AND key < {beyond}"))
    }

    /// At least one row of: whether this is a replica, the schema's version, a key and its value.
    /// Behind a pooler, any request may reach another server than the last.
    fn select(&self, condition: &str) -> String {
        format!(
            "SELECT pg_catalog.pg_is_in_recovery(), {0}.tenure_schema_version(), key, value \
             FROM (SELECT) one LEFT JOIN {0}.tenure_entries ON {condition}",
            self.quoted
        )
    }

    /// It gives the milliseconds for which the key has had this value, or else null or no row.
    pub(crate) fn age(&self, key: &str, value: &str) -> String {
        let (schema, key, value) = (&self.quoted, escape_literal(key), escape_literal(value));
        format!(
            "SELECT {schema}.tenure_age({key}, {value}) WHERE NOT pg_catalog.pg_is_in_recovery()"
        )
    }

    /// It gives a row with the key if it wrote.
    pub(crate) fn put(&self, key: &str, value: &str, old: Option<&str>, is_pulse: bool) -> String {
        let (schema, tenure) = (&self.quoted, tenure_in(key, value));
        let [role, token] = match &tenure {
            Some(tenure) => [&tenure.role, &tenure.token].map(|it| escape_literal(it)),
            None => ["NULL", "NULL"].map(String::from),
        };
        let (name, value) = (escape_literal(key), escape_literal(value));
        let write = match old.map(escape_literal) {
            None => format!(
                "INSERT INTO {schema}.tenure_entries (key, value, role, token) \
                 VALUES ({name}, {value}, {role}, {token}) ON CONFLICT DO NOTHING"
            ),
            Some(old) => format!(
                "UPDATE {schema}.tenure_entries SET value = {value}, role = {role}, token = {token} \
                 WHERE key = {name} AND value = {old}"
            ),
        };
        let ended = old.and_then(|old| tenure_in(key, old));
        self.write(
            key,
            &write,
            ended.filter(|it| Some(it) != tenure.as_ref()),
            !is_pulse,
        )
    }

    /// It gives a row with the key if it removed it.
    pub(crate) fn remove(&self, key: &str, old: &str) -> String {
        let (schema, name, value) = (&self.quoted, escape_literal(key), escape_literal(old));
        let write =
            format!("DELETE FROM {schema}.tenure_entries WHERE key = {name} AND value = {value}");
        self.write(key, &write, tenure_in(key, old), true)
    }

    fn write(&self, key: &str, write: &str, ended: Option<Tenure>, notifies: bool) -> String {
        // A standby whose ticket is lost writes another. A lost pulse would bring a takeover forward.
        let commit = match Stem::split(key) {
            Some((_, Part::Queue)) => HURRIEDLY,
            _ => DURABLY,
        };
        let behind_fences = ended.map_or_else(String::new, |it| {
            let token = escape_literal(&it.token);
            format!(
                "SELECT pg_catalog.pg_advisory_xact_lock({LOCKS}, pg_catalog.hashtext({token}));"
            )
        });
        let payload = escape_literal(&format!("{} {key}", self.schema));
        let notify = match notifies {
            true => format!(", pg_catalog.pg_notify('{CHANNEL}', {payload})"),
            false => String::new(),
        };
        format!("{commit} {behind_fences} {write} RETURNING key{notify}")
    }
}

#[derive(PartialEq)]
struct Tenure {
    role: String,
    token: String,
}

/// The tenure that this entry is the record of, unless it is over or the entry is something else.
fn tenure_in(key: &str, value: &str) -> Option<Tenure> {
    let (_, Part::Record(_)) = Stem::split(key)? else {
        return None;
    };
    let fields: Value = serde_json::from_str(value).ok()?;
    let text = |name| {
        fields[name]
            .as_str()
            .filter(|it| !it.contains('\0'))
            .map(str::to_owned)
    };
    let (role, token) = (text("profile")?, text("ownerToken")?);
    (fields["released"] != true).then_some(Tenure { role, token })
}
