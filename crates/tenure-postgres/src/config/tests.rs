use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

fn settings(url: &str, variables: &[(&str, &str)]) -> Result<Settings, Error> {
    let variables = variables.iter().map(|it| (it.0.into(), it.1.into()));
    Settings::new(url, &variables.collect())
}

fn password_of(url: &str, variables: &[(&str, &str)]) -> Result<String, String> {
    let settings = settings(url, variables).unwrap();
    let password = settings.password(&settings.hosts[0])?;
    Ok(password.into_iter().map(char::from).collect())
}

#[test]
fn a_location_is_whole_and_reads_back_the_same_anywhere() {
    let variables = [("PGUSER", "app"), ("PGHOST", "db"), ("PGPORT", "6432\r")];
    let others = [
        ("PGUSER", "x"),
        ("PGHOST", "x"),
        ("PGDATABASE", "x"),
        ("PGPORT", "1"),
    ];
    for (url, location) in [
        ("postgres://", "postgres://app@db:6432/app"),
        (" PostgreSQL://u:p@h:1/d\r\n", "postgres://u@h:1/d"),
        ("postgres://a,b/d", "postgres://app@a:6432,b:6432/d"),
        ("postgres://a:1,[::1]/d", "postgres://app@a:1,[::1]:5432/d"),
        (
            "postgres:///d?host=/run/pg",
            "postgres://app@%2Frun%2Fpg:6432/d",
        ),
        (
            "postgres://h?user=a@b&schema=public",
            "postgres://a%40b@h:6432/a%40b",
        ),
        (
            "postgres://h/my%20db?password=p&ssl=true&keepalives=1",
            "postgres://app@h:6432/my%20db?sslmode=require",
        ),
    ] {
        assert_eq!(settings(url, &variables).unwrap().location, location);
        assert_eq!(settings(location, &others).unwrap().location, location);
    }
    let relative = settings("postgres://u@h?sslrootcert=ca.pem", &[]).unwrap();
    assert!(relative.location.contains("sslrootcert=/"));
}

#[test]
fn a_password_is_taken_as_people_paste_it() {
    for typed in ["a@b", "a?b", "a#b", "a:b", "a&b=c", "a b", "[a]"] {
        let url = format!("postgres://u:{typed}@h/d?sslmode=disable");
        assert_eq!(password_of(&url, &[]).unwrap(), typed);
        assert_eq!(
            settings(&url, &[]).unwrap().location,
            "postgres://u@h:5432/d?sslmode=disable"
        );
    }
    assert_eq!(password_of("postgres://u:a%2F%25@h", &[]).unwrap(), "a/%");
}

#[test]
fn a_wrong_url_names_its_fault_and_no_password() {
    for (url, cause) in [
        ("postgres://u:12/secret@h/d", "%2F"),
        ("postgres://u:12/x?secret@h/d", "without a value"),
        ("postgres://u:12/x?secret=1@h/d", "unknown parameter"),
        ("postgres://u@h/d&password=secret", "password= where"),
        ("postgres://h/d?user=u;Password=secret", "password= where"),
        (
            "postgres://h:1?sslmod=x&password=a@secret",
            "password= where",
        ),
        ("postgres://u:secret%@h/d", "% escape"),
        ("postgres://u:secret%00@h/d", "% escape"),
        ("postgres://u:secret/d", "port must be"),
        ("postgres://u@h:65536/d", "port must be"),
        ("postgres://u:secret@[::1/d", "without its ]"),
        ("postgres://u@h?password=a&secret=b", "unknown parameter"),
        ("postgres://u:secret@h?sslmod=require", "\"sslmod\""),
        ("postgres://u:secret@h?sslmode=on", "verify-full"),
        (
            "postgres://u@h?sslmode=require&sslrootcert=system",
            "verify-full",
        ),
        ("postgres://u@a,b,c?port=1,2", "equally many"),
        ("postgres://u@h?hostaddr=h", "IP address"),
        ("postgres://u@h?connect_timeout=5s", "whole number"),
        ("postgres://u@h?schema=a$$b", "ASCII letters"),
        ("postgres://u@h?require_auth=md5,!none", "must list"),
        ("postgres://u@h?replication=database", "ordinary connection"),
        ("postgres://u@h?ssl=maybe&sslmode=require", "verify-full"),
        ("postgres://u@h?sslidentity=me.p12", "\"sslidentity\""),
        ("postgres://u@h?database=other", "\"database\""),
        ("postgresql+ssh://u:secret@h", "another scheme"),
        ("postgres://u@h?gssencmode=require", "does not support"),
        ("mysql://u:secret@h", "another scheme"),
    ] {
        let message = settings(url, &[]).err().expect(url).to_string();
        assert!(
            message.contains(cause) && !message.contains("secret"),
            "{url}: {message}"
        );
    }
}

#[test]
fn a_password_is_handed_on_only_for_its_own_store() {
    let outer = settings("postgres://u:one@a/d", &[])
        .unwrap()
        .handed_on
        .unwrap();
    let inner = settings("postgres://u:two@b/d", &[(HANDED_ON, &outer)]).unwrap();
    let variables = [
        (HANDED_ON, &*inner.handed_on.unwrap()),
        ("PGPASSWORD", "other"),
    ];
    for (url, password) in [
        ("postgres://u@a/d", "one"),
        ("postgres://u@b:5432/d", "two"),
        ("postgres://u@c/d", "other"),
        ("postgres://v@a/d", "other"),
        ("postgres://u:own@a/d", "own"),
    ] {
        assert_eq!(password_of(url, &variables).unwrap(), password);
    }
}

#[test]
fn the_password_file_is_read_as_psql_reads_it() {
    let home = tempfile::tempdir().unwrap();
    let (path, variables) = (
        home.path().join(".pgpass"),
        [("HOME", home.path().to_str().unwrap())],
    );
    fs::write(
        &path,
        "# comment\r\nh:1:*:u:no\r\nh:5432:*:u:a\\:b\\\\\r\nlocalhost:*:*:*:local\n",
    )
    .unwrap();
    fs::set_permissions(&path, PermissionsExt::from_mode(0o644)).unwrap();
    assert!(
        password_of("postgres://u@h", &variables)
            .unwrap_err()
            .contains("chmod 600")
    );
    fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
    assert_eq!(password_of("postgres://u@h", &variables).unwrap(), "a:b\\");
    assert_eq!(password_of("postgres://u@", &variables).unwrap(), "local");
    assert!(
        password_of("postgres://v@h", &variables)
            .unwrap_err()
            .contains("no line for h:5432:v:v")
    );
}

#[test]
fn a_service_comes_between_the_url_and_the_variables() {
    let home = tempfile::tempdir().unwrap();
    let text = "[a]\nhost=no\n[b]\r\n# comment\nhost=h\nuser=no\npassword=p\n[c]\nport=1\n";
    fs::write(home.path().join(".pg_service.conf"), text).unwrap();
    let home = home.path().to_str().unwrap();
    let variables = [
        ("HOME", home),
        ("PGSYSCONFDIR", home),
        ("PGSERVICE", "b"),
        ("PGHOST", "no"),
    ];
    let location = settings("postgres://u@", &variables).unwrap().location;
    assert_eq!(location, "postgres://u@h:5432/u?service=b");
    assert_eq!(password_of(&location, &variables).unwrap(), "p");
    let missing = settings("postgres://u@?service=z", &variables)
        .err()
        .unwrap();
    assert!(missing.to_string().contains("[z] is not in"));
}

#[test]
fn an_applications_url_names_the_same_store() {
    let location = |url: &str| settings(url, &[]).map(|it| it.location).expect(url);
    for scheme in [
        "postgresql+psycopg",
        "PostgreSQL+asyncpg",
        "postgis",
        "pgsql",
    ] {
        assert_eq!(
            location(&format!("{scheme}://u@h/d")),
            "postgres://u@h:5432/d"
        );
    }
    for (query, rest) in [
        (
            "schema=public&pgbouncer=true&connection_limit=1&pool_timeout=0",
            "",
        ),
        ("conn_max_age=600&currentSchema=app&replication=false", ""),
        ("supa=base-pooler.x&sslmode=no-verify", "?sslmode=require"),
        ("ssl=verify-ca", "?sslmode=verify-ca"),
        ("sslmode=verify-ca&ssl=true", "?sslmode=verify-ca"),
        ("requiressl=1", "?sslmode=require"),
        ("sslaccept=accept_invalid_certs", ""),
        (
            "sslmode=require&sslaccept=strict",
            "?sslmode=verify-full&sslrootcert=system",
        ),
    ] {
        let url = format!("postgresql://u@h/d?{query}");
        assert_eq!(location(&url), format!("postgres://u@h:5432/d{rest}"));
    }
    assert_eq!(
        location("postgresql+psycopg://u@/d?host=a:1&host=b"),
        "postgres://u@a:1,b:5432/d"
    );
}

#[test]
fn stray_text_is_refused_wherever_it_falls_unless_it_is_escaped() {
    for end in [
        "",
        ":1",
        "/d",
        "/d?schema=locks",
        "/d?sslrootcert=/ca.pem",
        "/d?pgbouncer=true",
    ] {
        for stray in [
            " # prod", "#prod", "\"", "'", ";", "\u{200b}", "\u{feff}", "${X}",
        ] {
            let url = format!("postgres://u:secret@h{end}{stray}");
            let message = settings(&url, &[]).err().expect(&url).to_string();
            assert!(
                message.contains("stray text") && !message.contains("secret"),
                "{message}"
            );
        }
    }
    assert!(settings("postgres://u@h/d?pgbouncer=true?schema=locks", &[]).is_err());
    assert_eq!(settings("postgres://u@h/d%3B", &[]).unwrap().database, "d;");
    assert_eq!(
        settings("postgres://u@h/büro$1", &[]).unwrap().database,
        "büro$1"
    );
}

#[test]
fn a_password_line_may_have_stray_returns_and_any_encoding() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let variables = [("PGPASSFILE", file.path().to_str().unwrap())];
    for end in ["\r", "\r\r\n", ":comment\n"] {
        fs::write(
            &file,
            [b"# caf\xe9\n*:*:*:u:caf\xe9", end.as_bytes()].concat(),
        )
        .unwrap();
        assert_eq!(password_of("postgres://u@h", &variables).unwrap(), "café");
    }
    file.as_file().set_len(1 << 32).unwrap();
    assert!(
        password_of("postgres://u@h", &variables)
            .unwrap_err()
            .contains("8 MiB")
    );
}

#[test]
fn a_service_file_is_never_passed_over_for_the_systems() {
    let directory = tempfile::tempdir().unwrap();
    let (own, shared) = (directory.path().join("own"), directory.path());
    fs::write(shared.join("pg_service.conf"), "[locks]\nhost=other\n").unwrap();
    let open = |own: &Path| {
        let variables = [("PGSERVICEFILE", own), ("PGSYSCONFDIR", shared)];
        let variables = variables.map(|(name, path)| (name, path.to_str().unwrap()));
        settings("postgres://u@?service=locks", &variables).map(|it| it.hosts[0].name.clone())
    };
    assert!(open(&own).unwrap_err().to_string().contains("cannot read"));
    assert!(
        open("/dev/zero".as_ref())
            .unwrap_err()
            .to_string()
            .contains("8 MiB")
    );
    for heading in [
        &b"# caf\xe9\n[locks]"[..],
        b" [locks] # prod",
        b"\xef\xbb\xbf[locks]\r",
    ] {
        fs::write(&own, [heading, b"\nhost=meant\n"].concat()).unwrap();
        assert_eq!(open(&own).unwrap(), "meant");
    }
    fs::write(&own, "[locks2]\nhost=no\n").unwrap();
    assert_eq!(open(&own).unwrap(), "other");
}
