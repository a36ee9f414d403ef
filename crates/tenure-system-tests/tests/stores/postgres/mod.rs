//! The PostgreSQL store.

mod age;
mod connections;
mod exactly_once;
mod fence;
mod like_psql;
mod limits;
mod logins;
mod mending;
mod outages;
mod schema;

use std::net::SocketAddr;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use tenure::{Role, Store};
use tenure_system_tests::postgres::{PgBouncer, Postgres, Session};
use tenure_system_tests::proxy::Proxy;
use tenure_testkit::Arena;

use crate::fixture::{Fixture, Remote};

static SERVER: LazyLock<Postgres> =
    LazyLock::new(|| Postgres::start(&["max_connections=300", "max_prepared_transactions=5"]));
static POOLER: LazyLock<PgBouncer> = LazyLock::new(|| PgBouncer::before(&SERVER, 3));

/// Opens a store with none of this process's variables.
fn open(url: &str) -> Store {
    tenure_postgres::open_with_variables(url, [("", ""); 0]).unwrap()
}

/// An arena that is its commands' home as well.
fn arena_at(url: &str) -> Arena {
    let mut arena = Arena::new();
    arena.variables = vec![
        ("TENURE_STORE", url.into()),
        ("HOME", arena.path("").into()),
    ];
    arena
}

pub struct Database<const IS_POOLED: bool = false> {
    address: SocketAddr,
    name: String,
}

impl<const IS_POOLED: bool> Database<IS_POOLED> {
    fn url(&self) -> String {
        format!("postgres://app@{}/{}", self.address, self.name)
    }

    #[track_caller]
    fn sql(&self, sql: &str) -> String {
        SERVER.sql(&self.name, sql)
    }

    fn session(&self) -> Session {
        Session::new(&self.url())
    }

    /// How many of its sessions meet a condition on `pg_stat_activity`.
    fn sessions(&self, condition: &str) -> u32 {
        let ours = "datname = current_database() AND usename = 'app'";
        let count = self.sql(&format!(
            "SELECT count(*) FROM pg_stat_activity WHERE {ours} AND {condition}"
        ));
        count.parse().unwrap()
    }
}

fn database() -> Database {
    Database::new()
}

/// A database whose tables the first release with this store has made, as `maker`.
fn older_database(maker: &str) -> Database {
    let database = database();
    database.sql(&format!(
        "SET ROLE {maker}; {} GRANT ALL ON tenure_entries TO app",
        include_str!("first_schema.sql")
    ));
    database
}

impl<const IS_POOLED: bool> Fixture for Database<IS_POOLED> {
    fn new() -> Self {
        Self {
            address: if IS_POOLED {
                POOLER.address
            } else {
                SERVER.address
            },
            name: SERVER.make_database(),
        }
    }

    /// A setting of its own, which the server never asks for, gives it connections of its own.
    fn open(&self) -> Store {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let number = NEXT.fetch_add(1, Ordering::Relaxed);
        tenure_postgres::open_with_variables(&self.url(), [("PGPASSWORD", number.to_string())])
            .unwrap()
    }

    fn serve(&self, arena: &mut Arena) {
        arena.variables = vec![
            ("TENURE_STORE", self.url().into()),
            ("HOME", arena.path("").into()),
        ];
    }

    fn delete(&self, role: &Role) {
        self.sql(&format!(
            "DELETE FROM tenure_entries WHERE split_part(key, '.', 1) = '{role}'"
        ));
    }

    fn damage(&self, role: &Role) {
        self.sql(&format!(
            "UPDATE tenure_entries SET value = 'not a record' WHERE key = '{role}'"
        ));
    }

    fn copy_at(&self, place: &str) -> String {
        let key = place.strip_prefix("the key ").unwrap();
        self.sql(&format!(
            "SELECT value FROM tenure_entries WHERE key = '{key}'"
        ))
    }
}

impl Remote for Database {
    fn behind_proxy(&self) -> (Self, Proxy) {
        let proxy = Proxy::to(self.address);
        let (address, name) = (proxy.address(), self.name.clone());
        (Self { address, name }, proxy)
    }
}

conformance!(Database);
remote_conformance!(Database);

mod pooled {
    use super::*;

    conformance!(Database<true>);
}
