//! Passwords, sockets, TLS, and the mistakes that people make with them.

use std::io::Write;
use std::net::TcpListener;
use std::sync::LazyLock;
use std::thread;

use tenure_system_tests::certificates::{Certificates, SERVER_NAME};
use tenure_system_tests::postgres::Postgres;
use tenure_system_tests::server::free_address;
use tenure_testkit::Arena;

use super::{SERVER, arena_at, database};

const PASSWORD: &str = "s3cr/t@x";
const IN_URL: &str = "s3cr%2Ft%40x";

fn make_users(server: &Postgres) {
    server.sql(
        "postgres",
        &format!(
            "CREATE USER by_certificate IN ROLE app;
         CREATE USER by_scram IN ROLE app PASSWORD '{PASSWORD}';
         CREATE USER by_cleartext IN ROLE app PASSWORD '{PASSWORD}';
         SET password_encryption = md5; CREATE USER by_md5 IN ROLE app PASSWORD '{PASSWORD}'"
        ),
    );
}

fn url_for(account: &str) -> String {
    static USERS: LazyLock<()> = LazyLock::new(|| make_users(&SERVER));
    LazyLock::force(&USERS);
    database().url().replace("app@", &format!("{account}@"))
}

#[track_caller]
fn assert_refused(arena: &Arena, url: &str, cause: &str) {
    let said = arena
        .expect(74, &format!("run job --wait --store '{url}' -- true"))
        .stderr;
    assert!(
        said.contains(cause) && !said.contains("s3cr"),
        "{url}: {said}"
    );
}

#[test]
fn a_password_in_the_url_is_shown_nowhere_and_works_inside_the_run() {
    for user in ["by_scram", "by_md5", "by_cleartext"] {
        let url = url_for(&format!("{user}:{IN_URL}"));
        let arena = arena_at(&url);
        arena.script(
            "inside",
            r#"set -e; test -z "$PGPASSWORD"; env
            export PGDATABASE=other PGUSER=other PGPASSWORD=other
            "$TENURE" check; "$TENURE" run job -- "$TENURE" run inner -- "$TENURE" check job
            "$TENURE" status --json"#,
        );
        let ran = arena.expect(0, &format!("run job -v --store '{url}' -- ./inside"));
        let stored = SERVER.sql(url.rsplit('/').next().unwrap(), "TABLE tenure_entries");
        let events = arena.hold_briefly(0, &format!("--store '{url}'")).stdout;
        assert!(
            events.contains("acquired") && !events.contains("PASSWORD"),
            "{events}"
        );
        let shown = ran.stdout + &ran.stderr + &stored + &events;
        assert!(!shown.contains("s3cr"), "{shown}");
    }
}

#[test]
fn the_variables_the_password_file_and_the_socket_work_as_for_psql() {
    let url = url_for("by_scram");
    let (arena, name) = (arena_at(&url), url.rsplit('/').next().unwrap());
    let (host, port, directory) = (
        SERVER.address.ip(),
        SERVER.address.port(),
        SERVER.directory().display(),
    );
    let run =
        r#""$TENURE" run job --store postgresql:// -- env -u PGHOST -u PGPORT "$TENURE" check"#;
    let run = format!("PGUSER=by_scram PGPORT={port} PGDATABASE={name} {run}");
    arena.expect_of(0, &format!("PGHOST={host} PGPASSWORD={PASSWORD} {run}"));
    arena.expect_of(0, &format!("PGHOST={directory} PGSSLMODE=require {run}"));

    assert_refused(&arena, &url, "wants a password");
    std::fs::write(
        arena.path(".pgpass"),
        format!("{host}:{port}:*:by_scram:{PASSWORD}\r\n"),
    )
    .unwrap();
    assert_refused(&arena, &url, "chmod 600");
    arena.expect_of(0, &format!("chmod 600 .pgpass; PGHOST={host} {run}"));
}

#[test]
fn a_mistake_ends_even_a_wait_and_names_its_cause() {
    let url = url_for("by_scram:s3cr-wrong");
    let arena = arena_at(&url);
    assert_refused(&arena, &url, "password authentication failed");
    assert_refused(&arena, &url_for("stranger"), "pg_hba.conf");
    assert_refused(&arena, &(url_for("app") + "x"), "does not exist");
    assert_refused(&arena, &(url_for("app") + "?sslmode=require"), "no TLS");
    let pooled = format!("postgres://stranger@{}/postgres", super::POOLER.address);
    assert_refused(&arena, &pooled, "authentication failed");
    arena.expect(2, &format!("status --store '{}'", url.replace('-', "/")));
}

#[test]
fn another_kind_of_server_is_named_as_such() {
    let address = free_address();
    let listener = TcpListener::bind(address).unwrap();
    thread::spawn(move || {
        let mut open = Vec::new();
        for mut client in listener.incoming().flatten() {
            let _ = client.write_all(b"SSH-2.0-OpenSSH\r\n");
            open.push(client);
        }
    });
    let arena = arena_at(&format!("postgres://app@{address}/d?sslmode=disable"));
    assert!(
        arena
            .expect(69, "run job -- true")
            .stderr
            .contains("check the port")
    );
}

#[test]
fn each_sslmode_trusts_what_it_does_in_psql() {
    let (ours, theirs) = (
        Certificates::new("/CN=by_certificate"),
        Certificates::new("/CN=x"),
    );
    let mut server = Postgres::start(&[]);
    make_users(&server);
    let (name, address) = (server.make_database(), server.address);
    server.install(&ours.path("server.pem"), "server.crt");
    server.install(&ours.path("server.key"), "server.key");
    server.set(
        "ssl_ca_file",
        server
            .install(&ours.path("ca.pem"), "ca.pem")
            .to_str()
            .unwrap(),
    );
    server.set("ssl", "on");
    let url = |account: &str, host: &str, query: &str| {
        format!(
            "postgres://{account}@{host}:{}/{name}?hostaddr={}&{query}",
            address.port(),
            address.ip()
        )
    };
    let arena = arena_at("");
    let works =
        |url: &str| arena.expect(0, &format!(r#"run job --store '{url}' -- "$TENURE" check"#));
    let root = |of: &Certificates, mode| {
        format!("sslmode={mode}&sslrootcert={}", of.path("ca.pem").display())
    };

    works(&url("app", "other", "sslmode=require"));
    works(&url("app", "other", &root(&ours, "verify-ca")));
    works(&url("app", SERVER_NAME, &root(&ours, "verify-full")));
    works(&url(
        "app",
        &address.ip().to_string(),
        &root(&ours, "verify-full"),
    ));
    works(&url(
        &format!("by_scram:{IN_URL}"),
        "other",
        "channel_binding=require",
    ));
    let identity = format!(
        "sslcert={}&sslkey={}",
        ours.path("client.pem").display(),
        ours.path("client.key").display()
    );
    works(&url(
        "by_certificate",
        "other",
        &format!("sslmode=allow&{identity}"),
    ));
    assert_refused(
        &arena,
        &url("app", "other", "channel_binding=require"),
        "SCRAM over TLS",
    );
    assert_refused(
        &arena,
        &url("app", "other", &root(&ours, "verify-full")),
        "not valid for name",
    );
    assert_refused(
        &arena,
        &url("app", SERVER_NAME, "sslmode=verify-ca"),
        "needs a root certificate",
    );
    for mode in ["require", "verify-ca", "verify-full"] {
        assert_refused(
            &arena,
            &url("app", SERVER_NAME, &root(&theirs, mode)),
            "TLS failed",
        );
    }

    // The two recipes in PostgreSQL's manual, and each of them out of date.
    let request = "openssl req -new -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=db.test -keyout key";
    let (ca, ca_key) = (ours.path("ca.pem"), ours.path("ca.key"));
    let sign = format!(
        "openssl x509 -req -days 2 -CA {} -CAkey {} -out crt",
        ca.display(),
        ca_key.display()
    );
    for (when, is_in_date) in [("", true), ("faketime -f -1y", false)] {
        for (recipe, root_file) in [
            (
                format!("{when} {request} -x509 -days 2 -out crt"),
                arena.path("crt"),
            ),
            (format!("{request} | {when} {sign}"), ca.clone()),
        ] {
            arena.expect_of(0, &recipe);
            server.install(&arena.path("crt"), "server.crt");
            server.install(&arena.path("key"), "server.key");
            server.restart();
            let full = format!("sslmode=verify-full&sslrootcert={}", root_file.display());
            match is_in_date {
                true => drop(works(&url("app", "db.test", &full))),
                false => assert_refused(&arena, &url("app", "db.test", &full), "xpired"),
            }
            assert_refused(&arena, &url("app", "other.test", &full), "TLS failed");
            assert_refused(
                &arena,
                &url("app", "db.test", &root(&theirs, "verify-ca")),
                "TLS failed",
            );
        }
    }
}
