//! The kernel's NFS and SMB clients and their servers, in one guest that all tests share in turn.

use std::ops::{Deref, DerefMut};
use std::process::Command;
use std::sync::{Mutex, MutexGuard};

use tenure_testkit::expect;

use super::{Guest, take_turn};

/// How the clients reach the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// NFS version 3.
    Nfs3,
    /// The newest NFS version 4.
    Nfs4,
    /// The newest SMB, served by Samba.
    Smb,
}

impl Protocol {
    fn server(self) -> &'static str {
        if self == Self::Smb { "smb" } else { "nfs" }
    }
}

struct Server {
    guest: Guest,
    attached: Vec<Protocol>,
    scenarios: u32,
}

/// The guest, for one test. Its scripts start in an empty directory, and have an empty store: `$A`
/// on one client, `$B` on the other, and `$DISK` on the server.
pub struct Scenario {
    server: MutexGuard<'static, Option<Server>>,
    protocol: Protocol,
    _turn: MutexGuard<'static, ()>,
}

impl Scenario {
    /// Waits for the guest, and boots it or starts a server in it if this is the first use.
    pub fn on(protocol: Protocol) -> Self {
        static SERVER: Mutex<Option<Server>> = Mutex::new(None);
        let turn = take_turn();
        let mut locked = SERVER.lock().unwrap_or_else(|poisoned| {
            // A test has failed, and may have left the guest in any state.
            SERVER.clear_poison();
            let mut server = poisoned.into_inner();
            *server = None;
            server
        });
        let server = locked.get_or_insert_with(Server::boot);
        server.attach(protocol);
        server.begin_scenario(protocol);
        Self {
            server: locked,
            protocol,
            _turn: turn,
        }
    }

    /// Ends the server and starts it again. It forgets the files that its clients have open.
    pub fn restart_server(&mut self) {
        let server = self.protocol.server();
        self.expect(
            0,
            &format!("sh /server stop_{server} && sh /server start_{server}"),
        );
    }
}

impl Server {
    fn boot() -> Self {
        let disk = tempfile::NamedTempFile::new().unwrap();
        let mut format = Command::new("/usr/sbin/mkfs.ext4");
        expect(0, format.arg("-qF").arg(disk.path()).arg("64M"));
        let drive = format!(
            "file={},format=raw,if=virtio,cache=unsafe",
            disk.path().display()
        );
        let mut guest = Guest::boot(&["-drive", &drive]);
        let script = include_str!("file_server.sh");
        guest.expect(
            0,
            &format!("cat > /server << '@end'\n{script}@end\nsh /server prepare"),
        );
        Self {
            guest,
            attached: Vec::new(),
            scenarios: 0,
        }
    }

    fn attach(&mut self, protocol: Protocol) {
        let server = protocol.server();
        if self.attached.iter().all(|other| other.server() != server) {
            self.guest.expect(0, &format!("sh /server start_{server}"));
        }
        if !self.attached.contains(&protocol) {
            self.guest
                .expect(0, &format!("sh /server attach {protocol:?}").to_lowercase());
            self.attached.push(protocol);
        }
    }

    fn begin_scenario(&mut self, protocol: Protocol) {
        self.guest.end_jobs();
        self.scenarios += 1;
        let (mount, name) = (format!("/mnt/{protocol:?}").to_lowercase(), self.scenarios);
        self.guest
            .expect(0, &format!("mkdir /tmp/{name} {mount}-1/{name}"));
        self.guest.prelude = format!(
            "cd /tmp/{name}; export A={mount}-1/{name} B={mount}-2/{name} DISK=/srv/{name}"
        );
        self.guest.eventually("test -d $B");
    }
}

impl Drop for Scenario {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.end_jobs();
        }
    }
}

impl Deref for Scenario {
    type Target = Guest;

    fn deref(&self) -> &Guest {
        &self.server.as_ref().unwrap().guest
    }
}

impl DerefMut for Scenario {
    fn deref_mut(&mut self) -> &mut Guest {
        &mut self.server.as_mut().unwrap().guest
    }
}
