//! TLS and logins on etcd, through the command and etcdctl's variables.

use tenure_system_tests::etcd::Etcd;
use tenure_system_tests::need_program;
use tenure_system_tests::server::loopback;
use tenure_testkit::{Arena, eventually};

/// Runs `tenure` with these variables, and gives what it said.
#[track_caller]
fn attempt(arena: &Arena, code: i32, variables: &str, store: &str) -> String {
    let run = format!(r#"{variables} "$TENURE" run job --store {store} -- "$TENURE" check"#);
    arena.expect_of(code, &run).stderr
}

#[test]
fn tls_with_a_private_authority_and_client_certificates() {
    need_program("openssl");
    let arena = Arena::new();
    let certify = r#"
        new="openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        for ca in ca other; do $new -subj /CN=$ca -keyout $ca.key -out $ca.pem; done
        for it in server client; do
            $new -subj /O=$it -keyout $it.key -out $it.pem -CA ca.pem -CAkey ca.key \
                -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:ADDRESS
        done"#;
    arena.expect_of(0, &certify.replace("ADDRESS", &loopback().to_string()));
    let flag = |name, file| format!("--{name}={}", arena.path(file).display());
    let flags = [
        flag("cert-file", "server.pem"),
        flag("key-file", "server.key"),
        flag("trusted-ca-file", "ca.pem"),
        "--client-cert-auth".into(),
    ];
    let etcd = Etcd::start(1, &flags.each_ref().map(String::as_str));
    let store = format!("etcds://{}", etcd.members[0].address);
    let (trust, client) = ("ETCDCTL_CACERT=ca.pem", "ETCDCTL_CERT=client.pem");
    let all = format!("{trust} {client} ETCDCTL_KEY=client.key");
    attempt(&arena, 0, &all, &store);

    for (code, variables, expected) in [
        (74, all.replace("ca.pem", "other.pem"), "ETCDCTL_CACERT"),
        (74, all.replace("ca.pem", "missing.pem"), "missing.pem"),
        (74, all.replace("ca.pem", "log"), "no PEM certificate"),
        (
            74,
            all.replace("client.key", "server.key"),
            "server.key is not the",
        ),
        (74, all.replace("client.", "other."), "ETCDCTL_CERT"),
        (74, trust.into(), "ETCDCTL_CERT"),
        (2, format!("{trust} {client}"), "ETCDCTL_KEY"),
    ] {
        let said = attempt(&arena, code, &variables, &store);
        assert!(said.contains(expected), "{variables}: {said}");
    }
}

#[test]
fn a_login_is_renewed_and_its_password_shows_nowhere() {
    let mut etcd = Etcd::start(1, &["--bcrypt-cost=4"]);
    let (mut arena, store) = (Arena::new(), format!("etcd://{}", etcd.members[0].address));
    let login = "ETCDCTL_USER=app:hunter2";
    attempt(&arena, 0, login, &store);
    for setup in [
        "user add root:root",
        "user grant-role root root",
        "user add app:hunter2",
        "role add app",
        "role grant-permission app readwrite /tenure/ --prefix",
        "user grant-role app app",
        "auth enable",
    ] {
        etcd.control(&Vec::from_iter(setup.split(' ')));
    }
    etcd.control_flags.push("--user=root:root".into());

    arena.expect_of(0, r"printf '\357\273\277hunter2\r\n' > password");
    attempt(
        &arena,
        0,
        "ETCDCTL_USER=app ETCDCTL_PASSWORD_FILE=password",
        &store,
    );
    for (code, variables, store, expected) in [
        (74, "", store.clone(), "ETCDCTL_USER"),
        (74, "ETCDCTL_USER=app:hunter3", store.clone(), "password"),
        (
            74,
            login,
            format!("{store}/other"),
            "readwrite on the prefix /other/",
        ),
        (
            2,
            "",
            store.replace("//", "//app:hunter2@"),
            "ETCDCTL_PASSWORD",
        ),
    ] {
        let said = attempt(&arena, code, variables, &store);
        assert!(
            said.contains(expected) && !said.contains("hunter"),
            "{said}"
        );
    }

    arena.variables = vec![
        ("ETCDCTL_USER", "app".into()),
        ("ETCDCTL_PASSWORD", "hunter2".into()),
        ("TENURE_STORE", store.into()),
    ];
    let script = "printenv TENURE_STORE > store-url; work A";
    let mut holder = arena.holder("--ttl 10m --pulse 100ms", script);
    // Changing a password ends the user's tokens.
    arena.expect_of(
        0,
        &format!(
            "echo hunter2 | env -u ETCDCTL_USER -u ETCDCTL_PASSWORD etcdctl --endpoints={} \
         --user=root:root user passwd app --interactive=false",
            etcd.urls()
        ),
    );
    let stored = etcd.control(&["get", "--prefix", "/"]) + &arena.read("store-url");
    assert!(stored.contains("ownerToken") && !stored.contains("hunter"));
    arena.expect(0, "stop job");
    holder.assert_exit(143);
    eventually("it is released", || {
        arena.expect(3, "status job").stdout.contains("released")
    });
}
