//! Large stores, narrow encodings, and servers and files that go on without end.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use tenure_system_tests::server::free_address;
use tenure_testkit::{Arena, json};

use super::{Database, SERVER, arena_at, database};
use crate::fixture::Fixture;

const CAPPED: &str = r#"ulimit -d 150000; "$TENURE""#;

fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    let length = u32::try_from(body.len() + 4).unwrap().to_be_bytes();
    [&[kind][..], &length, body].concat()
}

/// An arena whose server does this once it has a client's first message.
fn served_by(serve: impl Fn(&mut TcpStream) + Send + 'static) -> Arena {
    let address = free_address();
    let listener = TcpListener::bind(address).unwrap();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let _ = client.read(&mut [0; 1024]);
            serve(&mut client);
        }
    });
    arena_at(&format!("postgres://app:x@{address}/d?sslmode=disable"))
}

#[test]
fn an_endless_answer_is_refused() {
    let logged_in = [message(b'R', &[0; 4]), message(b'Z', b"I")].concat();
    let nulls = [&[4, 0][..], &[0xff; 4096]].concat();
    for (first, again) in [
        (Vec::new(), message(b'N', b"\0")),
        (logged_in.clone(), message(b'D', &[0, 0])),
        (logged_in.clone(), message(b'D', &nulls)),
        ([&logged_in[..], b"D\x7f\xff\xff\xff"].concat(), vec![0; 64]),
    ] {
        let arena = served_by(move |client| {
            let (_, many) = (client.write_all(&first), again.repeat(1000));
            while client.write_all(&many).is_ok() {}
        });
        let said = arena
            .expect_of(74, &format!("{CAPPED} run job --wait -- true"))
            .stderr;
        assert!(said.contains("limit of 16 MiB"), "{said}");
    }
}

#[test]
fn too_many_scram_iterations_end_even_a_wait() {
    let arena = served_by(|client| {
        let _ = client.write_all(&message(b'R', b"\0\0\0\x0aSCRAM-SHA-256\0\0"));
        let mut first = [0; 1024];
        let length = client.read(&mut first).unwrap();
        let first = String::from_utf8_lossy(&first[..length]);
        let nonce = first.split_once(",r=").unwrap().1;
        let challenge = format!("\0\0\0\x0br={nonce}x,s=c2FsdA==,i=100001");
        let _ = client.write_all(&message(b'R', challenge.as_bytes()));
    });
    let said = arena.expect(74, "run job --wait -- true").stderr;
    assert!(said.contains("scram_iterations"), "{said}");
}

#[test]
fn a_role_reads_no_other_and_a_listing_has_them_all() {
    let database = database();
    database.arena().expect(0, "run build --slots 2 -- true");
    database.sql(
        "INSERT INTO tenure_entries SELECT 'build' || mark || n, '{}'
         FROM generate_series(1, 1500) n, unnest('{-,_,0}'::text[]) mark;
         INSERT INTO tenure_entries VALUES ('build.slot-7', repeat('x', 5000))",
    );
    let entries = tenure_postgres::entries(&database.url()).unwrap();
    let keys = |prefix| Vec::from_iter(entries.list(prefix).unwrap().into_iter().map(|it| it.0));
    let stored = |condition| {
        database.sql(&format!(
            "SELECT key FROM tenure_entries WHERE {condition} ORDER BY key"
        ))
    };
    assert_eq!(
        keys("build").join("\n"),
        stored("split_part(key, '.', 1) = 'build'")
    );
    assert_eq!(keys("").join("\n"), stored("true"));
}

#[test]
fn any_text_fits_a_database_of_a_narrow_encoding() {
    let (address, name) = (SERVER.address, database().name + "_latin");
    let options = "OWNER app ENCODING 'LATIN1' TEMPLATE template0 STRATEGY file_copy";
    SERVER.sql("postgres", &format!("CREATE DATABASE {name} {options}"));
    let database: Database = Database { address, name };
    let (arena, reason) = (database.arena(), r#"café \ 日本 🚀"#);
    for role in ["büro", "日本"] {
        let inside = format!(r#""$TENURE" check && "$TENURE" status {role} --json"#);
        let said = arena.expect(
            0,
            &format!("run {role} --once 鍵 --reason '{reason}' -c '{inside}'"),
        );
        assert!(
            json(&said.stdout)
                .to_string()
                .contains(&reason.replace('\\', r"\\"))
        );
        arena.expect(0, &format!("run {role} --once 鍵 -- false"));
        arena.expect(0, &format!("pause {role} --reason '{reason}'"));
        assert!(
            arena
                .expect(75, &format!("run {role} -- true"))
                .stderr
                .contains(reason)
        );
    }
    let role = tenure::Role::named("Süd").unwrap();
    let lease = database
        .open()
        .claim(&role)
        .reason(reason)
        .acquire()
        .unwrap();
    let fence = format!(
        "BEGIN; SELECT tenure_fence('{role}', '{}'); COMMIT",
        lease.token()
    );
    database.session().run(&fence);
}
