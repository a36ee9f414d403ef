//! A real etcd on loopback, of one member or several. Dropping it ends it.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use tenure_testkit::expect;

use crate::need_program;
use crate::server::{Server, free_address, without_settings};

/// A cluster.
pub struct Etcd {
    /// Its members.
    pub members: Vec<Member>,
    /// Flags for every call of [`Etcd::control`], such as credentials.
    pub control_flags: Vec<String>,
    scheme: &'static str,
}

/// One member of a cluster.
pub struct Member {
    /// Where it listens for clients.
    pub address: SocketAddr,
    /// Its process.
    pub server: Server,
    peer: String,
}

impl Etcd {
    /// One member, ready for requests.
    pub fn single() -> Self {
        Self::start(1, &[])
    }

    /// A cluster that has a leader. Each member gets `flags`; with `--cert-file=` it speaks TLS.
    pub fn start(size: usize, flags: &[&str]) -> Self {
        need_program("etcd");
        need_program("etcdctl");
        let is_secure = flags.iter().any(|flag| flag.starts_with("--cert-file="));
        let scheme = if is_secure { "https" } else { "http" };
        let peers = Vec::from_iter((0..size).map(|_| format!("http://{}", free_address())));
        let cluster = peers.iter().enumerate();
        let cluster = Vec::from_iter(cluster.map(|(index, peer)| format!("m{index}={peer}")));
        let members = peers.iter().enumerate().map(|(index, peer)| {
            let address = free_address();
            let server = Server::start(|directory| {
                let mut etcd = without_settings("etcd");
                etcd.arg(format!("--name=m{index}"))
                    .arg(format!("--data-dir={}/data", directory.display()))
                    .arg(format!("--listen-client-urls={scheme}://{address}"))
                    .arg(format!("--advertise-client-urls={scheme}://{address}"))
                    .arg(format!("--listen-peer-urls={peer}"))
                    .arg(format!("--initial-advertise-peer-urls={peer}"))
                    .arg(format!("--initial-cluster={}", cluster.join(",")))
                    .args(flags);
                etcd
            });
            Member {
                address,
                server,
                peer: peer.clone(),
            }
        });
        let etcd = Self {
            members: members.collect(),
            control_flags: Vec::new(),
            scheme,
        };
        etcd.members.iter().for_each(Member::await_ready);
        etcd
    }

    /// The client URLs of the members that run, with commas between them.
    pub fn urls(&self) -> String {
        let running = self.members.iter().filter(|it| it.server.pid().is_some());
        Vec::from_iter(running.map(|member| format!("{}://{}", self.scheme, member.address)))
            .join(",")
    }

    /// `etcdctl` for this cluster.
    pub fn etcdctl(&self, arguments: &[&str]) -> Command {
        let mut etcdctl = without_settings("etcdctl");
        etcdctl
            .arg(format!("--endpoints={}", self.urls()))
            .args(["--dial-timeout=30s", "--command-timeout=30s"])
            .args(&self.control_flags)
            .args(arguments)
            .stdin(Stdio::null());
        etcdctl
    }

    /// Runs `etcdctl` on this cluster, and gives what it printed.
    #[track_caller]
    pub fn control(&self, arguments: &[&str]) -> String {
        let output = self.etcdctl(arguments).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "etcdctl {arguments:?}: {stderr}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Crashes all the members at once, and starts them again.
    pub fn restart(&mut self) {
        self.members.iter_mut().for_each(|it| it.server.kill());
        self.members.iter_mut().for_each(|it| it.server.restart());
        self.members.iter().for_each(Member::await_ready);
    }

    /// Crashes the leader, and starts it again once another has been elected.
    pub fn change_leader(&mut self) {
        let leader = self.leader();
        self.members[leader].server.kill();
        self.leader();
        self.members[leader].server.restart();
        self.members[leader].await_ready();
    }

    /// Crashes a cluster of one member, and starts it again from what `snapshot save` wrote.
    pub fn restore(&mut self, snapshot: &Path) {
        let Member { server, peer, .. } = &mut self.members[0];
        server.kill();
        let data = server.directory().join("data");
        fs::remove_dir_all(&data).unwrap();
        let mut restore = without_settings("etcdctl");
        restore
            .args(["snapshot", "restore", "--name=m0"])
            .arg(snapshot)
            .arg(format!("--data-dir={}", data.display()))
            .arg(format!("--initial-advertise-peer-urls={peer}"))
            .arg(format!("--initial-cluster=m0={peer}"));
        expect(0, &mut restore);
        self.restart();
    }

    /// The index of the member that leads, once one does.
    pub fn leader(&self) -> usize {
        let mut leader = None;
        tenure_testkit::eventually("a member leads", || {
            // During an election some members, or all, fail to answer.
            let mut ask = self.etcdctl(&["endpoint", "status", "--write-out=json"]);
            let statuses = ask.output().unwrap().stdout;
            let statuses: Vec<Value> = serde_json::from_slice(&statuses).unwrap_or_default();
            let leads = |it: &&Value| it["Status"]["leader"] == it["Status"]["header"]["member_id"];
            leader = statuses.iter().find(leads).and_then(|status| {
                let url = status["Endpoint"].as_str()?;
                let mut addresses = self.members.iter().map(|it| it.address.to_string());
                addresses.position(|address| url.ends_with(&address))
            });
            leader.is_some()
        });
        leader.unwrap()
    }
}

impl Member {
    /// Waits until it serves clients, which it does only as part of a cluster with a leader.
    pub fn await_ready(&self) {
        let serves = |line: &str| line.contains("serving") && line.contains("client");
        self.server
            .await_ready(|| self.server.log().lines().any(serves));
    }
}
