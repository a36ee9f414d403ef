//! The SQL of each request. There is no I/O here.
//!
//! A write is conditional on the whole value, which never repeats. A counter would, after a restore.

use std::time::Duration;

use postgres_protocol::escape::{escape_identifier, escape_literal};
use serde_json::Value;
use tenure::conditional::Put;
use tenure::internals::{Part, Stem};

use crate::batch::Request;
use crate::schema::{LOCKS, VERSION};

pub(crate) const CHANNEL: &str = "tenure";
/// The rows of one page of a listing. All the parts of a role fit, so they are read at one moment.
pub(crate) const PAGE: usize = 2000;
/// A listing leaves out longer values, which keeps a page within the limit of an answer.
const MAX_LISTED_BYTES: usize = 4096;

/// A notification holds up to 8000 bytes.
const MAX_REMOVED_BYTES: usize = 7000;
/// A longer value is compared by its hash.
const MAX_COMPARED_BYTES: usize = 2048;

/// It gives one row, which says whether three quarters of the connections are taken that the server,
/// the user or the database may have.
pub(crate) const IS_CROWDED: &str = "SELECT 0.75 <= GREATEST(\
    pg_catalog.count(*) / pg_catalog.current_setting('max_connections')::numeric, \
    pg_catalog.count(*) FILTER (WHERE usename = session_user) \
        / (SELECT NULLIF(rolconnlimit, 0)::numeric FROM pg_catalog.pg_roles WHERE rolname = session_user), \
    pg_catalog.count(*) FILTER (WHERE datname = pg_catalog.current_database()) \
        / (SELECT NULLIF(datconnlimit, 0)::numeric FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database())) \
    FROM pg_catalog.pg_stat_activity WHERE datid IS NOT NULL";

/// The key that a notification is about, if it is one of this schema's, and the tickets that have left it.
pub(crate) fn change_in<'a>(schema: &str, payload: &'a str) -> Option<(&'a str, Option<&'a str>)> {
    let change = payload.strip_prefix(schema)?.strip_prefix(' ')?;
    Some(
        change
            .split_once(' ')
            .map_or((change, None), |(key, removed)| (key, Some(removed))),
    )
}

/// The statements that begin one. A stricter level, which a database may have as its default, would
/// turn a lost race into an error.
pub(crate) fn transaction(lock_timeout: Duration) -> [String; 2] {
    [
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED".into(),
        format!(
            "SET LOCAL lock_timeout = {}",
            lock_timeout.as_millis().max(1)
        ),
    ]
}

pub(crate) fn in_transaction(lock_timeout: Duration, statements: &str) -> String {
    format!("{}; {statements}", transaction(lock_timeout).join("; "))
}

/// It overrides a setting that would lose the write in a crash, and keeps a stricter one.
pub(crate) const DURABLY: &str = "SELECT WHERE pg_catalog.current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') \
    AND pg_catalog.set_config('synchronous_commit', 'on', true) IS NULL";
pub(crate) const HURRIEDLY: &str = "SET LOCAL synchronous_commit = off";

/// The condition that a row has this value.
fn holds(value: &str) -> String {
    if value.len() <= MAX_COMPARED_BYTES {
        return format!("value = {}", escape_literal(value));
    }
    let hash = hex::encode(ring::digest::digest(
        &ring::digest::SHA256,
        value.as_bytes(),
    ));
    format!(
        "pg_catalog.sha256(pg_catalog.convert_to(value, 'UTF8')) = pg_catalog.decode('{hash}', 'hex')"
    )
}

/// The same JSON for a database of any encoding. Beyond ASCII, JSON has characters only in its strings.
pub(crate) fn in_ascii(json: &str) -> String {
    let mut ascii = String::with_capacity(json.len());
    for unit in json.encode_utf16() {
        match u8::try_from(unit).ok().filter(u8::is_ascii) {
            Some(byte) => ascii.push(byte.into()),
            None => ascii += &format!("\\u{unit:04x}"),
        }
    }
    ascii
}

/// What a put does beside its write.
#[derive(Clone, Copy)]
pub(crate) enum Beside<'a> {
    Nothing,
    /// It needs there to be no pause and no ticket, and reads the pause again after its commit.
    Unless {
        pause: &'a str,
        queue: Option<&'a str>,
    },
    /// Its row has the new length of that key's value as the second column.
    Append {
        key: &'a str,
        line: &'a str,
    },
}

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
        let (schema, key) = (&self.quoted, escape_literal(key));
        self.select(&format!(
            "SELECT key, value FROM {schema}.tenure_entries WHERE key = {key}"
        ))
    }

    /// The page that follows the key `after`, of one role or of all. Only records come with their values.
    pub(crate) fn list(&self, role: &str, after: &str) -> String {
        let page = |condition: &str| {
            format!(
                "(SELECT key, CASE WHEN (key NOT LIKE '%.%' OR key LIKE '%.slot-%') \
                 AND pg_catalog.octet_length(value) <= {MAX_LISTED_BYTES} THEN value END AS value \
                 FROM {}.tenure_entries WHERE key > {} {condition} ORDER BY key LIMIT {PAGE})",
                self.quoted,
                escape_literal(after),
            )
        };
        if role.is_empty() {
            return self.select(&page(""));
        }
        // In the order of keys, `ROLE-1` comes between `ROLE` and `ROLE.PART`.
        let [name, first, beyond] = ["", ".", "/"].map(|it| escape_literal(&format!("{role}{it}")));
        self.select(&format!(
            "{} UNION ALL {}",
            page(&format!("AND key = {name}")),
            page(&format!("AND key >= {first} AND key < {beyond}"))
        ))
    }

    /// At least one row of: whether this is a replica, the schema's version, a key and its value.
    /// Behind a pooler, any request may reach another server than the last.
    fn select(&self, entries: &str) -> String {
        format!(
            "SELECT pg_catalog.pg_is_in_recovery(), {}, key, value \
             FROM (SELECT) one LEFT JOIN ({entries}) entries ON true ORDER BY key",
            self.version()
        )
    }

    fn version(&self) -> String {
        format!("{}.tenure_schema_version()", self.quoted)
    }

    /// A read for tables that have lost their functions.
    pub(crate) fn without_functions(&self, read: &str) -> String {
        read.replacen(&self.version(), VERSION, 1)
    }

    pub(crate) fn success_function(&self) -> String {
        format!("{}.tenure_succeed", self.quoted)
    }

    pub(crate) fn fence(&self, role: &str, token: &str) -> String {
        let (role, token) = (escape_literal(role), escape_literal(token));
        format!("SELECT {}.tenure_fence({role}, {token})", self.quoted)
    }

    /// It gives the milliseconds for which the key has had this value, or else null or no row.
    pub(crate) fn age(&self, key: &str, value: &str) -> String {
        let (schema, key, value) = (&self.quoted, escape_literal(key), escape_literal(value));
        format!(
            "SELECT {schema}.tenure_age({key}, {value}) WHERE NOT pg_catalog.pg_is_in_recovery()"
        )
    }

    /// It gives a row with the key if it wrote. `spell` gives the role's name as the database can hold it.
    pub(crate) fn put(
        &self,
        put: &Put<'_>,
        (value, old): (&str, Option<&str>),
        spell: fn(&str) -> String,
        beside: Beside<'_>,
    ) -> Request {
        let key = put.key;
        let (schema, tenure) = (&self.quoted, tenure_in(key, value));
        let [role, token] = match &tenure {
            Some(tenure) => [&spell(&tenure.role), &tenure.token].map(|it| escape_literal(it)),
            None => ["NULL", "NULL"].map(String::from),
        };
        let earlier = old.and_then(|old| tenure_in(key, old));
        let goes_on = tenure.is_some() && earlier == tenure;
        let (name, value) = (escape_literal(key), escape_literal(value));
        let is_allowed = match beside {
            Beside::Unless { pause, queue } => {
                let (pause, queue) = (
                    escape_literal(pause),
                    queue.map_or("NULL".into(), escape_literal),
                );
                format!(
                    r#"NOT EXISTS (SELECT FROM {schema}.tenure_entries WHERE key IN ({pause}, {queue}) AND (key = {pause} OR value NOT LIKE '%"tickets":{{}}%'))"#
                )
            }
            _ => "true".into(),
        };
        let write = match old.map(holds) {
            None => format!(
                "INSERT INTO {schema}.tenure_entries (key, value, role, token) \
                 SELECT {name}, {value}, {role}, {token} WHERE {is_allowed} ON CONFLICT (key) DO NOTHING"
            ),
            Some(old) => format!(
                "UPDATE {schema}.tenure_entries SET value = {value}, role = {}, token = {token} \
                 WHERE key = {name} AND {old} AND {is_allowed}",
                if goes_on { "role" } else { &role }
            ),
        };
        let removed = put.removed.filter(|it| it.len() <= MAX_REMOVED_BYTES);
        let change = removed.map_or_else(|| key.into(), |it| format!("{key} {it}"));
        let mut request = self.write(
            key,
            &write,
            earlier.filter(|_| !goes_on),
            Some(&*change).filter(|_| !put.is_pulse),
        );
        match (beside, request.writes.last_mut()) {
            // The condition cannot see a pause that is committed while the write is under way.
            (Beside::Unless { pause, .. }, _) => request.read = Some(self.get(pause)),
            (Beside::Append { key, line }, Some(write)) => {
                let (key, line) = (escape_literal(key), escape_literal(line));
                *write = format!(
                    "WITH written AS ({write}) INSERT INTO {schema}.tenure_entries AS past (key, value) \
                     SELECT {key}, {line} FROM written ON CONFLICT (key) DO UPDATE SET value = past.value || excluded.value \
                     RETURNING {name}, pg_catalog.octet_length(value)"
                );
            }
            _ => {}
        }
        request
    }

    /// It gives a row with the key if it removed it.
    pub(crate) fn remove(&self, key: &str, old: &str) -> Request {
        let (schema, name) = (&self.quoted, escape_literal(key));
        let write = format!(
            "DELETE FROM {schema}.tenure_entries WHERE key = {name} AND {}",
            holds(old)
        );
        self.write(key, &write, tenure_in(key, old), Some(key))
    }

    fn write(
        &self,
        key: &str,
        write: &str,
        ended: Option<CurrentHolder>,
        change: Option<&str>,
    ) -> Request {
        let behind_fences = ended.map(|it| {
            let token = escape_literal(&it.token);
            format!(
                "SELECT pg_catalog.pg_advisory_xact_lock({LOCKS}, pg_catalog.hashtext({token}))"
            )
        });
        let notify = change.map_or_else(String::new, |it| {
            let payload = escape_literal(&format!("{} {it}", self.schema));
            format!(", pg_catalog.pg_notify('{CHANNEL}', {payload})")
        });
        Request {
            key: key.into(),
            writes: Vec::from_iter(
                behind_fences
                    .into_iter()
                    .chain([format!("{write} RETURNING key{notify}")]),
            ),
            read: None,
            // A standby whose ticket is lost writes another. A lost pulse would bring a takeover forward.
            is_hurried: matches!(Stem::split(key), Some((_, Part::Queue))),
        }
    }
}

#[derive(PartialEq)]
struct CurrentHolder {
    role: String,
    token: String,
}

/// The tenure that this entry is the record of, unless it is over or the entry is something else.
fn tenure_in(key: &str, value: &str) -> Option<CurrentHolder> {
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
    (fields["released"] != true).then_some(CurrentHolder { role, token })
}
