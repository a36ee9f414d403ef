//! TLS and logins on etcd, through the command and etcdctl's variables.

use tenure_system_tests::certificates::Certificates;
use tenure_system_tests::etcd::Etcd;
use tenure_testkit::{Arena, eventually};

/// Runs `tenure` with these variables, and gives what it said.
#[track_caller]
fn attempt(arena: &Arena, code: i32, variables: &str, store: &str) -> String {
    let run = format!(r#"{variables} "$TENURE" run job --store {store} -- "$TENURE" check"#);
    arena.expect_of(code, &run).stderr
}

/// A cluster that speaks TLS and requires client certificates.
pub fn secure_etcd(size: usize, certificates: &Certificates) -> Etcd {
    let flags = [
        &certificates.flag("cert-file", "server.pem"),
        &certificates.flag("key-file", "server.key"),
        &certificates.flag("trusted-ca-file", "ca.pem"),
        "--client-cert-auth",
        "--bcrypt-cost=4",
    ];
    let mut etcd = Etcd::start(size, &flags);
    etcd.control_flags = vec![
        certificates.flag("cacert", "ca.pem"),
        certificates.flag("cert", "client.pem"),
        certificates.flag("key", "client.key"),
    ];
    etcd
}

/// Turns logins on, with the user `app`, whose password is `hunter2`.
pub fn require_login(etcd: &mut Etcd) {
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
}

#[test]
fn each_failure_of_tls_is_named() {
    let (ours, other) = (Certificates::new("/O=app"), Certificates::new("/O=app"));
    let (etcd, mut arena) = (secure_etcd(1, &ours), Arena::new());
    arena.variables = vec![
        ("OURS", ours.path("").into()),
        ("OTHER", other.path("").into()),
    ];
    let store = format!("etcds://{}", etcd.members[0].address);
    let (trust, client) = (
        "ETCDCTL_CACERT=$OURS/ca.pem",
        "ETCDCTL_CERT=$OURS/client.pem",
    );
    let all = format!("{trust} {client} ETCDCTL_KEY=$OURS/client.key");
    attempt(&arena, 0, &all, &store);

    let expect = |code, variables: &str, store: &str, expected| {
        let said = attempt(&arena, code, variables, store);
        assert!(said.contains(expected), "{variables}: {said}");
    };
    for (from, to, expected) in [
        ("OURS/ca", "OTHER/ca", "unknown authority"),
        ("ca.pem", "missing.pem", "missing.pem"),
        ("ca.pem", "ca.key", "no PEM certificate"),
        ("client.key", "server.key", "server.key is not the key"),
        (
            "OURS/client",
            "OTHER/client",
            "refused our client certificate",
        ),
    ] {
        expect(74, &all.replace(from, to), &store, expected);
    }
    expect(74, trust, &store, "requires a client certificate");
    expect(2, &format!("{trust} {client}"), &store, "ETCDCTL_KEY");
    let (ip, port) = (etcd.members[0].address.ip(), etcd.members[0].address.port());
    expect(
        74,
        &all,
        &format!("etcds://[::ffff:{ip}]:{port}"),
        "another name",
    );
    ours.expire("client");
    expect(74, &all, &store, "refused our client certificate");
    ours.expire("server");
    expect(74, &all, &store, "has expired: renew it, or");
}

#[test]
fn a_login_is_renewed_and_its_password_shows_nowhere() {
    let mut etcd = Etcd::start(1, &["--bcrypt-cost=4"]);
    let (mut arena, store) = (Arena::new(), format!("etcd://{}", etcd.members[0].address));
    let login = "ETCDCTL_USER=app:hunter2";
    attempt(&arena, 0, login, &store);
    require_login(&mut etcd);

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
        arena.expect(3, "status job").stdout.contains("stopped")
    });
}

/// An arena with the variables of a client of [`secure_etcd`].
fn secure_arena(certificates: &Certificates) -> Arena {
    let (mut arena, file) = (Arena::new(), |name| certificates.path(name).into());
    arena.variables = vec![
        ("ETCDCTL_CACERT", file("ca.pem")),
        ("ETCDCTL_CERT", file("client.pem")),
        ("ETCDCTL_KEY", file("client.key")),
    ];
    arena
}

#[test]
fn a_client_certificate_may_be_of_version_1_and_a_key_that_cannot_be_used_is_named() {
    const P521: &str = "-pkeyopt ec_paramgen_curve:P-521";
    let certificates = Certificates::new("/O=app");
    let (etcd, arena) = (secure_etcd(1, &certificates), secure_arena(&certificates));
    let store = format!("etcds://{}", etcd.members[0].address);
    certificates.downgrade_client();
    attempt(&arena, 0, "", &store);
    for name in ["client", "server"] {
        certificates.reissue(name, P521);
        etcd.control(&["get", "any"]);
        let said = attempt(&arena, 74, "", &store);
        assert!(said.contains("P-521"), "{name}: {said}");
        certificates.reissue(name, "");
    }
}

#[test]
fn a_self_signed_certificate_is_trusted_if_it_is_pinned_for_its_name_and_dates() {
    let certificates = Certificates::new("/O=app");
    certificates.self_sign("server", "", "");
    certificates.self_sign("other", "", "");
    let flags = [
        certificates.flag("cert-file", "server.pem"),
        certificates.flag("key-file", "server.key"),
    ];
    let (etcd, arena) = (Etcd::start(1, &[&flags[0], &flags[1]]), Arena::new());
    let address = etcd.members[0].address;
    let pin = |name| format!("ETCDCTL_CACERT={}", certificates.path(name).display());
    let store = format!("etcds://{address}");
    attempt(&arena, 0, &pin("server.pem"), &store);
    let system = pin("server.pem").replace("ETCDCTL_CACERT", "SSL_CERT_FILE");
    attempt(&arena, 0, &system, &store);

    assert!(attempt(&arena, 74, &pin("other.pem"), &store).contains("unknown authority"));
    let mapped = format!("etcds://[::ffff:{}]:{}", address.ip(), address.port());
    assert!(attempt(&arena, 74, &pin("server.pem"), &mapped).contains("another name"));
    certificates.self_sign("server", "faketime -f -1y", "");
    assert!(attempt(&arena, 74, &pin("server.pem"), &store).contains("has expired"));
    certificates.self_sign("server", "", "-CA ca.pem -CAkey ca.key");
    attempt(&arena, 0, &pin("ca.pem"), &store);
}

#[test]
fn a_gateway_that_its_own_certificate_shuts_out_is_named() {
    let certificates = Certificates::new("/O=app");
    certificates.reissue("server", "-addext extendedKeyUsage=serverAuth");
    let (etcd, arena) = (secure_etcd(1, &certificates), secure_arena(&certificates));
    etcd.control(&["get", "any"]);
    let said = attempt(
        &arena,
        74,
        "",
        &format!("etcds://{}", etcd.members[0].address),
    );
    assert!(said.contains("clientAuth"), "{said}");
}
