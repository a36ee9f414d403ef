//! Kubeconfigs, plugins and proxies: what `kubectl` accepts.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::{io, thread};

use serde_json::{Value, json};
use tenure_system_tests::certificates::SERVER_NAME;
use tenure_system_tests::kubernetes::Kubernetes;
use tenure_system_tests::proxy::Proxy;
use tenure_system_tests::server::free_address;
use tenure_testkit::{Arena, LONG, eventually};

use crate::fixture::Fixture;
use crate::kubernetes::{CLUSTER, Namespace};
use crate::names::{assert_a_failing_resolver_is_an_outage, isolate_names, set_resolves};
use crate::scarcity::assert_a_holder_without_threads_reconnects;

/// A namespace, and an arena with a kubeconfig for it that the test edits.
struct Client {
    namespace: Namespace,
    arena: Arena,
}

impl Client {
    fn new() -> Self {
        let namespace = Namespace::new();
        let mut arena = namespace.arena();
        arena.variables.push(("KUBECONFIG", "kubeconfig".into()));
        fs::write(arena.path("token"), format!("{}\r\n", namespace.token)).unwrap();
        Self { namespace, arena }
    }

    fn configure(&self, user: Value, edit_cluster: impl FnOnce(&mut Value)) {
        let cluster: &Kubernetes = &CLUSTER;
        let mut all = cluster.kubeconfig(cluster.address, &self.namespace.name, user);
        edit_cluster(&mut all["clusters"][0]["cluster"]);
        fs::write(self.arena.path("kubeconfig"), all.to_string()).unwrap();
    }

    fn by_name(&self) {
        let server = format!("https://{SERVER_NAME}:{}", CLUSTER.address.port());
        self.configure(token_file(), |cluster| cluster["server"] = server.into());
    }

    /// A plugin that does `first`, and then gives the file `token` with these other fields.
    fn with_plugin(&self, first: &str, fields: &str) {
        let version = "client.authentication.k8s.io/v1";
        let status = format!(r#"{{"token": "%s" {fields}}}"#);
        let output = format!(
            r#"{{"apiVersion": "{version}", "kind": "ExecCredential", "status": {status}}}"#
        );
        let print = format!(r#"printf '{output}' "$(tr -d '\r' < token)""#);
        self.arena
            .script("plugin", &format!("{first}\nsay $WORD\n{print}"));
        let plugin = json!({
            "apiVersion": version,
            "command": "./plugin",
            "env": [{"name": "WORD", "value": "plugin"}],
            "interactiveMode": "IfAvailable",
            "installHint": "Ask the administrator",
        });
        self.configure(json!({"exec": plugin}), |_| ());
    }

    #[track_caller]
    fn assert_refused(&self, expected: &str) {
        let said = self.arena.expect(74, "run job --wait -- true").stderr;
        assert!(
            said.contains(expected) && !said.contains("hunter2"),
            "{said}"
        );
    }
}

const EXPIRED: &str = r#", "expirationTimestamp": "2001-01-01T00:00:00Z""#;

fn token_file() -> Value {
    json!({"tokenFile": "token"})
}

#[test]
fn a_list_of_kubeconfigs_may_have_gaps_and_a_token_file_a_line_end() {
    let client = Client::new();
    client.configure(token_file(), |_| ());
    let blank = "current-context: \"\"\nclusters: null\n";
    fs::write(client.arena.path("blank"), blank).unwrap();
    let list = "export HOME=$ARENA KUBECONFIG=:missing:log:blank::kubeconfig:";
    let both = format!(r#"{list}; kubectl get leases && "$TENURE" run job -- true"#);
    client.arena.expect_of(0, &both);
    let said = client
        .arena
        .expect_of(74, r#"KUBECONFIG=a:b "$TENURE" status"#);
    assert!(said.stderr.contains("there is no file"), "{said:?}");
}

#[test]
fn a_wrong_name_authority_or_user_is_named() {
    let client = Client::new();
    client.configure(token_file(), |it| {
        it["tls-server-name"] = "other.test".into()
    });
    client.assert_refused("a certificate for another name");
    client.configure(token_file(), |it| it["certificate-authority"] = Value::Null);
    client.assert_refused("an unknown authority");
    client.configure(json!({}), |_| ());
    client.assert_refused("requires a token or a client certificate");
    client.configure(json!({"token": "hunter2\nhunter2"}), |_| ());
    client.assert_refused("not one line");
    client.with_plugin("echo hunter2; exit 1", "");
    client.assert_refused("plugin gave no credential");
    fs::remove_file(client.arena.path("plugin")).unwrap();
    client.assert_refused("Ask the administrator");
}

#[test]
fn a_plugin_works_every_time_and_leaves_the_input_to_the_command() {
    let client = Client::new();
    client.with_plugin("cat > /dev/null; true & wait", EXPIRED);
    for _ in 0..15 {
        let run = r#"echo input | "$TENURE" run job --pulse 20ms -- sh -c 'cat; sleep 0.1'"#;
        let ran = client.arena.expect_of(0, run);
        assert_eq!((&*ran.stdout, &*ran.stderr), ("input\n", ""));
    }
}

#[test]
fn a_plugin_that_is_slower_than_the_ttl_or_fails_later_holds_up_no_pulse() {
    let client = Client::new();
    client.with_plugin(
        "sleep 6; mkdir once || { say failure; exit 1; } 2> /dev/null",
        EXPIRED,
    );
    let holder = client.arena.holder("--ttl 5s", "work A");
    client.arena.await_word("failure");
    client.arena.await_work("A");
    assert!(!holder.stderr().contains("tenure"), "{}", holder.stderr());
}

#[test]
fn a_plugin_runs_once_for_a_lasting_token_and_again_when_that_is_refused() {
    let client = Client::new();
    client.with_plugin("", "");
    client.arena.expect(0, "run job --pulse 20ms -- sleep 0.7");
    assert_eq!(client.arena.count("plugin"), 1);

    client
        .arena
        .expect_of(0, "mv token good; echo revoked > token");
    client.with_plugin(
        "! mv ran log.ran 2> /dev/null || cp good token; touch ran",
        "",
    );
    client.arena.expect(0, "run job -- true");
    assert_eq!(client.arena.count("plugin"), 3);
}

#[test]
fn a_plugin_may_give_a_client_certificate() {
    let client = Client::new();
    let binding = [
        "create",
        "rolebinding",
        "app",
        "--role=tenure",
        "--user=app",
    ];
    client.namespace.control(&binding);
    let pem = |name| fs::read_to_string(CLUSTER.certificates.path(name)).unwrap();
    let status = json!({"token": "", "clientCertificateData": pem("client.pem"), "clientKeyData": pem("client.key")});
    fs::write(
        client.arena.path("given"),
        json!({"status": status}).to_string(),
    )
    .unwrap();
    client.with_plugin("exec cat given", "");
    eventually("it works", || {
        let mut run = client.arena.tenure("run job -- true");
        run.status().unwrap().success()
    });
}

#[test]
fn a_kubeconfig_may_have_wrapped_base64_empty_fields_and_flaws_that_are_not_in_use() {
    let client = Client::new();
    let binding = [
        "create",
        "rolebinding",
        "old",
        "--role=tenure",
        "--user=old",
    ];
    client.namespace.control(&binding);
    let (ca, namespace) = (CLUSTER.certificates.path("ca"), &client.namespace.name);
    let (ca, address) = (ca.display(), CLUSTER.address);
    let write = format!(
        r#"openssl req -new -newkey rsa -nodes -keyout key -subj /CN=old |
    openssl x509 -req -CA {ca}.pem -CAkey {ca}.key -out version-1.pem
wrapped() {{ echo '|'; base64 "$1" | sed 's/^/      /'; }}
cat > kubeconfig <<END
current-context: it
contexts:
- {{name: broken, context: {{user: nobody}}}}
- {{name: it, context: {{cluster: it, user: it, namespace: {namespace}}}}}
clusters:
- {{name: broken, cluster: {{certificate-authority: missing, extensions: [{{name: bare}}]}}}}
- name: it
  cluster:
    server: https://{address}
    certificate-authority: ""
    certificate-authority-data: $(wrapped {ca}.pem)
    proxy-url: ""
    tls-server-name: ""
users:
- {{name: broken, user: {{exec: {{command: x, interactiveMode: Sometimes}}}}}}
- name: it
  user:
    as: ""
    username: ""
    password: ""
    token: ""
    tokenFile: ""
    client-certificate: version-1.pem
    client-certificate-data: ""
    client-key: ""
    client-key-data: $(wrapped key)
END"#
    );
    client.arena.expect_of(0, &write);
    eventually("kubectl accepts it", || {
        let mut get = client.arena.shell("HOME=$ARENA kubectl get leases");
        get.output().unwrap().status.success()
    });
    client.arena.expect(0, "run job -- true");

    client
        .arena
        .expect_of(0, "openssl ecparam -name secp521r1 -genkey -out key");
    let user = json!({"client-certificate": "version-1.pem", "client-key": "key"});
    client.configure(user, |_| ());
    client.assert_refused("P-521");
}

#[test]
fn a_plugin_may_leave_fields_empty_and_the_servers_certificate_may_be_pinned_or_unchecked() {
    let client = Client::new();
    client.with_plugin(
        "",
        r#", "clientCertificateData": "", "clientKeyData": "", "expirationTimestamp": null"#,
    );
    client.arena.expect(0, "run job -- true");
    let pinned = json!(CLUSTER.certificates.path("server.pem"));
    client.configure(token_file(), |it| it["certificate-authority"] = pinned);
    client.arena.expect(0, "run job -- true");
    client.configure(token_file(), |it| {
        (it["certificate-authority"], it["insecure-skip-tls-verify"]) = ("".into(), true.into());
    });
    client.arena.expect(0, "run job -- true");
}

#[test]
fn a_holder_without_threads_reconnects() {
    let (mut client, proxy) = (Client::new(), Proxy::to(CLUSTER.address));
    let server = format!("https://{SERVER_NAME}:{}", proxy.address().port());
    client.configure(token_file(), |cluster| cluster["server"] = server.into());
    client.arena.variables.push(("NO_PROXY", "*".into()));
    assert_a_holder_without_threads_reconnects(&client.arena, &proxy);
}

#[test]
fn a_holder_stays_with_its_server_when_the_kubeconfig_names_another() {
    let client = Client::new();
    client.configure(token_file(), |_| ());
    let mut holder = client.arena.holder(LONG, "work A");
    let elsewhere = format!("https://{}", free_address());
    client.configure(token_file(), |it| it["server"] = elsewhere.into());
    client.arena.await_work("A");
    client.namespace.arena().expect(0, "stop job");
    holder.assert_exit(143);
}

#[test]
fn a_failing_resolver_is_an_outage() {
    let mut client = Client::new();
    client.by_name();
    client.arena.variables.push(("NO_PROXY", "*".into()));
    assert_a_failing_resolver_is_an_outage(&client.arena);
}

#[test]
fn a_proxy_is_used_unless_no_proxy_covers_the_server() {
    let client = Client::new();
    client.by_name();
    isolate_names(&client.arena);
    let run = |code, proxy, exceptions| {
        let variables = format!("HTTPS_PROXY={proxy} NO_PROXY='{exceptions}'");
        let run = format!(r#"{variables} ./resolving "$TENURE" run job -- true"#);
        client.arena.expect_of(code, &run);
    };
    let (working, dead) = (free_address(), free_address());
    let listener = TcpListener::bind(working).unwrap();
    thread::spawn(move || listener.incoming().flatten().try_for_each(tunnel));
    run(0, working, "other.test,");

    set_resolves(&client.arena, true);
    run(69, dead, "other.test,");
    run(0, dead, "localhost,, tenure.test,");
    run(0, dead, "localhost tenure.test");
}

/// Answers any CONNECT with a tunnel to the cluster.
fn tunnel(mut client: TcpStream) -> io::Result<()> {
    let lines = BufReader::new(&client).lines().map_while(Result::ok);
    lines.take_while(|line| !line.is_empty()).for_each(drop);
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let server = TcpStream::connect(CLUSTER.address)?;
    for (from, to) in [(&client, &server), (&server, &client)] {
        let (mut from, mut to) = (from.try_clone()?, to.try_clone()?);
        thread::spawn(move || io::copy(&mut from, &mut to));
    }
    Ok(())
}
