use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

fn settings(url: &str, variables: &[(&str, &str)]) -> Result<Settings, Error> {
    let variables = variables.iter().map(|it| (it.0.into(), it.1.into()));
    Settings::new(url, &variables.collect())
}

fn password_of(url: &str, variables: &[(&str, &str)]) -> Result<String, String> {
    let settings = settings(url, variables).unwrap();
    settings.password(&settings.hosts[0])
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
        ("postgres://u@h?requirepeer=postgres", "does not support"),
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
