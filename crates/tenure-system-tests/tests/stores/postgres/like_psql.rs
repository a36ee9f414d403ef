//! Each setting for TLS and for the login, given to `psql` and to tenure.

use std::fs;

use tenure_system_tests::certificates::{Certificates, SERVER_NAME};
use tenure_system_tests::postgres::{Postgres, program};
use tenure_testkit::Arena;

use super::arena_at;

/// In the arena, where the authority and the client's files are already.
const FILES: &str = r#"set -e
    echo rubbish > rubbish; : > empty; chmod 600 rubbish
    for file in ca.pem client.pem client.key; do
        (printf '\357\273\277'; cat $file) > marked-$file; sed 's/$/ \r/' $file > crlf-$file
    done
    openssl x509 -in ca.pem -addtrust serverAuth -out trusted.pem
    openssl x509 -in ca.pem -addreject serverAuth -out rejected.pem
    openssl x509 -in client.pem -trustout -out trusted-client.pem
    openssl pkey -in client.key -outform DER -out der.key
    openssl pkey -in client.key -aes128 -passout pass:open -out encrypted.key
    cat client.pem client.key > both.key; chmod 600 *.key
    printf '[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\ndefault_crl_days=2\ncrlnumber=number\n' > conf
    ca='openssl ca -config conf -cert ca.pem -keyfile ca.key'; : > index; echo 01 > number
    mkdir good revoked; $ca -gencrl -out good/crl; $ca -revoke server.pem; $ca -gencrl -out revoked/crl
    openssl rehash good revoked 2>/dev/null || true
    for list in good revoked; do cp $list/crl $list/$(openssl crl -in $list/crl -hash -noout).r0; done"#;

/// Variables, and after a `?` the URL's parameters.
const CASES: &str = "
    PGSSLMODE=disable
    PGSSLMODE=allow
    PGSSLMODE=prefer
    PGSSLMODE=verify-ca
    PGSSLMODE=verify-full PGSSLROOTCERT=ca.pem
    PGSSLMODE=verify-full PGSSLROOTCERT=ca.pem PGHOST=other
    PGSSLCERT=missing
    PGSSLCERT=empty/missing PGSSLKEY=missing PGSSLMODE=require
    PGSSLKEY=missing
    PGSSLCERT=rubbish PGSSLKEY=client.key
    PGSSLCERT=client.pem PGSSLKEY=missing PGSSLMODE=require
    PGSSLCERT=client.pem PGSSLKEY=client.key
    PGSSLCERT=client.pem PGSSLKEY=der.key
    PGSSLCERT=both.key PGSSLKEY=both.key
    PGSSLCERT=marked-client.pem PGSSLKEY=marked-client.key
    PGSSLCERT=crlf-client.pem PGSSLKEY=crlf-client.key
    PGSSLCERT=trusted-client.pem PGSSLKEY=client.key
    PGSSLROOTCERT=missing
    PGSSLROOTCERT=missing PGSSLMODE=require
    PGSSLROOTCERT=missing PGSSLMODE=verify-ca
    PGSSLROOTCERT=rubbish PGSSLMODE=require
    PGSSLROOTCERT=other.pem
    PGSSLROOTCERT=other.pem PGSSLMODE=require
    PGSSLROOTCERT=marked-ca.pem PGSSLMODE=verify-full
    PGSSLROOTCERT=crlf-ca.pem PGSSLMODE=verify-full
    PGSSLROOTCERT=trusted.pem PGSSLMODE=verify-full
    PGSSLROOTCERT=rejected.pem PGSSLMODE=verify-full
    PGSSLCRL=revoked/crl
    PGSSLROOTCERT=ca.pem PGSSLCRL=missing
    PGSSLROOTCERT=ca.pem PGSSLCRL=empty
    PGSSLROOTCERT=ca.pem PGSSLCRL=good/crl
    PGSSLROOTCERT=ca.pem PGSSLCRL=revoked/crl PGSSLMODE=require
    PGSSLROOTCERT=ca.pem PGSSLCRLDIR=good
    PGSSLROOTCERT=ca.pem PGSSLCRLDIR=revoked PGSSLMODE=require
    PGSSLROOTCERT=ca.pem PGSSLCRLDIR=missing PGSSLMODE=require
    PGSSLROOTCERT=other.pem PGREQUIRESSL=1
    PGSSLROOTCERT=other.pem PGREQUIRESSL=0
    PGSSLROOTCERT=other.pem ?requiressl=1
    PGREQUIRESSL=1 PGSSLMODE=disable
    PGSSLMODE=disable ?requiressl=1
    PGSSLMODE=disable ?ssl=true
    PGSSLMAXPROTOCOLVERSION=TLSv1.2
    PGSSLMAXPROTOCOLVERSION=TLSv1.2 PGSSLMINPROTOCOLVERSION=TLSv1.3
    PGSSLSNI=0 ?sslpassword=unused&replication=false
    PGCHANNELBINDING=require
    PGGSSENCMODE=require
    PGREQUIREPEER=nobody
    PGREQUIREPEER=nobody PGHOST=$SOCKET PGHOSTADDR=
    PGREQUIREPEER=postgres PGHOST=$SOCKET PGHOSTADDR=
    PGSERVICEFILE=missing
    PGSERVICEFILE=missing PGSERVICE=locks";

/// A server with TLS, in whose table `seen` each claim notes how it came.
struct Scene {
    server: Postgres,
    arena: Arena,
    database: String,
}

impl Scene {
    fn new() -> Self {
        let (ours, theirs) = (Certificates::new("/CN=app"), Certificates::new("/CN=x"));
        let (server, mut arena) = (Postgres::start(&[]), arena_at("postgres://"));
        let database = server.make_database();
        for file in ["ca.pem", "ca.key", "server.pem", "client.pem", "client.key"] {
            fs::copy(ours.path(file), arena.path(file)).unwrap();
        }
        fs::copy(theirs.path("ca.pem"), arena.path("other.pem")).unwrap();
        arena.expect_of(0, FILES);
        server.install(&ours.path("server.pem"), "server.crt");
        server.install(&ours.path("server.key"), "server.key");
        server.install(&ours.path("ca.pem"), "ca.pem");
        server.set("ssl_ca_file", "ca.pem");
        server.set("ssl", "on");
        arena.variables.extend([
            ("PGHOST", SERVER_NAME.into()),
            ("PGHOSTADDR", server.address.ip().to_string().into()),
            ("PGPORT", server.address.port().to_string().into()),
            ("PGUSER", "app".into()),
            ("PGDATABASE", database.clone().into()),
            ("SOCKET", server.directory().into()),
        ]);
        arena.expect(0, "run job -- true");
        server.sql(
            &database,
            "SET ROLE app; CREATE TABLE seen (how text);
             CREATE VIEW how AS SELECT concat_ws(' ', ssl, version, client_dn) FROM pg_stat_ssl WHERE pid = pg_backend_pid();
             CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                 INSERT INTO seen TABLE how; RETURN NULL;
             END $$;
             CREATE TRIGGER note AFTER UPDATE ON tenure_entries EXECUTE FUNCTION note()",
        );
        Self {
            server,
            arena,
            database,
        }
    }

    /// Each gives whether it had TLS, which version and as whom, or nothing if it did not connect.
    fn of_psql(&self, case: &str) -> String {
        let (variables, query) = case.split_once('?').unwrap_or((case, ""));
        let psql = format!(
            "{variables} {} -XAtw 'postgres://?{query}' -c 'TABLE how'",
            program("psql")
        );
        self.arena
            .expect_of(0, &format!("{psql}; true"))
            .stdout
            .trim()
            .into()
    }

    /// Also gives what it said.
    fn of_tenure(&self, case: &str) -> (String, String) {
        let (variables, query) = case.split_once('?').unwrap_or((case, ""));
        let run = format!(r#"{variables} "$TENURE" run job --store 'postgres://?{query}' -- true"#);
        let said = self
            .arena
            .expect_of(0, &format!("{run}; test $? != 69"))
            .stderr;
        let seen =
            "WITH all_seen AS (DELETE FROM seen RETURNING how) SELECT DISTINCT how FROM all_seen";
        (self.server.sql(&self.database, seen), said)
    }

    fn differences<'a>(&self, cases: impl IntoIterator<Item = &'a str>) -> Vec<String> {
        let compare = |case| {
            let (theirs, (ours, said)) = (self.of_psql(case), self.of_tenure(case));
            (theirs != ours).then(|| format!("{case}: psql `{theirs}`, tenure `{ours}` {said}"))
        };
        cases.into_iter().filter_map(compare).collect()
    }
}

#[test]
fn each_setting_connects_as_it_does_in_psql() {
    let mut scene = Scene::new();
    assert_eq!(
        scene.of_psql("PGSSLCERT=client.pem PGSSLKEY=der.key"),
        "t TLSv1.3 /CN=app"
    );
    assert_eq!(scene.differences(CASES.lines()), [""; 0]);

    // What tenure cannot use is refused, and never a reason to go without TLS.
    scene.arena.expect_of(0, "truncate -s 4G huge");
    for (case, cause) in [
        (
            "PGSSLCERT=client.pem PGSSLKEY=encrypted.key ?sslpassword=open",
            "encrypted",
        ),
        (
            "ulimit -d 150000; PGSSLCERT=client.pem PGSSLKEY=huge",
            "8 MiB",
        ),
        ("ulimit -d 150000; PGSSLCERT=/dev/zero", "8 MiB"),
        ("ulimit -d 150000; PGSSLROOTCERT=huge", "8 MiB"),
        (
            "ulimit -d 150000; PGSSLROOTCERT=ca.pem PGSSLCRL=huge",
            "8 MiB",
        ),
        (
            "ulimit -d 150000; PGSSLROOTCERT=system SSL_CERT_FILE=huge",
            "8 MiB",
        ),
        (r#"PGDATABASE="$(printf 'caf\351')""#, "UTF-8"),
        ("PGREQUIREAUTH=scram-sha-256", "rules out"),
        ("PGREQUIREAUTH='!none'", "rules out"),
        ("?sslaccept=strict", "TLS failed"),
        ("?sslaccept=strict&sslcert=other.pem", "TLS failed"),
    ] {
        let (how, said) = scene.of_tenure(case);
        assert!(
            how.is_empty() && said.contains(cause),
            "{case}: {how} {said}"
        );
    }
    // This psql is too old for these, or they are Prisma's.
    for case in [
        "PGREQUIREAUTH=none,md5",
        "PGSSLCERT=client.pem PGSSLKEY=encrypted.key PGSSLCERTMODE=disable",
        "PGSSLROOTCERT=system SSL_CERT_FILE=ca.pem",
        "?sslaccept=strict&sslcert=ca.pem",
    ] {
        assert_eq!(
            scene.of_tenure(case),
            ("t TLSv1.3".into(), String::new()),
            "{case}"
        );
    }

    // Server certificates that the web would refuse.
    let key = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=db.test -keyout key";
    let sign = "-days 2 -CA ca.pem -CAkey ca.key -out crt";
    for recipe in [
        format!("openssl req -new {key} | openssl x509 -req {sign}"),
        format!("openssl req -x509 {key} {sign} -addext subjectAltName=IP:127.0.0.1"),
        format!("openssl req -x509 {key} {sign} -addext subjectAltName=DNS:*.b.test"),
    ] {
        scene.arena.expect_of(0, &recipe);
        scene.server.install(&scene.arena.path("crt"), "server.crt");
        scene.server.install(&scene.arena.path("key"), "server.key");
        scene.server.restart();
        let cases = ["db.test", "a.b.test", "a.a.b.test", "127.0.0.1"].map(|host| {
            format!("PGHOST={host} PGSSLROOTCERT=ca.pem PGSSLMODE=verify-full PGSSLMAXPROTOCOLVERSION=TLSv1.2")
        });
        let cases = cases
            .iter()
            .map(String::as_str)
            .chain(["PGSSLROOTCERT=other.pem PGSSLMODE=require"]);
        assert_eq!(scene.differences(cases), [""; 0], "{recipe}");
    }
}
