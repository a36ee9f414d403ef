//! What happens to a Kubernetes cluster over the years: restarts, new leaders and new credentials.

use std::ffi::OsString;
use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};
use tenure_system_tests::etcd::Etcd;
use tenure_system_tests::kubernetes::Kubernetes;
use tenure_testkit::{Arena, eventually};

use crate::conformance::outages::{Pair, arena_for};
use crate::fixture::{Deployment, Fixture};
use crate::kubernetes::Namespace;

const NAMESPACE: &str = "app";

/// An API server over three members of etcd, and an account whose token is in a file.
pub struct Cluster(Kubernetes);

impl Cluster {
    fn log_in_as(&self, user: Value) {
        let kubeconfig = self.0.kubeconfig(self.0.address, NAMESPACE, user);
        fs::write(
            self.0.certificates.path("kubeconfig"),
            kubeconfig.to_string(),
        )
        .unwrap();
    }

    fn write_token(&self) {
        let token = self.0.token(NAMESPACE) + "\n";
        fs::write(self.0.certificates.path("token"), token).unwrap();
    }
}

impl Deployment for Cluster {
    fn start() -> Self {
        let cluster = Self(Kubernetes::over(Etcd::start(3, &[])));
        cluster.0.make_namespace(NAMESPACE);
        cluster.write_token();
        cluster.log_in_as(json!({"tokenFile": "token"}));
        cluster
    }

    fn variables(&self) -> Vec<(&'static str, OsString)> {
        let kubeconfig = self.0.certificates.path("kubeconfig");
        vec![
            ("TENURE_STORE", "k8s://".into()),
            ("KUBECONFIG", kubeconfig.into()),
        ]
    }

    fn restart(&mut self) {
        self.0.restart();
    }

    fn signal(&self, signal: Signal) {
        self.0.server.signal(signal);
    }

    fn change_leader(&mut self) {
        self.0.etcd.change_leader();
        self.0.await_ready();
    }

    /// A token dies with its account. The API server takes up a new certificate by itself.
    fn rotate_credentials(&mut self) {
        for verb in ["delete", "create"] {
            self.0
                .control(NAMESPACE, &[verb, "serviceaccount", "tenure"]);
        }
        self.write_token();
        self.0.certificates.replace_all();
        self.0.await_ready();
    }
}

outage_conformance!(Cluster);

#[test]
fn a_client_certificate_is_replaced_on_disk_and_each_that_has_expired_is_named() {
    let mut cluster = Cluster::start();
    let binding = [
        "create",
        "rolebinding",
        "app",
        "--role=tenure",
        "--user=app",
    ];
    cluster.0.control(NAMESPACE, &binding);
    cluster.log_in_as(json!({"client-certificate": "client.pem", "client-key": "client.key"}));
    let arena = arena_for(&cluster);
    await_exit(&arena, 0, "");
    let mut pair = Pair::lasting(&arena);
    pair.fill_up();
    cluster.0.certificates.replace_all();
    cluster.restart();
    pair.hand_over();

    cluster.0.certificates.expire("client");
    await_exit(&arena, 74, "refused our client certificate");
    cluster.0.certificates.expire("server");
    await_exit(&arena, 74, "a certificate that has expired");
}

#[test]
fn once_a_credential_has_worked_a_refusal_is_an_outage() {
    let fixture = Namespace::new();
    let arena = fixture.arena();
    let mut pair = Pair::lasting(&arena);
    pair.fill_up();
    fixture.control(&["delete", "rolebinding", "tenure"]);
    await_exit(&arena, 74, "denied permission");
    pair.await_complaint("denied permission");
    let account = format!("--serviceaccount={}:tenure", fixture.name);
    fixture.control(&["create", "rolebinding", "tenure", "--role=tenure", &account]);
    pair.hand_over();
}

/// The API server takes a moment to act on a change.
#[track_caller]
fn await_exit(arena: &Arena, code: i32, expected: &str) {
    eventually(&format!("a run exits with {code}: {expected}"), || {
        let output = arena.tenure("run other -- true").output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        output.status.code() == Some(code) && said.contains(expected)
    });
}
