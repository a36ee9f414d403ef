//! Debian's PostgreSQL and PgBouncer on loopback, and `psql` to talk to them.
//!
//! Over TCP, the user `app` needs no password, and others log in as their names say. Only the
//! socket admits the superuser.

use std::fs;
use std::io::{BufRead, BufReader, PipeReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Pid, Signal, kill_process};
use tenure_testkit::{eventually, expect, state};

use crate::server::{Server, free_address, without_settings};
use crate::{need_program, need_root};

const ACCESS: &str = "
    local all all trust
    host all app 127.0.0.0/8 trust
    host all by_md5 127.0.0.0/8 md5
    host all by_cleartext 127.0.0.0/8 password
    hostssl all by_certificate 127.0.0.0/8 cert
    host all by_scram 127.0.0.0/8 scram-sha-256
";

/// One of the newest installed server's programs.
pub fn program(name: &str) -> String {
    let versions = fs::read_dir("/usr/lib/postgresql");
    let versions = versions.expect("this test needs postgresql; see docs/testing.md");
    let newest = versions.map(|it| it.unwrap().path()).max().unwrap();
    format!("{}/bin/{name}", newest.display())
}

/// Neither server runs as root. The namespace takes the shared memory of a killed server with it.
fn as_postgres(program: &str) -> Command {
    need_root();
    let mut command = without_settings("unshare");
    command.args("--ipc setpriv --reuid=postgres --regid=postgres --clear-groups".split(' '));
    command.arg(program).current_dir("/");
    command
}

fn give_to_postgres(path: &Path) {
    expect(0, Command::new("chown").arg("postgres:").arg(path));
}

/// A server.
pub struct Postgres {
    /// Where it listens.
    pub address: SocketAddr,
    server: Server,
}

impl Postgres {
    /// Starts a primary with the user `app`, and with settings such as `max_connections=5`.
    pub fn start(settings: &[&str]) -> Self {
        let postgres = Self::with_data(settings, |data| {
            let options = [
                "--no-sync",
                "--encoding=UTF8",
                "--locale=C",
                "--auth=reject",
            ];
            expect(0, as_postgres(&program("initdb")).args(options).arg(data));
            let access = format!("{ACCESS}local replication all trust\n");
            fs::write(data.join("pg_hba.conf"), access).unwrap();
        });
        postgres.sql("postgres", "CREATE USER app");
        postgres
    }

    /// Starts an asynchronous replica of this server.
    pub fn replica(&self) -> Self {
        Self::with_data(&[], |data| {
            let mut backup = as_postgres(&program("pg_basebackup"));
            backup.args(["--no-sync", "--checkpoint=fast", "--write-recovery-conf"]);
            expect(
                0,
                backup
                    .args(["-d", &self.superuser_url("postgres"), "-D"])
                    .arg(data),
            );
        })
    }

    fn with_data(settings: &[&str], make: impl FnOnce(&Path)) -> Self {
        let address = free_address();
        let server = Server::start(|directory| {
            give_to_postgres(directory);
            let data = directory.join("data");
            make(&data);
            let mut command = as_postgres(&program("postgres"));
            command.arg("-D").arg(data).arg("-k").arg(directory);
            command.args([
                "-h",
                &address.ip().to_string(),
                "-p",
                &address.port().to_string(),
            ]);
            // No test cuts the power.
            let usual = [
                "fsync=off",
                "shared_buffers=16MB",
                "dynamic_shared_memory_type=mmap",
            ];
            command.args(usual.iter().chain(settings).map(|it| format!("--{it}")));
            command
        });
        let postgres = Self { address, server };
        postgres.await_ready();
        postgres
    }

    fn await_ready(&self) {
        let mut probe = psql(&self.superuser_url("postgres"));
        probe.args(["-c", "SELECT"]);
        (self.server).await_ready(|| probe.output().unwrap().status.success());
    }

    /// The directory of its socket.
    pub fn directory(&self) -> &Path {
        self.server.directory()
    }

    /// Copies a file to where the server can read it.
    pub fn install(&self, file: &Path, name: &str) -> PathBuf {
        let copy = self.directory().join("data").join(name);
        fs::copy(file, &copy).unwrap();
        give_to_postgres(&copy);
        copy
    }

    /// Makes a database that `app` owns, and gives its name.
    pub fn make_database(&self) -> String {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let name = format!("db{}", NEXT.fetch_add(1, Ordering::Relaxed));
        self.sql(
            "postgres",
            &format!("CREATE DATABASE {name} OWNER app STRATEGY file_copy"),
        );
        name
    }

    /// The superuser's URL for a database.
    pub fn superuser_url(&self, database: &str) -> String {
        let (directory, port) = (self.directory().display(), self.address.port());
        format!("postgres://postgres@/{database}?host={directory}&port={port}")
    }

    /// Runs SQL as the superuser, and gives its rows.
    #[track_caller]
    pub fn sql(&self, database: &str, sql: &str) -> String {
        let ran = expect(0, psql(&self.superuser_url(database)).args(["-c", sql]));
        ran.stdout.trim_end().into()
    }

    /// Changes a setting, and waits until new sessions have it.
    pub fn set(&self, name: &str, value: &str) {
        self.sql("postgres", &format!("ALTER SYSTEM SET {name} = '{value}'"));
        self.sql("postgres", "SELECT pg_reload_conf()");
        eventually("it has reloaded", || {
            self.sql("postgres", &format!("SHOW {name}")) == value
        });
    }

    /// Signals the server and each of its sessions.
    pub fn signal(&self, signal: Signal) {
        self.server.signal(signal);
        let pid = self.server.pid().unwrap().as_raw_pid();
        let children = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
        for child in children.split_whitespace() {
            let _ = kill_process(Pid::from_raw(child.parse().unwrap()).unwrap(), signal);
        }
    }

    /// Ends it without a checkpoint, and with no session left.
    pub fn crash(&mut self) {
        if let Some(pid) = self.server.pid() {
            self.signal(Signal::CONT);
            self.server.signal(Signal::QUIT);
            eventually("the server has ended", || state(pid) == Some('Z'));
            self.server.kill();
        }
    }

    /// Crashes it, and starts it again.
    pub fn restart(&mut self) {
        self.crash();
        self.server.restart();
        self.await_ready();
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

/// A PgBouncer in transaction mode, for the user `app`.
pub struct PgBouncer {
    /// Where it listens.
    pub address: SocketAddr,
    _server: Server,
}

impl PgBouncer {
    /// Starts one with `pool_size` connections to each database.
    pub fn before(postgres: &Postgres, pool_size: u32) -> Self {
        need_program("/usr/sbin/pgbouncer");
        let (address, behind) = (free_address(), postgres.address);
        let server = Server::start(|directory| {
            give_to_postgres(directory);
            let (users, config) = (directory.join("users"), directory.join("pgbouncer.ini"));
            fs::write(&users, "\"app\" \"\"\n").unwrap();
            let lines = [
                format!(
                    "[databases]\n* = host={} port={}",
                    behind.ip(),
                    behind.port()
                ),
                format!(
                    "[pgbouncer]\nlisten_addr = {}\nlisten_port = {}",
                    address.ip(),
                    address.port()
                ),
                format!("auth_type = trust\nauth_file = {}", users.display()),
                format!("pool_mode = transaction\ndefault_pool_size = {pool_size}"),
                "unix_socket_dir =\nmax_client_conn = 2100\nserver_round_robin = 1\n".into(),
            ];
            fs::write(&config, lines.join("\n")).unwrap();
            let mut command = as_postgres("/usr/sbin/pgbouncer");
            command.arg(config);
            command
        });
        server.await_ready(|| TcpStream::connect(address).is_ok());
        Self {
            address,
            _server: server,
        }
    }
}

/// `psql`, printing bare rows.
pub fn psql(url: &str) -> Command {
    let mut psql = without_settings(&program("psql"));
    psql.args(["-XqAtw", url]).env("PGCLIENTENCODING", "UTF8");
    psql
}

/// A `psql` that stays connected.
pub struct Session {
    psql: Child,
    output: BufReader<PipeReader>,
}

impl Session {
    /// Connects.
    pub fn new(url: &str) -> Self {
        let (reader, writer) = std::io::pipe().unwrap();
        let mut psql = psql(url);
        psql.stdin(Stdio::piped())
            .stderr(writer.try_clone().unwrap());
        Self {
            psql: psql.stdout(writer).spawn().unwrap(),
            output: BufReader::new(reader),
        }
    }

    /// Sends statements without waiting for them.
    pub fn send(&mut self, sql: &str) {
        writeln!(self.psql.stdin.as_mut().unwrap(), "{sql};\n\\echo done").unwrap();
    }

    /// The rows and the errors of what was sent.
    pub fn answer(&mut self) -> String {
        let lines = (&mut self.output).lines().map(Result::unwrap);
        Vec::from_iter(lines.take_while(|line| line != "done"))
            .join("\n")
            .trim()
            .into()
    }

    /// Runs statements, and gives their rows and errors.
    pub fn ask(&mut self, sql: &str) -> String {
        self.send(sql);
        self.answer()
    }

    /// Runs statements that must print nothing.
    #[track_caller]
    pub fn run(&mut self, sql: &str) {
        assert_eq!(self.ask(sql), "", "{sql}");
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.psql.kill();
        let _ = self.psql.wait();
    }
}
