//! A table of keys and values, as a conditional store.

mod upkeep;
mod writes;

use std::ffi::OsString;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use tenure::conditional::{
    ConditionalStore, Entry, Notices, Page, Put, Subscription, Tell, Transactions,
};
use tenure::internals::{PerProcess, locked};
use tenure::{Error, Role};

use crate::batch::{Request, Rows};
use crate::config::{HANDED_ON, Settings};
use crate::failure::{Failure, code};

use crate::schema::{self, advice};
use crate::shared_connection::{Kind, SharedConnection};
use crate::statements::{Beside, IS_CROWDED, PAGE, Statements, in_transaction};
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
const CROWDING_HOLDS_FOR: Duration = Duration::from_secs(10);
/// No role has so many parts.
const MAX_LISTED_KEYS: usize = 10_000;

pub(crate) struct Postgres(Arc<Client>);

struct Client {
    servers: Arc<Servers>,
    statements: Statements,
    connection: SharedConnection,
    /// Whether the server was nearly out of connections, and when that was asked.
    crowding: PerProcess<Mutex<Option<(bool, Instant)>>>,
    /// Whether the schema has been found up to date, or beyond this user's rights to mend.
    is_surveyed: AtomicBool,
}

impl Postgres {
    pub(crate) fn new(settings: Settings) -> Self {
        static OPEN: PerProcess<Mutex<Vec<Weak<Client>>>> = PerProcess::new();
        let mut open = locked(OPEN.get());
        open.retain(|it| it.strong_count() > 0);
        let is_same = |it: &Arc<Client>| it.servers.settings == settings;
        if let Some(client) = open.iter().filter_map(Weak::upgrade).find(is_same) {
            return Self(client);
        }
        let servers = Arc::new(Servers::new(settings));
        let client = Arc::new(Client {
            statements: Statements::new(&servers.settings.schema),
            connection: SharedConnection::new(servers.clone()),
            crowding: PerProcess::new(),
            is_surveyed: AtomicBool::new(false),

            servers,
        });
        open.push(Arc::downgrade(&client));
        Self(client)
    }

    fn settings(&self) -> &Settings {
        &self.0.servers.settings
    }

    /// Sends any statements by themselves.
    fn run(&self, statements: &str, kind: Kind, deadline: Instant) -> Result<Vec<Row>, Failure> {
        despite_locks(deadline, |_, lock_timeout, deadline| {
            self.0
                .connection
                .query(&in_transaction(lock_timeout, statements), kind, *deadline)
        })
    }

    fn request(
        &self,
        request: Request,
        kind: Kind,
        may_share: bool,
        deadline: Instant,
    ) -> Result<Rows, Failure> {
        let request = Arc::new(request);
        despite_locks(deadline, |is_first, lock_timeout, deadline| {
            self.0.connection.request(
                (&request, kind),
                (may_share && is_first, lock_timeout),
                deadline,
            )
        })
    }

    /// A store whose table has not been made yet is empty.
    fn read(
        &self,
        sql: &str,
        may_share: bool,
        limit: Duration,
    ) -> Result<Vec<(String, Option<Entry>)>, Error> {
        let read = |sql| {
            self.request(
                Request::reading(sql),
                Kind::Read,
                may_share,
                Instant::now() + limit,
            )
        };
        let rows = match read(sql.into()) {
            Err(failure) if failure.has_code(code::NO_TABLE) => Ok(Rows::default()),
            // The first write mends that, or says how to.
            Err(failure) if failure.has_code(code::NO_FUNCTION) => {
                read(self.0.statements.without_functions(sql))
            }
            answer => answer,
        };
        self.entries_in(rows.map_err(|it| self.error(it))?.read.unwrap_or_default())
    }

    fn page(&self, prefix: &str, after: &str) -> Result<(Page, bool), Error> {
        let page = self.read(
            &self.0.statements.list(prefix, after),
            !prefix.is_empty(),
            PATIENCE,
        )?;
        if page.last().is_some_and(|it| &*it.0 <= after) {
            return Err(self.error(Failure::not_understood()));
        }
        let goes_on = page.len() >= PAGE;
        Ok((page, goes_on))
    }

    fn entries_in(&self, rows: Vec<Row>) -> Result<Vec<(String, Option<Entry>)>, Error> {
        let mut entries = Vec::new();
        for row in rows {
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

/// Calls `send` with whether it is the first try, its time for a lock, and the deadline. A write is
/// repeated only after the server has said that it rolled it back.
fn despite_locks<T>(
    deadline: Instant,
    mut send: impl FnMut(bool, Duration, &mut Instant) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let left = || deadline.saturating_duration_since(Instant::now());
    let mut lock_wait = FIRST_LOCK_WAIT;
    loop {
        match send(
            lock_wait == FIRST_LOCK_WAIT,
            lock_wait.min(left() / 2),
            &mut { deadline },
        ) {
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

fn has_written(rows: &Rows, key: &str) -> bool {
    let first_column = rows.written.last().and_then(|row| row.first()?.as_deref());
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
        let mut entries = self.read(&self.0.statements.get(key), true, limit)?;
        Ok(entries.pop().and_then(|(_, entry)| entry))
    }

    fn put(&self, put: &Put<'_>) -> Result<Option<Entry>, Error> {
        Ok(self.write(put, Beside::Nothing)?.map(|it| it.0))
    }

    fn list(&self, prefix: &str) -> Result<Page, Error> {
        let mut listed = Page::new();
        loop {
            let (page, goes_on) = self.page(prefix, listed.last().map_or("", |it| &it.0))?;
            listed.extend(page);
            if !goes_on {
                return Ok(listed);
            }
            if listed.len() >= MAX_LISTED_KEYS {
                return Err(self.error(Failure::not_understood()));
            }
        }
    }

    fn list_page(&self, after: &str) -> Result<(Page, bool), Error> {
        self.page("", after)
    }

    fn success_function(&self) -> Option<String> {
        Some(self.0.statements.success_function())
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
        let request = self.0.statements.remove(key, text(&seen.value)?);
        let answer = self.request(request, Kind::Write, true, Instant::now() + PATIENCE);
        Ok(has_written(&answer.map_err(|it| self.error(it))?, key))
    }

    fn try_fence(&self, role: &Role, token: &str) -> Result<bool, Error> {
        self.examine(&role.to_string(), token).map(|()| true)
    }

    fn notices(&self) -> Option<&dyn Notices> {
        (!self.0.connection.is_pooled()).then_some(self)
    }

    fn transactions(&self) -> Option<&dyn Transactions> {
        Some(self)
    }

    fn poll_interval(&self) -> Duration {
        POLL
    }
}

impl Notices for Postgres {
    fn subscribe(&self, key: Option<&str>, tell: Tell) -> Option<Subscription> {
        self.0.connection.subscribe(key, tell)
    }

    fn is_crowded(&self) -> bool {
        let known = *locked(self.0.crowding.get());
        if let Some((is_crowded, _)) = known.filter(|it| it.1.elapsed() < CROWDING_HOLDS_FOR) {
            return is_crowded;
        }
        let Ok(rows) = self.run(IS_CROWDED, Kind::Read, Instant::now() + PATIENCE) else {
            return true;
        };
        let is_crowded = rows.concat() == [Some("t".into())];
        *locked(self.0.crowding.get()) = Some((is_crowded, Instant::now()));
        is_crowded
    }

    fn hang_up(&self) {
        self.0.connection.close_if_spare();
    }
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.location())
    }
}
