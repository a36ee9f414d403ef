//! The SQL that makes, examines and mends the tables and functions. There is no I/O here.

pub(crate) mod advice;

use postgres_protocol::escape::escape_identifier;

pub(crate) const VERSION: &str = "1";
/// The first half of the key of each advisory lock: "tenu" in ASCII.
pub(crate) const LOCKS: &str = "1952804469";

const ENTRIES: &str = include_str!("entries.sql");
const OPENINGS: &str = include_str!("openings.sql");
/// All but the table of entries. It may run again, and locks a table only to add what that lacks.
const REST: &str = concat!(
    include_str!("fence.sql"),
    "\n",
    include_str!("succeed.sql"),
    "\n",
    include_str!("age.sql"),
    "\n",
    include_str!("rights.sql"),
);
const KEYS: &str = include_str!("keys.sql");
/// One change at a time in a database, so that two spellings cannot both find it empty.
const ALONE: &str = "SELECT pg_catalog.pg_advisory_xact_lock(@locks@, 0);";

/// The schema's name needs no escape in a literal.
fn filled(parts: &[&str], schema: &str) -> String {
    (parts.join("\n"))
        .replace("@openings@", OPENINGS.trim_end())
        .replace("@schema@", &escape_identifier(schema))
        .replace("@name@", schema)
        .replace("@version@", VERSION)
        .replace("@locks@", LOCKS)
}

pub(crate) fn creation(schema: &str) -> String {
    let objections = include_str!("objections.sql");
    filled(&[ALONE, objections, ENTRIES, REST], schema)
}

/// It runs as the table's owner, who would otherwise be left with functions that are another's.
pub(crate) fn mending(schema: &str) -> String {
    const AS_OWNER: &str = "SELECT pg_catalog.set_config('role', pg_catalog.pg_get_userbyid(relowner), true) \
        FROM pg_catalog.pg_class WHERE oid = '@schema@.tenure_entries'::pg_catalog.regclass;";
    filled(&[ALONE, AS_OWNER, KEYS, REST], schema)
}

/// One row for [`Survey::of`], or none without the table.
pub(crate) fn survey(schema: &str) -> String {
    filled(&[include_str!("survey.sql")], schema)
}

/// A row for each grant that opens a table to a public API: the table and the grantee.
pub(crate) fn openings(schema: &str) -> String {
    filled(&[OPENINGS], schema)
}

/// What there is beside the table of entries.
#[derive(Clone, Copy)]
pub(crate) struct Survey {
    pub(crate) has_version: bool,
    pub(crate) can_tell_age: bool,
    has_current_fence: bool,
    pub(crate) may_mend: bool,
}

impl Survey {
    pub(crate) fn of(row: &[Option<String>]) -> Self {
        let is_true = |at: usize| row.get(at).is_some_and(|it| it.as_deref() == Some("t"));
        Self {
            has_version: is_true(0),
            can_tell_age: is_true(1),
            has_current_fence: is_true(2),
            may_mend: is_true(3),
        }
    }

    pub(crate) fn is_up_to_date(self) -> bool {
        self.has_version && self.can_tell_age && self.has_current_fence
    }
}
