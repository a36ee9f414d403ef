//! A real Kubernetes API server on loopback, over an etcd of its own. Dropping it ends both.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tenure_testkit::{expect, project};

use crate::certificates::Certificates;
use crate::etcd::Etcd;
use crate::need_program;
use crate::server::{Server, free_address, without_settings};

const ADMIN_TOKEN: &str = "the-tests-own-admin";

/// A cluster without nodes.
pub struct Kubernetes {
    /// Where its API server listens.
    pub address: SocketAddr,
    /// That server's process.
    pub server: Server,
    /// Where that server keeps its objects.
    pub etcd: Etcd,
    /// The server's, and those of a client who is the user `app`.
    pub certificates: Certificates,
    files: TempDir,
}

impl Kubernetes {
    /// Starts one, and waits until it is ready.
    pub fn start() -> Self {
        Self::over(Etcd::single())
    }

    /// Starts one on this etcd, and waits until it is ready.
    pub fn over(etcd: Etcd) -> Self {
        need_program("kube-apiserver");
        need_program("kubectl");
        let (files, address) = (TempDir::new().unwrap(), free_address());
        let certificates = Certificates::new("/CN=app");
        let admin = format!("{ADMIN_TOKEN},admin,1,system:masters\n");
        fs::write(files.path().join("tokens"), admin).unwrap();
        let mut keygen = Command::new("openssl");
        expect(
            0,
            keygen.args(["genrsa", "-out", "key"]).current_dir(&files),
        );
        let server = Server::start(|_| {
            let mut server = without_settings("kube-apiserver");
            server
                .current_dir(&files)
                .arg(format!("--etcd-servers={}", etcd.urls()))
                .arg(format!("--bind-address={}", address.ip()))
                .arg(format!("--advertise-address={}", address.ip()))
                .arg(format!("--secure-port={}", address.port()))
                .args([
                    "--endpoint-reconciler-type=none",
                    "--authorization-mode=RBAC",
                ])
                .arg(certificates.flag("tls-cert-file", "server.pem"))
                .arg(certificates.flag("tls-private-key-file", "server.key"))
                .arg(certificates.flag("client-ca-file", "ca.pem"))
                .arg("--token-auth-file=tokens")
                .args([
                    "--service-account-issuer=tests",
                    "--service-account-key-file=key",
                ])
                .arg("--service-account-signing-key-file=key");
            server
        });
        let cluster = Self {
            address,
            server,
            etcd,
            certificates,
            files,
        };
        cluster.write_kubeconfig(&cluster.admin_kubeconfig(), address, "default", ADMIN_TOKEN);
        cluster.await_ready();
        cluster
    }

    /// Waits until the API server serves, with the certificate that is on disk.
    pub fn await_ready(&self) {
        let mut probe = self.kubectl(&["get", "--raw=/readyz"]);
        self.server.await_ready(|| {
            // Asking without a pause would take the processor from the server.
            let is_ready = probe.output().unwrap().status.success();
            thread::sleep(Duration::from_millis(if is_ready { 0 } else { 400 }));
            is_ready
        });
    }

    /// Crashes the API server, and starts it again.
    pub fn restart(&mut self) {
        self.server.restart();
        self.await_ready();
    }

    /// The certificate to trust.
    pub fn authority(&self) -> PathBuf {
        self.certificates.path("ca.pem")
    }

    /// The kubeconfig of a user who may do anything.
    pub fn admin_kubeconfig(&self) -> PathBuf {
        self.files.path().join("admin")
    }

    /// Writes a kubeconfig that reaches this cluster at `address`.
    pub fn write_kubeconfig(&self, file: &Path, address: SocketAddr, namespace: &str, token: &str) {
        let kubeconfig = self.kubeconfig(address, namespace, json!({"token": token}));
        fs::write(file, kubeconfig.to_string()).unwrap();
    }

    /// A kubeconfig that reaches this cluster at `address`, as `user`.
    pub fn kubeconfig(&self, address: SocketAddr, namespace: &str, user: Value) -> Value {
        let cluster = json!({"server": format!("https://{address}"), "certificate-authority": self.authority()});
        let context = json!({"cluster": "it", "user": "it", "namespace": namespace});
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "it",
            "contexts": [{"name": "it", "context": context}],
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": user}],
        })
    }

    fn kubectl(&self, arguments: &[&str]) -> Command {
        let mut kubectl = without_settings("kubectl");
        kubectl.env("HOME", self.files.path()).arg("--kubeconfig");
        kubectl.arg(self.admin_kubeconfig()).args(arguments);
        kubectl
    }

    /// Runs `kubectl` in a namespace as the administrator, and gives what it printed.
    #[track_caller]
    pub fn control(&self, namespace: &str, arguments: &[&str]) -> String {
        expect(0, self.kubectl(arguments).args(["--namespace", namespace])).stdout
    }

    /// Makes a namespace with the RBAC that the project ships, and gives its account's token.
    pub fn make_namespace(&self, name: &str) -> String {
        let rbac = project("deploy/kubernetes/rbac.yaml");
        self.control(name, &["create", "namespace", name]);
        self.control(
            name,
            &["create", "--validate=false", "-f", rbac.to_str().unwrap()],
        );
        let account = format!("--as=system:serviceaccount:{name}:tenure");
        let mut probe = self.kubectl(&["auth", "can-i", "get", "leases", &account, "-n", name]);
        let is_in_force = || probe.output().unwrap().status.success();
        self.server.await_ready(is_in_force);
        self.token(name)
    }

    /// A new token of the account in a namespace that [`Kubernetes::make_namespace`] made.
    pub fn token(&self, namespace: &str) -> String {
        let token = self.control(namespace, &["create", "token", "tenure", "--duration=24h"]);
        token.trim().into()
    }
}
