//! A table of keys and values, as a conditional store.

mod upkeep;

use std::ffi::OsString;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};
use std::{fmt, process, thread};

use tenure::conditional::{ConditionalStore, Entry, Put};
use tenure::internals::Stem;
use tenure::{Error, Role};

use crate::config::{HANDED_ON, Settings};
use crate::failure::{Failure, code};
use crate::listener::Listener;
use crate::schema::{self, advice};
use crate::shared_connection::{Kind, SharedConnection};
use crate::statements::{PAGE, Statements, in_ascii, transaction};
use crate::wire::{Row, Servers};

/// For the calls that are given no limit.
const PATIENCE: Duration = Duration::from_secs(10);
/// Behind a pooler this is all that wakes a standby. It is the same without one, because standbys
/// that poll faster would take the slower for dead.
const POLL: Duration = Duration::from_millis(500);
/// A wait for a lock is cut into turns, between which other roles can use the connection.
const FIRST_LOCK_WAIT: Duration = Duration::from_millis(100);
const LONGEST_LOCK_WAIT: Duration = Duration::from_millis(400);
const BETWEEN_LOCK_WAITS: Duration = Duration::from_millis(20);
const MAX_LISTED_KEYS: usize = 1_000_000;
/// The rest of a listing comes without values, which are then read one by one.
const MAX_LISTED_BYTES: usize = 64 << 20;

pub(crate) struct Postgres(Arc<Client>);

struct Client {
    servers: Arc<Servers>,
    statements: Statements,
    connection: SharedConnection,
    listener: Arc<Listener>,
    /// Whether the schema has been found up to date, or beyond this user's rights to mend.
    is_surveyed: AtomicBool,
    pid: u32,
}

impl Postgres {
    pub(crate) fn new(settings: Settings) -> Self {
        static OPEN: Mutex<Vec<Weak<Client>>> = Mutex::new(Vec::new());
        // A fork may have left the list locked for good. The client is then not shared.
        let pause = || thread::sleep(Duration::from_millis(1));
        let mut listed = (0..250).find_map(|_| OPEN.try_lock().inspect_err(|_| pause()).ok());
        let mut unlisted = Vec::new();
        let open = listed.as_deref_mut().unwrap_or(&mut unlisted);
        open.retain(|it| it.strong_count() > 0);
        let is_same = |it: &Arc<Client>| it.pid == process::id() && it.servers.settings == settings;
        if let Some(client) = open.iter().filter_map(Weak::upgrade).find(is_same) {
            return Self(client);
        }
        let servers = Arc::new(Servers::new(settings));
        let client = Arc::new(Client {
            statements: Statements::new(&servers.settings.schema),
            connection: SharedConnection::new(servers.clone()),
            listener: Listener::new(servers.clone()),
            is_surveyed: AtomicBool::new(false),
            pid: process::id(),
            servers,
        });
        open.push(Arc::downgrade(&client));
        Self(client)
    }

    fn settings(&self) -> &Settings {
        &self.0.servers.settings
    }

    /// A write is repeated only after the server has said that it rolled it back.
    fn run(&self, statements: &str, kind: Kind, deadline: Instant) -> Result<Vec<Row>, Failure> {
        let left = || deadline.saturating_duration_since(Instant::now());
        let mut lock_wait = FIRST_LOCK_WAIT;
        loop {
            let sql = transaction(lock_wait.min(left() / 2), statements);
            match self.0.connection.query(&sql, kind, deadline) {
                Err(it) if it.has_code(code::LOCK_TIMEOUT) || it.has_code(code::DEADLOCK) => {}
                Err(Failure::Broken(_)) if lock_wait > FIRST_LOCK_WAIT && left().is_zero() => {}
                answer => return answer,
            }
            if left() < FIRST_LOCK_WAIT {
                return Err(Failure::Outage(
                    "another transaction has the record locked, such as a fenced one that is still \
                     committing: see pg_stat_activity and pg_prepared_xacts"
                        .into(),
                ));
            }
            thread::sleep(BETWEEN_LOCK_WAITS);
            lock_wait = LONGEST_LOCK_WAIT.min(lock_wait * 2);
        }
    }

    /// A store whose table has not been made yet is empty.
    fn read(&self, sql: &str, limit: Duration) -> Result<Vec<(String, Option<Entry>)>, Error> {
        let deadline = Instant::now() + limit;
        let rows = match self.run(sql, Kind::Read, deadline) {
            Err(failure) if failure.has_code(code::NO_TABLE) => Ok(Vec::new()),
            // The first write mends that, or says how to.
            Err(failure) if failure.has_code(code::NO_FUNCTION) => self.run(
                &self.0.statements.without_functions(sql),
                Kind::Read,
                deadline,
            ),
            answer => answer,
        };
        let mut entries = Vec::new();
        for row in rows.map_err(|it| self.error(it))? {
            let Ok([Some(is_replica), Some(version), key, value]) = <[_; 4]>::try_from(row) else {
                return Err(self.error(Failure::not_understood()));
            };
            if is_replica != "f" {
                self.0.connection.close();
                return Err(self.error(Failure::read_only()));
            }
            if version != schema::VERSION {
                return Err(advice::other_version(self.settings(), &version));
            }
            entries.extend(key.map(|key| (key, value.map(|it| Entry::new(it, "")))));
        }
        Ok(entries)
    }

    fn error(&self, failure: Failure) -> Error {
        match failure.code() {
            // At a login, this code is about the right to connect.
            Some(code::NO_PRIVILEGE) if !failure.to_string().contains("database") => {
                advice::may_not_use(self.settings(), &failure)
            }
            Some(code::NO_INDEX) => advice::needs_mending(self.settings(), "they lack their keys"),
            _ => failure.into_error(self.location()),
        }
    }
}

fn has_written(rows: &[Row], key: &str) -> bool {
    let first_column = rows.last().and_then(|row| row.first()?.as_deref());
    first_column == Some(key)
}

fn text(value: &[u8]) -> Result<&str, Error> {
    let text = str::from_utf8(value).ok().filter(|it| !it.contains('\0'));
    text.ok_or_else(|| Error::invalid("PostgreSQL can keep only UTF-8 text without a zero byte"))
}

impl ConditionalStore for Postgres {
    fn location(&self) -> &str {
        &self.settings().location
    }

    fn variables(&self) -> Vec<(&'static str, OsString)> {
        let passwords = self.settings().handed_on.iter();
        passwords.map(|it| (HANDED_ON, it.into())).collect()
    }

    fn get(&self, key: &str, limit: Duration) -> Result<Option<Entry>, Error> {
        let mut entries = self.read(&self.0.statements.get(key), limit)?;
        Ok(entries.pop().and_then(|(_, entry)| entry))
    }

    fn put(&self, put: &Put<'_>) -> Result<Option<Entry>, Error> {
        let deadline = Instant::now() + put.limit;
        let kind = if put.is_pulse {
            Kind::Pulse
        } else {
            self.mend_once(deadline)?;
            Kind::Write
        };
        // Each part of a role is JSON. Any other value is a copy of what this database has held.
        let value = match self.0.servers.holds_any_text() || Stem::split(put.key).is_none() {
            true => text(put.value)?.to_owned(),
            false => in_ascii(text(put.value)?),
        };
        let old = put.replaces.map(|it| text(&it.value)).transpose()?;
        let write_with = |spell: fn(&str) -> String| {
            let sql = (self.0.statements).put((put.key, &value, old), put.is_pulse, spell);
            self.run(&sql, kind, deadline)
        };
        let write = || match write_with(str::to_owned) {
            Err(it) if it.has_code(code::UNTRANSLATABLE) => write_with(in_ascii),
            answer => answer,
        };
        let answer = match write() {
            Err(it) if it.has_code(code::NO_TABLE) && old.is_some() => return Ok(None),
            Err(it) if it.has_code(code::NO_TABLE) => {
                self.make_tables(deadline)?;
                write()
            }
            answer => answer,
        };
        let rows = answer.map_err(|it| self.error(it))?;
        Ok(has_written(&rows, put.key).then(|| Entry::new(value, "")))
    }

    fn list(&self, prefix: &str) -> Result<Vec<(String, Option<Entry>)>, Error> {
        let (mut listed, mut bytes) = (Vec::<(String, _)>::new(), 0);
        loop {
            let after = listed.last().map_or("", |it| &it.0);
            let page = self.read(&self.0.statements.list(prefix, after), PATIENCE)?;
            let is_last = page.len() < PAGE;
            if page.last().is_some_and(|it| it.0 == after) {
                return Err(self.error(Failure::not_understood()));
            }
            if listed.len() + page.len() > MAX_LISTED_KEYS {
                return Err(Error::denied(format!(
                    "{} has more than the {MAX_LISTED_KEYS} rows that tenure lists: \
                     delete those of unused roles from tenure_entries",
                    self.location()
                )));
            }
            for (key, entry) in page {
                bytes += entry.as_ref().map_or(0, |it| it.value.len());
                listed.push((key, entry.filter(|_| bytes <= MAX_LISTED_BYTES)));
            }
            if is_last {
                return Ok(listed);
            }
        }
    }

    fn age(&self, key: &str, seen: &Entry) -> Result<Option<Duration>, Error> {
        let deadline = Instant::now() + PATIENCE;
        if !self.survey(deadline)?.is_some_and(|it| it.can_tell_age) {
            return Ok(None);
        }
        let sql = self.0.statements.age(key, text(&seen.value)?);
        let rows = match self.run(&sql, Kind::Read, deadline) {
            Err(it) if it.has_code(code::NO_PRIVILEGE) => Vec::new(),
            answer => answer.map_err(|it| self.error(it))?,
        };
        // It is negative after the server's clock was set back.
        let millis = rows
            .first()
            .and_then(|row| row.first()?.as_ref()?.parse().ok());
        Ok(millis.map(Duration::from_millis))
    }

    fn remove(&self, key: &str, seen: &Entry) -> Result<bool, Error> {
        let sql = self.0.statements.remove(key, text(&seen.value)?);
        let answer = self.run(&sql, Kind::Write, Instant::now() + PATIENCE);
        Ok(has_written(&answer.map_err(|it| self.error(it))?, key))
    }

    fn try_fence(&self, role: &Role, token: &str) -> Result<bool, Error> {
        self.examine(&role.to_string(), token).map(|()| true)
    }

    fn watch(
        &self,
        key: Option<&str>,
        limit: Duration,
        tell: &mut dyn FnMut(Option<&Entry>) -> bool,
    ) {
        if self.can_watch() {
            self.0.listener.watch(key, limit, || tell(None));
        }
    }

    fn can_watch(&self) -> bool {
        !self.0.connection.is_pooled()
    }

    fn poll_interval(&self) -> Duration {
        POLL
    }
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.location())
    }
}
